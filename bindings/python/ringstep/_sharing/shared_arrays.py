"""Arrays over memory that processes share, which must stay over that memory in a worker."""

import gc
import mmap
import os
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringstep._sharing import shared_objects
from ringstep._sharing.captured_arrays import owners

_attached: list[Any] = []  # In a worker. A SharedMemory unmaps its block when it is collected.


def is_shared(obj: Any) -> bool:
    """Whether it is an array through which other processes' writes would show."""
    if not shared_objects.views_shared_memory(obj) or not obj.size:
        return False
    *_, memory = owners(obj)
    access = repr(memory) if isinstance(memory, mmap.mmap) else ""  # Nothing else tells it.
    return "ACCESS_READ" not in access and "ACCESS_COPY" not in access


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _block_of(memory: object) -> Any:
    """The SharedMemory that has this mapping, or None."""
    if (module := sys.modules.get("multiprocessing.shared_memory")) is None:
        return None
    blocks = (each for each in gc.get_objects() if issubclass(type(each), module.SharedMemory))
    return next((each for each in blocks if each.buf is not None and each.buf.obj is memory), None)


def _bytes_of(source: Any) -> NDArray[np.uint8]:
    """All the memory of a mapped file, a shared tensor or a SharedMemory."""
    if type(source) is tuple:
        path, offset, size = source
        return np.memmap(path, np.uint8, "r+", offset, (size,))
    if shared_objects.is_cpu_tensor(source):
        torch = sys.modules["torch"]
        whole: NDArray[np.uint8] = (
            torch.empty(0, dtype=torch.uint8).set_(source.untyped_storage()).numpy()
        )
        return whole
    return np.ndarray(source.size, np.uint8, source.buf)


def reduce(array: NDArray[Any]) -> Any:
    """For a pickle that keeps a shared tensor shared. Raises if no worker can reach the memory."""
    *views, memory = owners(array)
    whole = views[-1]
    source: Any
    if isinstance(whole, np.memmap) and whole.filename and os.path.isfile(whole.filename):
        source, start = (os.fspath(whole.filename), whole.offset, whole.nbytes), _address(whole)
    elif (source := memory if shared_objects.is_handle(memory) else _block_of(memory)) is not None:
        start = _address(_bytes_of(source))
    else:
        raise TypeError(
            "processes share its memory, which a new process cannot open; put the array in a "
            "SharedMemory, or capture a copy if that will do"
        )
    layout = array.shape, array.dtype, _address(array) - start, array.strides
    return _view, (source, type(array), layout, array.flags.writeable)


def _view(source: Any, cls: type[NDArray[Any]], layout: tuple[Any, ...], writeable: bool) -> Any:
    _attached.append(source)
    shape, dtype, start, strides = layout
    view = np.ndarray.__new__(cls, shape, dtype, whole := _bytes_of(source), start, strides)
    if cls is np.memmap:
        vars(view).update(getattr(whole, "__dict__", {}))
    view.flags.writeable = writeable
    return view
