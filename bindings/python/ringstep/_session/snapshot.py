"""The public Snapshot."""

import json
import os
from collections.abc import Sequence
from typing import Any, Literal, Self

from ringstep import _core
from ringstep._errors import BadType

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

    def _targets(self, env_ids: Sequence[int] | None, size: int, name: str) -> tuple[Any, Any]:
        """The envs that a restore gives a state, and their items of the caller's list `name`."""
        items = self._callers_part.get(name, []) if name else []
        if env_ids is None:
            go_back = len(self) > 1 and self._data.pool_size == size
            # A list of all envs would cost as much as their restore, and only items need its order.
            env_ids = self.env_ids if go_back and (items or len(self) < size) else range(size)
        items = items * len(env_ids) if len(items) == 1 else items
        return env_ids, dict(zip(env_ids, items, strict=False))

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
        return len(self._data)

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


def require_snapshot(snapshot: Any) -> None:
    if not isinstance(snapshot, Snapshot):
        hint = ": use Snapshot.load(path)" * isinstance(snapshot, str | os.PathLike)
        raise BadType(f"a ringstep.Snapshot is needed, not {snapshot!r}{hint}")
