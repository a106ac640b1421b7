"""Arrays over a mapped file or over shared memory. A worker gets a view of the same, not a copy."""

import gc
import mmap
import os
import sys
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringstep._sharing import shared_objects

_attached: list[Any] = []  # In a worker. A SharedMemory unmaps its block when it is collected.
# A file is mapped once for all the envs of a worker, since each mapping keeps a descriptor.
_mapped: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()


def address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def owners(array: NDArray[Any]) -> Iterator[Any]:
    """The array, what it is a view of, and so on down to the memory's owner."""
    owner: Any = array
    while owner is not None:
        yield owner
        # A view's base may be a record, or an object that np.lib.stride_tricks has put in between.
        if isinstance(owner, np.ndarray | np.void) or type(owner).__name__ == "DummyArray":
            owner = owner.base
        else:
            owner = owner.obj if isinstance(owner, memoryview) else None


def foreign_owner(array: NDArray[Any]) -> Any:
    """What owns the array's memory, unless that is an array."""
    owner = array if array.base is None else [*owners(array)][-1]
    return None if isinstance(owner, np.ndarray) else owner


def array_of_storage(tensor: Any) -> Any:
    """The bytes that a tensor is a view of; None unless it is dense and on the CPU."""
    torch = sys.modules["torch"]
    is_dense = tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_nested)
    if tensor.device.type != "cpu" or not is_dense:
        return None
    return torch.empty(0, dtype=torch.uint8, device="cpu").set_(tensor.untyped_storage()).numpy()


def shows_others_writes(array: NDArray[Any]) -> bool:
    """Whether other processes may write its memory. A read-only np.memmap counts as constant."""
    *views, memory = owners(array)
    if isinstance(memory, mmap.mmap):
        return getattr(views[-1], "mode", None) not in ("r", "c")
    return shared_objects.is_shared(memory)


def is_shared(obj: Any) -> bool:
    """Whether it is an array through which this process and others see each other's writes."""
    if not (issubclass(type(obj), np.ndarray) and shows_others_writes(obj) and obj.size):
        return False
    *_, memory = owners(obj)
    access = repr(memory) if isinstance(memory, mmap.mmap) else ""  # Only its repr has the mode.
    return "ACCESS_READ" not in access and "ACCESS_COPY" not in access


def reduce(array: NDArray[Any]) -> Any:
    """A reducer for an array that `is_shared`. Raises if no worker can reach its memory."""
    *views, memory = owners(array)
    whole = views[-1]
    if isinstance(whole, np.memmap) and whole.filename and os.path.isfile(whole.filename):
        return _reduce_to_view(array, whole, (whole.filename, whole.offset, whole.nbytes, "r+"))
    if (source := memory if shared_objects.is_handle(memory) else _block_of(memory)) is None:
        raise TypeError(
            "processes share its memory, which a new process cannot open; put the array in a "
            "SharedMemory, or capture a copy if that will do"
        )
    return _reduce_to_view(array, _bytes_of(source), source)


def reduce_read_only(array: NDArray[Any]) -> Any:
    """A reducer for a read-only np.memmap, or a view of one, whose file is still there."""
    *views, memory = owners(array)
    whole = views[-1] if isinstance(memory, mmap.mmap) and array.size else None
    if not isinstance(whole, np.memmap) or whole.mode != "r" or not whole.filename:
        return None
    try:
        start = np.fromfile(whole.filename, np.uint8, min(whole.nbytes, 4096), offset=whole.offset)
    except OSError:
        return None
    if start.tobytes() != whole.ravel("K")[:4096].tobytes()[:4096]:
        return None  # Another file has taken its name.
    return _reduce_to_view(array, whole, (whole.filename, whole.offset, whole.nbytes, "r"))


def _reduce_to_view(array: NDArray[Any], whole: NDArray[Any], source: Any) -> Any:
    """`whole` is the memory of `source` in this process."""
    layout = array.shape, array.dtype, address(array) - address(whole), array.strides
    return _view, (source, type(array), layout, array.flags.writeable)


def _view(source: Any, cls: type[NDArray[Any]], layout: tuple[Any, ...], writeable: bool) -> Any:
    if type(source) is not tuple:
        _attached.append(source)
    shape, dtype, start, strides = layout
    view = np.ndarray.__new__(cls, shape, dtype, whole := _bytes_of(source), start, strides)
    if cls is np.memmap:
        vars(view).update(getattr(whole, "__dict__", {}))
    view.flags.writeable = writeable
    return view


def _block_of(memory: object) -> Any:
    """The SharedMemory that has this mapping, or None."""
    if (module := sys.modules.get("multiprocessing.shared_memory")) is None:
        return None
    blocks = (each for each in gc.get_objects() if issubclass(type(each), module.SharedMemory))
    return next((each for each in blocks if each.buf is not None and each.buf.obj is memory), None)


def _bytes_of(source: Any) -> Any:
    """All the memory of a shared tensor, a SharedMemory, or a tuple of arguments for `map_file`."""
    if type(source) is tuple:
        return map_file(*source)
    if shared_objects.is_cpu_tensor(source):
        return array_of_storage(source)
    return np.ndarray(source.size, np.uint8, source.buf)


def map_file(path: str | os.PathLike[str], offset: int, size: int, mode: Any = "r") -> Any:
    key = (path := os.fspath(path)), os.stat(path).st_ino, offset, size, mode
    if (whole := _mapped.get(key)) is None:
        whole = _mapped[key] = np.memmap(path, np.uint8, mode, offset, (size,))
    return whole
