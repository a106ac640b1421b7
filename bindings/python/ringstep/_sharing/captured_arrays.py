"""Large arrays that factories have captured, stored once for all envs.

They go into one sealed file in memory. Each env maps it privately, so that reading costs nothing
and a page that the env writes becomes its own.
"""

import bisect
import mmap
import os
import pickle
import sys
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringstep import _core
from ringstep._system import handles

_LARGE_BYTES = 16 * 1024
_ALIGNMENT = 64
# np.rec is imported by this. Until it is, cloudpickle would send its class by value, and break it.
_ARRAY_TYPES = (np.ndarray, np.memmap, np.rec.recarray)
_MOST_MAPPINGS = 16  # for one env; a process may have only so many

Place = tuple[int, int]  # an offset in the file, and a length


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def owners(array: NDArray[Any]) -> Iterator[Any]:
    """The array, what it is a view of, and so on down to the memory's owner."""
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        yield owner
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if owner is not None:
        yield owner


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
        """Restates a large array that would not give pickle its buffer as one that does."""
        torch = sys.modules.get("torch")
        if torch is not None and type(obj) is torch.Tensor:
            return _reduce_tensor(obj, torch)
        if type(obj) not in _ARRAY_TYPES:
            return None
        if by_path := _reduce_to_path(obj):
            return by_path
        if obj.nbytes < _LARGE_BYTES or obj.dtype.hasobject:
            return None
        if type(obj) is not np.ndarray:
            return _view, (obj.view(np.ndarray), obj.dtype, type(obj))
        if not obj.flags.forc:
            key = _address(obj), obj.shape, obj.strides, obj.dtype
            if (
                key not in self._compact
            ):  # The original is kept too, so that its address is its own.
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
        stored_to = shift = 0  # the address up to which all is stored, and its distance to the file
        for index, buffer in sorted(enumerate(self._buffers), key=lambda each: _address(each[1])):
            start = _address(buffer)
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
    key, mappings, starts = _address(memory), _mappings, _starts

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
    address = _address(array)
    if not (before := bisect.bisect_right(_starts, address)):
        return None
    mapping, at = _mappings[_starts[before - 1]], address - _starts[before - 1]
    if not (before := bisect.bisect_right(mapping.places, at, key=lambda place: place[0])):
        return None
    offset, length = mapping.places[before - 1]
    if at >= offset + length or (memory := mapping.memory()) is None:
        return None
    return Captured(memory[offset : offset + length], mapping.original[offset : offset + length])


def private_buffers(handle: int, size: int, places: Sequence[Place]) -> list[NDArray[np.uint8]]:
    """In a worker: the buffers of one pickle, in mappings of their own.

    Those that overlap go in different ones. Like any unpickled arrays, they don't share writes.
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
        _mappings[_address(mappings[free])].places.append((offset, length))
        buffers[index] = mappings[free][offset : offset + length]
    return buffers


def _view(array: NDArray[Any], dtype: np.dtype[Any], cls: type[NDArray[Any]]) -> Any:
    return array.view(dtype).view(cls)


def _reduce_tensor(tensor: Any, torch: Any) -> Any:
    try:
        array = tensor.numpy()
    except (TypeError, RuntimeError):  # It is on a GPU, has a gradient, or NumPy lacks its type.
        return None
    return (
        (torch.from_numpy, (array,)) if array.nbytes >= _LARGE_BYTES and not vars(tensor) else None
    )


def _reduce_to_path(array: NDArray[Any]) -> Any:
    """For a read-only np.memmap, or a view of one, whose file is still there."""
    *views, memory = owners(array)
    whole = views[-1] if isinstance(memory, mmap.mmap) else None
    if (
        not isinstance(whole, np.memmap)
        or whole.mode != "r"
        or not whole.filename
        or not array.size
    ):
        return None
    path = os.fspath(whole.filename)
    try:
        start = np.fromfile(path, np.uint8, min(whole.nbytes, 4096), offset=whole.offset)
    except OSError:
        return None
    if start.tobytes() != whole.ravel("K")[:4096].tobytes()[:4096]:
        return None  # Another file has taken its name.
    layout = array.shape, array.dtype, _address(array) - _address(whole), array.strides
    return _open_view, (path, whole.offset, whole.nbytes, layout, isinstance(array, np.memmap))


# A file is mapped once for all the envs of a worker, since each mapping keeps a descriptor.
_opened: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()


def open_whole(path: str, offset: int, size: int) -> Any:
    key = path, os.stat(path).st_ino, offset, size
    if (whole := _opened.get(key)) is None:
        whole = _opened[key] = np.memmap(path, np.uint8, "r", offset, (size,))
    return whole


def _open_view(path: str, offset: int, size: int, layout: tuple[Any, ...], as_memmap: bool) -> Any:
    whole = open_whole(path, offset, size)
    shape, dtype, start, strides = layout
    view = np.ndarray.__new__(
        np.memmap if as_memmap else np.ndarray, shape, dtype, whole, start, strides
    )
    if as_memmap:
        vars(view).update(vars(whole))
    return view
