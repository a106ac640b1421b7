"""The order of a set, which pickle loses.

An env may pick from a set by position, or pop from it. The order follows from the set's hash table,
and that from all that was ever added and removed. So the table is saved too: its size, each item's
slot, and the slots of removed items. Python has no call for that, so this uses CPython's struct.
"""

import ctypes
import functools
import sys
import sysconfig
from typing import Any

import numpy as np
from numpy.typing import NDArray

_REMOVED = -1  # the hash in the slot of a removed item


class _Set(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_ssize_t) for name in ("fill", "used", "mask", "table", "hash", "finger")
    ]


def _struct(items: set[Any]) -> _Set:
    return _Set.from_address(id(items) + object.__basicsize__)


def _table(struct: _Set) -> NDArray[np.intp]:
    """Each row is an object's address and its hash."""
    words = (ctypes.c_ssize_t * (2 * struct.mask + 2)).from_address(struct.table)
    return np.frombuffer(words, np.intp).reshape(-1, 2)


@functools.cache
def _removed_marker() -> int | None:
    """What stands in the slot of a removed item. None if sets are not as this module expects."""
    probe = {1, 2}
    probe.remove(1)
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        return None
    struct = _struct(probe)
    inline = ctypes.addressof(struct) + ctypes.sizeof(struct)
    if (struct.fill, struct.used, struct.mask, struct.table) != (2, 1, 7, inline):
        return None
    table = _table(struct)
    return int(table[1, 0]) if table[1:3, 1].tolist() == [_REMOVED, 2] else None


def layout(items: set[Any]) -> tuple[Any, ...] | None:
    """The arguments of `arrange`, or None if it has nothing to do."""
    if _removed_marker() is None or not (struct := _struct(items)).fill:
        return None
    table = _table(struct)
    slots = np.flatnonzero(table[:, 0])
    return items, list(items), struct.mask, struct.finger, slots.tolist(), table[slots, 1].tolist()


def arrange(
    items: set[Any], order: list[Any], mask: int, finger: int, slots: list[int], hashes: list[int]
) -> None:
    """Strings, and objects without a __hash__ of their own, hash differently in each process.
    A set of those has no order to restore."""
    if (marker := _removed_marker()) is None:
        return
    if list(map(hash, order)) != [each for each in hashes if each != _REMOVED]:
        return
    addresses = map(id, order)
    rows = np.zeros((mask + 1, 2), np.intp)
    rows[slots] = [(marker if each == _REMOVED else next(addresses), each) for each in hashes]
    items.clear()
    struct = _struct(items)
    if mask > struct.mask:
        allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
        if not (table := allocate(("PyMem_Calloc", ctypes.pythonapi))(1, rows.nbytes)):
            raise MemoryError
        struct.table, struct.mask = table, mask
    for each in order:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))
    _table(struct)[:] = rows
    struct.fill, struct.used, struct.finger = len(slots), len(order), finger
    if not all(each in items for each in order):  # This version of Python probes in another way.
        items.clear()
        items.update(order)
