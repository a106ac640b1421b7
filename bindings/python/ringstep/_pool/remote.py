"""References to objects that stay in their worker."""

import weakref
from typing import Any, NoReturn, Protocol, Self

from ringstep import _core
from ringstep._errors import BadType, Closed


class RemoteOwner(Protocol):
    """A pool, as far as a Remote needs it."""

    core: _core.Pool
    num_envs: int


class Remote:
    """Stands in an info for an object that is not plain data. `fetch()` brings a copy.

    It refers to the live object, for as long as you hold it and its worker lives.
    """

    __slots__ = ("__weakref__", "_env", "_hold", "_id", "_label", "_pool")

    def __init__(self, pool: weakref.ref[RemoteOwner], remote_id: int, label: str) -> None:
        self._pool = pool
        self._id = remote_id
        self._env = remote_id & 0xFFFFFFFF  # the first of its worker
        self._label = label
        self._hold: _core.RemoteHold | None = None  # The view sets it.

    def fetch(self) -> Any:
        """A copy of the object as it is now."""
        pool = self._pool()
        if pool is None:
            raise Closed(f"{self._label} went with its pool")
        return pool.core.handover()[pool.core.call([self._env], _core.Verb.FETCH, (self._id,))[0]]

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise BadType(f"{self!r} cannot be pickled: fetch() it, or pass opaque_info='copy'")

    def __repr__(self) -> str:
        return f"<ringstep.Remote: {self._label}>"
