"""The public Snapshot."""

import os
from typing import Any, Self

from ringstep import _core
from ringstep._errors import BadType
from ringstep._pool.native_pool import NativePool
from ringstep._pool.options import EnvIds, env_id_list
from ringstep._pool.pool import Pool
from ringstep._state import registry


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


def _arguments(pool: Pool, env_ids: EnvIds) -> tuple[list[int] | None, Any]:
    pool.require_single_envs("snapshots")
    pool.copies.check()
    ids = None if env_ids is None else env_id_list(env_ids, pool.num_envs, negative=True)
    return ids, None if isinstance(pool, NativePool) else registry.registered() or None


def take_snapshot(pool: Pool, view: _core.View, env_ids: EnvIds) -> Snapshot:
    return Snapshot._of(_core.Snapshot.take(view, *_arguments(pool, env_ids)))


def require_snapshot(snapshot: Any) -> None:
    if not isinstance(snapshot, Snapshot):
        hint = ": use Snapshot.load(path)" * isinstance(snapshot, str | os.PathLike)
        raise BadType(f"a ringstep.Snapshot is needed, not {snapshot!r}{hint}")


def start_restore(pool: Pool, view: _core.View, snapshot: Snapshot, env_ids: EnvIds) -> None:
    require_snapshot(snapshot)
    snapshot._data.start_restore(view, *_arguments(pool, env_ids))


def restored_envs(pool: Pool, snapshot: Snapshot, env_ids: EnvIds) -> list[int]:
    """Those that get a state, if the restore is not refused."""
    require_snapshot(snapshot)
    if env_ids is None and len(snapshot) > 1 and snapshot._data.pool_size == pool.num_envs:
        return snapshot.env_ids
    return env_id_list(env_ids, pool.num_envs, negative=True)
