"""The order of a set, which pickle loses.

An env may pick from a set by position, or pop from it. The order follows from the set's hash table,
and that from all that was ever added and removed. So the table is saved too: its size, each item's
slot, and the slots of removed items. Python has no call for that, so this uses CPython's struct,
after a probe has shown it to be as expected.
"""

import ctypes
import functools
import sys
import sysconfig
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringstep._errors import BadType

AnySet = set[Any] | frozenset[Any]
_REMOVED = -1  # the hash in the slot of a removed item
_INLINE_ROWS = 8  # A table this small lies in the set itself.


class _Set(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_ssize_t) for name in ("fill", "used", "mask", "table", "hash", "finger")
    ]


def _struct(items: AnySet) -> _Set:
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


def layout(items: AnySet) -> tuple[Any, ...] | None:
    """The arguments of `arrange`, or None if it has nothing to do."""
    if _removed_marker() is None:
        if len(items) > 1 and not isinstance(next(iter(items)), str):
            raise BadType("this build of Python does not let ringstep save the order of a set")
        return None
    if not (struct := _struct(items)).fill:
        return None
    table = _table(struct)
    slots = np.flatnonzero(table[:, 0])
    return items, list(items), struct.mask, struct.finger, slots.tolist(), table[slots, 1].tolist()


def _python_function(name: str, *types: Any) -> Any:
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


def _set_table(struct: _Set, rows: NDArray[np.intp], used: int) -> None:
    """The new table has the same objects, so their counts of references stay as they are."""
    inline = ctypes.addressof(struct) + ctypes.sizeof(struct)
    old, new = struct.table, inline
    if len(rows) > _INLINE_ROWS:
        allocate = _python_function("PyMem_Malloc", ctypes.c_void_p, ctypes.c_size_t)
        if not (new := allocate(rows.nbytes)):
            raise MemoryError
    ctypes.memmove(new, rows.ctypes.data, rows.nbytes)
    struct.table, struct.mask = new, len(rows) - 1
    struct.fill, struct.used = np.count_nonzero(rows[:, 0]), used
    if old != inline:
        _python_function("PyMem_Free", None, ctypes.c_void_p)(old)


def arrange(
    items: AnySet, order: list[Any], mask: int, finger: int, slots: list[int], hashes: list[int]
) -> None:
    """Strings, and objects without a __hash__ of their own, hash differently in each process.
    A set of those has no order to restore."""
    if (marker := _removed_marker()) is None:
        return
    if list(map(hash, order)) != [each for each in hashes if each != _REMOVED]:
        return
    own = {each: each for each in items}  # A pickle makes a number anew each time that it comes.
    if len(own) != len(order):
        return
    addresses = (id(own[each]) for each in order)
    rows = np.zeros((mask + 1, 2), np.intp)
    rows[slots] = [(marker if each == _REMOVED else next(addresses), each) for each in hashes]
    struct = _struct(items)
    before = _table(struct).copy()
    _set_table(struct, rows, len(order))
    struct.finger = finger
    if not all(each in items for each in order):  # This version of Python probes in another way.
        _set_table(struct, before, len(order))
