"""References to objects that stay in their worker."""

import weakref
from typing import Any, NoReturn, Self

from ringstep import _core
from ringstep._errors import BadType, Closed


class Remote:
    """Stands in an info for an object that has stayed in its worker. `fetch()` brings a copy.

    *Plain data* crosses from a worker with its types: `None`, bools, numbers, strings, bytes, NumPy
    scalars and arrays, enum members, and lists, tuples, named tuples, sets and dicts of those. Any
    other value in an info arrives as a `Remote`. A list or a tuple that holds such a value becomes
    one `Remote` as a whole. So does a nested dict with more than eight such values. With fewer,
    the dict arrives, and only those values are `Remote`s.

    A pool's first `Remote` gives a warning that names the key.

    The object lives while you hold the `Remote` and its worker lives. `copy.deepcopy` shares the
    reference, and pickling it raises `TypeError`.
    """

    __slots__ = ("__weakref__", "_env", "_hold", "_id", "_label", "_pool")

    def __init__(self, pool: weakref.ref[Any], remote_id: int, label: str) -> None:
        self._pool = pool
        self._id = remote_id
        self._env = remote_id & 0xFFFFFFFF  # the first of its worker
        self._label = label
        self._hold: _core.RemoteHold | None = None  # The view sets it.

    def fetch(self) -> Any:
        """A pickled copy of the object as it is now, which may be later than the step."""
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
