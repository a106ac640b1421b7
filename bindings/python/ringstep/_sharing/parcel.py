"""An object for all workers of a pool, pickled once, whose large buffers they share."""

import pickle
from collections.abc import Callable
from typing import Any

from ringstep import _pickling
from ringstep._sharing import lending
from ringstep._sharing.arrays import CapturedArrays, private_buffers
from ringstep._system import handles

_LEAST_SHARED = 2**20  # Fewer bytes are copied sooner than a worker can ask for the file.


class LentFile:
    """Workers can get its file for as long as it lives."""

    def __init__(self, arrays: CapturedArrays) -> None:
        self._arrays = arrays

    def __reduce__(self) -> tuple[Any, ...]:
        assert self._arrays.handle is not None
        return handles.reduce(self._arrays.handle)


Dumps = Callable[[Any, _pickling.Reducer, Callable[[pickle.PickleBuffer], bool]], bytes]


def pack(obj: Any, dumps: Dumps) -> tuple[tuple[Any, ...], LentFile | None]:
    """The arguments of `unpack`, as plain data, and what must live until all have called that.

    `dumps(obj, reducer, buffer_callback)` pickles for the workers.
    """
    arrays = CapturedArrays()
    buffers: list[memoryview] = []

    def keep_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if arrays.add(buffer) is None:
            return True
        buffers.append(buffer.raw())
        return False

    data = dumps(obj, arrays.reduce, keep_in_pickle)
    if sum(map(len, buffers)) < _LEAST_SHARED:
        return (data, list(map(bytes, buffers))), None
    arrays.store()
    file = LentFile(arrays)
    return (data, arrays.places, arrays.size, pickle.dumps(lending.lend(file))), file


def unpack(
    received: set[Any], data: bytes, buffers: list[Any], size: int = 0, ticket: bytes = b""
) -> Any:
    """`buffers` are bytes; or else their places in the file of this size and ticket."""
    if not ticket:
        return _pickling.loads(data, received, map(bytearray, buffers))
    borrow, arguments = pickle.loads(ticket)
    handle = borrow(*arguments)
    try:
        return _pickling.loads(data, received, private_buffers(handle, size, buffers))
    finally:
        handles.close(handle)
