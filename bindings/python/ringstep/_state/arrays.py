"""Saves arrays so that views of the same memory come back as such, with their strides."""

import array as array_module
import ctypes
import itertools
import mmap
import os
from collections.abc import Container
from typing import Any

import numpy as np

from ringstep._codec import digests, objects
from ringstep._errors import BadType
from ringstep._sharing.shared_arrays import address, foreign_owner, owners
from ringstep._state import buffers
from ringstep._state.frozen import Call, make
from ringstep._state.shared_data import Attachments, SharedData

_UNIFORM_BYTES = 4096  # From this size on, an array of one value is saved as the value.
# Code may write to an array's memory through an owner of these types.
EDITABLE = (bytearray, array_module.array, ctypes.Array, ctypes.Structure)


def refuse_live_memory(array: Any, owner: object) -> None:
    """Raises if a copy of the array would be cut off from a file or a picture that it shows."""
    if objects.package_of(type(owner)) == "pygame":
        raise BadType("it is a view of a pygame surface's pixels")
    root = [each for each in owners(array) if isinstance(each, np.ndarray)][-1]
    if isinstance(owner, mmap.mmap) and root.flags.writeable and getattr(root, "mode", "") != "c":
        raise BadType("it is a memory map that can be written to")


def copied(array: Any) -> Any:
    """Reduces the array to its values, so that it comes back sharing no memory."""
    if buffers.has_pointers(array) or not array.nbytes:
        return NotImplemented
    return make, ("whole array", array.tobytes(), buffers.dtype_of(array), array.shape)


def _view_of_objects(array: Any) -> Any:
    root = array.base
    if type(root) is not np.ndarray:
        return NotImplemented
    if not root.flags.forc or root.dtype != object:
        raise BadType("it is a view of an array whose items hold objects")
    start = (address(array) - address(root)) // root.itemsize
    return make, ("object view", root, start, array.shape, array.strides)


class Arrays:
    """For one pickle. `others`: the ids of the arrays that are saved in other pickles."""

    def __init__(
        self, shared: SharedData, attachments: Attachments, others: Container[int]
    ) -> None:
        self._shared, self._attachments, self._others = shared, attachments, others
        # By address and size: what stands for the memory, and an array that keeps it in use.
        self._blocks: dict[tuple[int, int], tuple[Any, Any]] = {}
        self._has_foreign = False  # whether any array's memory belongs to something else

    def reduce(self, array: Any) -> Any:
        if buffers.has_pointers(array) or not array.nbytes:
            return _view_of_objects(array) if array.size else NotImplemented
        start, flags = address(array), array.flags
        key = start, array.nbytes
        is_simple = flags.owndata and flags.carray and array.dtype.kind in "biufc"
        if is_simple and key not in self._blocks and array.nbytes < _UNIFORM_BYTES:
            self._blocks[key] = array, array
            return copied(array)
        if id(root := array.base) in self._others:
            return make, ("array", root, start - address(root), *buffers.layout(array))
        self._has_foreign |= foreign_owner(array) is not None
        if (block := buffers.block_of(array)) is None:
            return copied(array)
        if (key := block.place) not in self._blocks:
            self._blocks[key] = self._stored(block, key, array.itemsize), block.data
        return make, ("array", self._blocks[key][0], start - key[0], *buffers.layout(array))

    def _stored(self, block: buffers.Block, place: tuple[int, int], itemsize: int) -> Call:
        data, once = block.data, self._attachments.once
        if block.file is not None:
            path, offset = block.file
            found = path and os.fspath(path), offset, len(data), buffers.digest(block)
            if path and once(found, lambda: buffers.open_file(*found) is not None):
                return Call("file bytes", *found)
        elif buffers.is_unchanged(block):
            return Call("given bytes", len(data), buffers.digest(block))
        if (key := self._shared.blocks.get(place)) is not None:
            digest, copy = once(place, lambda: (digests.of_bytes(data.data), data.tobytes()))
            return Call("shared bytes", key, digest, self._attachments.add(digest, copy))
        # Store one value for all: the bounds of an image's space outweigh the rest of its env.
        if len(data) >= _UNIFORM_BYTES and len(data) % itemsize == 0:
            head = data[:_UNIFORM_BYTES]
            if all(np.array_equal(each[itemsize:], each[:-itemsize]) for each in (head, data)):
                return Call("bytes", data[:itemsize].tobytes(), len(data) // itemsize)
        return Call("bytes", data.tobytes(), 1)

    def overlapping_view(self) -> Any:
        """An array that overlaps another through a foreign owner, and would come back apart."""
        places = sorted(self._blocks) if self._has_foreign else []
        for (start, size), following in itertools.pairwise(places):
            pair = self._blocks[start, size][1], self._blocks[following][1]
            if following[0] < start + size and any(each.flags.writeable for each in pair):
                return pair[0]
        return None
