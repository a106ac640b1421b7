"""Saves arrays so that views of the same memory come back as such, with their strides."""

import array as array_module
import ctypes
from typing import Any

import numpy as np

from ringstep._state import buffers
from ringstep._state.frozen import Call, make

_UNIFORM_BYTES = 4096  # From this size on, an array of one value is saved as the value.


def foreign_owner(array: Any) -> Any:
    """What owns the array's memory, unless that is an array."""
    if array.base is None:
        return None
    owner = buffers.bases(array)[-1]
    return None if isinstance(owner, np.ndarray) else owner


def is_editable(owner: object) -> bool:
    """Whether code may write to an array's memory through this owner of it."""
    return isinstance(owner, bytearray | array_module.array | ctypes.Array | ctypes.Structure)


def _dtype(array: Any) -> Any:
    return array.dtype.str if array.dtype.isbuiltin == 1 else array.dtype


def layout(array: Any) -> tuple[Any, ...]:
    cls = None if type(array) is np.ndarray else type(array)
    return _dtype(array), array.shape, array.strides, array.flags.writeable, cls


def _has_pointers(array: Any) -> bool:
    return bool(array.dtype.hasobject or array.dtype.kind == "T")


def copied(array: Any) -> Any:
    """Its values alone."""
    if _has_pointers(array) or not array.nbytes:
        return NotImplemented
    return make, ("whole array", array.tobytes(), _dtype(array), array.shape)


def _stored(block: buffers.Block, itemsize: int) -> Call:
    data = block.data
    if buffers.is_unchanged(block):
        return Call("given bytes", len(data), buffers.digest(block))
    # The bounds of an image's space are several times the size of its env's state.
    if len(data) >= _UNIFORM_BYTES and len(data) % itemsize == 0:
        head = data[:_UNIFORM_BYTES]
        if all(np.array_equal(each[itemsize:], each[:-itemsize]) for each in (head, data)):
            return Call("bytes", data[:itemsize].tobytes(), len(data) // itemsize)
    return Call("bytes", data.tobytes(), 1)


def _view_of_objects(array: Any) -> Any:
    root = array.base
    if type(root) is not np.ndarray or not root.flags.forc or root.dtype != object:
        return NotImplemented
    start = (buffers.address(array) - buffers.address(root)) // root.itemsize
    return make, ("object view", root, start, array.shape, array.strides)


class Arrays:
    """For one pickle."""

    def __init__(self) -> None:
        # By address and size: what stands for the memory, and what keeps the address in use.
        self._blocks: dict[tuple[int, int], tuple[Any, Any]] = {}

    def reduce(self, array: Any) -> Any:
        if _has_pointers(array) or not array.nbytes:
            return _view_of_objects(array) if array.size else NotImplemented
        start, flags = buffers.address(array), array.flags
        key = start, array.nbytes
        is_simple = flags.owndata and flags.carray and array.dtype.kind in "biufc"
        if is_simple and key not in self._blocks and array.nbytes < _UNIFORM_BYTES:
            self._blocks[key] = array, array
            return copied(array)
        if (block := buffers.block_of(array)) is None:
            return copied(array)
        key = buffers.address(block.data), len(block.data)
        if key not in self._blocks:
            self._blocks[key] = _stored(block, array.itemsize), block
        return make, ("array", self._blocks[key][0], start - key[0], *layout(array))
