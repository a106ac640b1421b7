"""The public Snapshot."""

import json
import os
from typing import Any, Literal, Self

from ringstep import _core
from ringstep._errors import BadType, BadValue
from ringstep._pool.options import EnvIds, env_id_list
from ringstep._pool.pool import Pool
from ringstep._state import registry

Keywords = Literal["same", "saved"]


class Snapshot:
    """The states of some envs, from a vector env's `snapshot`. It never changes, and needs no pool.

    It can be pickled too. The states of Python envs are pickles, so restore only what you trust.
    """

    _data: _core.Snapshot

    def __init__(self) -> None:
        raise BadType("a Snapshot comes from envs.snapshot(), or from Snapshot.load(path)")

    @classmethod
    def _of(cls, data: _core.Snapshot) -> Self:
        snapshot = cls.__new__(cls)
        snapshot._data = data
        return snapshot

    @property
    def _callers_part(self) -> dict[str, Any]:
        """The state that the vector class or its wrappers had in the caller. Stored as JSON."""
        part: dict[str, Any] = json.loads(self._data.callers_part or "{}")
        return part

    def _with(self, **more: Any) -> Self:
        part = json.dumps(self._callers_part | more, default=lambda array: array.tolist())
        return self._of(self._data.with_callers_part(part.encode()))

    def _by_env(self, name: str, env_ids: list[int]) -> dict[int, Any]:
        """Of a list in the caller's part with an item for each state: what these envs get."""
        items = self._callers_part.get(name, [])
        return dict(zip(env_ids, items * len(env_ids) if len(items) == 1 else items, strict=False))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Raises ValueError for a file that is damaged, cut, newer or no snapshot."""
        return cls._of(_core.Snapshot.load(_checked(path)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """If the process is killed meanwhile, the path keeps its old content."""
        self._data.save(_checked(path))

    @property
    def env_ids(self) -> list[int]:
        """The env that each state came from."""
        return self._data.env_ids()

    def __len__(self) -> int:
        return len(self.env_ids)

    def __repr__(self) -> str:
        return f"<ringstep.Snapshot of {len(self)} env{'s' * (len(self) != 1)}>"

    def __getstate__(self) -> bytes:
        return self._data.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._data = _core.Snapshot.from_bytes(state)


def _checked(path: Any) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise BadType(f"a snapshot's file is given by its path, not by {path!r}")
    return os.path.expanduser(os.fsdecode(path))


def _arguments(
    pool: Pool, env_ids: EnvIds, keywords: Keywords = "same"
) -> tuple[list[int] | None, Any]:
    """The envs, and the context for ringstep._worker.states."""
    pool.require_single_envs("snapshots")
    if keywords not in ("same", "saved"):
        raise BadValue(f'keywords must be "same" or "saved", not {keywords!r}')
    pool.copies.check()
    ids = None if env_ids is None else env_id_list(env_ids, pool.num_envs, negative=True)
    registered = registry.registered()
    is_needed = pool.saves_python_envs and (registered or keywords == "saved")
    return ids, {"registered": registered, "keywords": keywords} if is_needed else None


def take_snapshot(pool: Pool, view: _core.View, env_ids: EnvIds) -> Snapshot:
    return Snapshot._of(_core.Snapshot.take(view, *_arguments(pool, env_ids)))


def require_snapshot(snapshot: Any) -> None:
    if not isinstance(snapshot, Snapshot):
        hint = ": use Snapshot.load(path)" * isinstance(snapshot, str | os.PathLike)
        raise BadType(f"a ringstep.Snapshot is needed, not {snapshot!r}{hint}")


def start_restore(
    pool: Pool, view: _core.View, snapshot: Snapshot, env_ids: EnvIds, keywords: Keywords = "same"
) -> None:
    require_snapshot(snapshot)
    snapshot._data.start_restore(view, *_arguments(pool, env_ids, keywords))


def restored_envs(pool: Pool, snapshot: Snapshot, env_ids: EnvIds) -> list[int]:
    """Those that get a state, if the restore is not refused."""
    require_snapshot(snapshot)
    if env_ids is None and len(snapshot) > 1 and snapshot._data.pool_size == pool.num_envs:
        return snapshot.env_ids
    return env_id_list(env_ids, pool.num_envs, negative=True)
