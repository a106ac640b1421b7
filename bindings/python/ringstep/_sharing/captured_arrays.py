"""Large arrays that factories have captured, stored once for all envs.

They go into one sealed file in memory. Each env maps it privately, so that reading costs nothing
and a page that the env writes becomes its own.
"""

import bisect
import pickle
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringstep import _core
from ringstep._sharing.shared_arrays import address, reduce_read_only
from ringstep._sharing.shared_objects import is_cpu_tensor, reduce_to_array
from ringstep._system import handles

_LARGE_BYTES = 16 * 1024
_ALIGNMENT = 64
# Naming np.rec imports it. Otherwise cloudpickle would send recarray by value, which breaks it.
_ARRAY_TYPES = (np.ndarray, np.memmap, np.rec.recarray)
_MOST_MAPPINGS = 16  # for one env; a process may have only so many

Place = tuple[int, int]  # an offset in the file, and a length


class CapturedArrays:
    """Collects buffers while factories are pickled. `store` then writes each byte once."""

    def __init__(self) -> None:
        self._buffers: list[NDArray[np.uint8]] = []
        self._compact: dict[tuple[Any, ...], tuple[NDArray[Any], NDArray[Any]]] = {}
        self._file: _core.MemoryFile | None = None
        self.places: list[Place] = []
        self.size = 0

    @property
    def handle(self) -> int | None:
        return None if self._file is None else self._file.handle

    def add(self, buffer: pickle.PickleBuffer) -> int | None:
        """The buffer's index in `places`; or None for a small one, which stays in the pickle."""
        raw = buffer.raw()
        if raw.nbytes < _LARGE_BYTES:
            return None
        self._buffers.append(np.frombuffer(raw, np.uint8))
        return len(self._buffers) - 1

    def reduce(self, obj: Any) -> Any:
        """A reducer that makes any large array or tensor hand its buffer to pickle, for `add`."""
        if is_cpu_tensor(obj) and type(obj).__name__ == "Tensor" and not obj.requires_grad:
            return reduce_to_array(obj) if obj.nbytes >= _LARGE_BYTES else None
        if type(obj) not in _ARRAY_TYPES:
            return None
        if by_path := reduce_read_only(obj):
            return by_path
        if obj.nbytes < _LARGE_BYTES or obj.dtype.hasobject:
            return None
        if type(obj) is not np.ndarray:
            return _view, (obj.view(np.ndarray), obj.dtype, type(obj))
        if not obj.flags.forc:
            key = address(obj), obj.shape, obj.strides, obj.dtype
            if key not in self._compact:
                # The original is kept too, so that no other array can get its address.
                self._compact[key] = obj, np.ascontiguousarray(obj)
            return np.asarray, (self._compact[key][1],)
        if obj.dtype.kind in "mM" or obj.dtype.names:  # The buffer protocol has no dates.
            return _view, (obj.view(f"S{obj.itemsize}"), obj.dtype, np.ndarray)
        return None

    def store(self) -> None:
        """Buffers that overlap, such as each env's slice of one table, share their bytes."""
        if not self._buffers:
            return
        self._file = _core.MemoryFile()
        self.places = [(0, 0)] * len(self._buffers)
        stored_to = shift = 0  # the address up to which all is stored; offset minus address
        for index, buffer in sorted(enumerate(self._buffers), key=lambda each: address(each[1])):
            start = address(buffer)
            if start > stored_to:
                self.size += (start - self.size) % _ALIGNMENT
                stored_to, shift = start, self.size - start
            rest = buffer[stored_to - start :]
            self._file.write(self.size, rest)
            stored_to, self.size = stored_to + len(rest), self.size + len(rest)
            self.places[index] = start + shift, len(buffer)
        self._file.seal()
        self._buffers.clear()
        self._compact.clear()


class Captured(NamedTuple):
    """One buffer in a worker, as the env has it and as the factory captured it."""

    current: NDArray[np.uint8]
    original: NDArray[np.uint8]


class _Mapping(NamedTuple):
    memory: weakref.ref[NDArray[np.uint8]]
    original: NDArray[np.uint8]  # another mapping of the file, to which nobody writes
    places: list[Place]  # in order


_mappings: dict[int, _Mapping] = {}  # by address, for as long as the memory is in use
_starts: list[int] = []  # the keys of `_mappings`, in order
_originals: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by inode


def _map(handle: int, size: int) -> Any:
    memory: Any = _core.map_privately(handle, size)
    original: Any = _originals.get(inode := handles.status(handle).st_ino)
    if original is None:
        original = _originals[inode] = _core.map_privately(handle, size)
    # `forget` may run at exit, when the module's globals are gone.
    key, mappings, starts = address(memory), _mappings, _starts

    def forget(_: object) -> None:
        del mappings[key]
        starts.remove(key)

    _mappings[key] = _Mapping(weakref.ref(memory, forget), original, [])
    bisect.insort(_starts, key)
    return memory


def has_captured() -> bool:
    return bool(_mappings)


def captured(array: NDArray[Any]) -> Captured | None:
    """The buffer from `private_buffers` that the array is a view of, if there is one."""
    start = address(array)
    if not (before := bisect.bisect_right(_starts, start)):
        return None
    mapping, at = _mappings[_starts[before - 1]], start - _starts[before - 1]
    if not (before := bisect.bisect_right(mapping.places, at, key=lambda place: place[0])):
        return None
    offset, length = mapping.places[before - 1]
    if at >= offset + length or (memory := mapping.memory()) is None:
        return None
    return Captured(memory[offset : offset + length], mapping.original[offset : offset + length])


def private_buffers(handle: int, size: int, places: Sequence[Place]) -> list[NDArray[np.uint8]]:
    """In a worker: the buffers of one pickle, in mappings of their own.

    Buffers that overlap get different mappings, since unpickled arrays must not share writes.
    """
    mappings: list[Any] = []
    used_to: list[int] = []
    buffers: list[Any] = [None] * len(places)
    for index, (offset, length) in sorted(enumerate(places), key=lambda each: each[1]):
        free = next((at for at, end in enumerate(used_to) if end <= offset), len(mappings))
        if free == _MOST_MAPPINGS:
            buffers[index] = mappings[0][offset : offset + length].copy()
            continue
        if free == len(mappings):
            mappings.append(_map(handle, size))
            used_to.append(0)
        used_to[free] = offset + length
        _mappings[address(mappings[free])].places.append((offset, length))
        buffers[index] = mappings[free][offset : offset + length]
    return buffers


def _view(array: NDArray[Any], dtype: np.dtype[Any], cls: type[NDArray[Any]]) -> Any:
    return array.view(dtype).view(cls)
