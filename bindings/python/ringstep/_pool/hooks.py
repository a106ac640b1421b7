"""The codec's hooks on the caller's side."""

import warnings
import weakref
from collections.abc import Container
from typing import Any

from ringstep import _pickling
from ringstep._codec import infos
from ringstep._codec.values import Hooks
from ringstep._errors import BadType
from ringstep._pool.remote import Remote, RemoteOwner

_MANY_REMOTES = 10_000


class CallerHooks(Hooks):
    merge_column = staticmethod(infos.merge_column)

    def __init__(self, pool: RemoteOwner, known: Container[type] = ()) -> None:
        super().__init__(known)
        self._pool = weakref.ref(pool)
        self._many = _MANY_REMOTES + 4 * pool.num_envs
        self._live: weakref.WeakSet[Remote] = weakref.WeakSet()
        self._warned_of_first = self._warned_of_many = False
        self.sent: set[type] = set()  # Replies may name these, so they must not be collected.

    def dumps(self, obj: object) -> bytes:
        pickler = _pickling.Pickler(self.known)
        data = pickler.dumps(obj)
        self.sent.update(pickler.sent.values())
        return data

    def remote(self, remote_id: int, label: str) -> Remote:
        remote = Remote(self._pool, remote_id, label)
        if not self._warned_of_first:
            self._warned_of_first = True
            warnings.warn(
                f"{label} is not plain data, so it stays in its worker and arrives as a "
                'ringstep.Remote. Call .fetch() on it, or pass opaque_info="copy" to pickle such '
                "values at every step.",
                stacklevel=3,
            )
        if not self._warned_of_many:
            self._live.add(remote)
            if len(self._live) > self._many:
                self._warned_of_many = True
                warnings.warn(
                    f"over {self._many} ringstep.Remote objects are held ({label}), and each "
                    "keeps its object alive in a worker. Drop them from the infos that you store.",
                    stacklevel=3,
                )
        return remote


class NativeHooks(CallerHooks):
    def dumps(self, obj: Any) -> bytes:
        raise BadType(
            "a native env takes only numbers, strings, bytes, arrays, and lists and dicts of "
            f"those, not {obj!r}"
        )
