"""What an iterator of itertools holds, read from its C struct.

Python 3.14 has taken away their pickles, which were the only public way to learn it. The structs
are those of CPython's Modules/itertoolsmodule.c.
"""

import ctypes
import sys
import sysconfig
from typing import Any

from ringstep._errors import BadType

_NEWEST_TESTED = 3, 15
_OBJECT, _SIZE, _FLAG = ctypes.py_object, ctypes.c_ssize_t, ctypes.c_int
_SIZES = ctypes.POINTER(_SIZE)
_STRUCTS: dict[str, dict[str, Any]] = {
    "accumulate": {"total": _OBJECT, "source": _OBJECT, "function": _OBJECT, "initial": _OBJECT},
    "chain": {"source": _OBJECT, "active": _OBJECT},
    "combinations": {
        **{"pool": _OBJECT, "indices": _SIZES, "result": _OBJECT},
        **{"length": _SIZE, "stopped": _FLAG},
    },
    "count": {"small": _SIZE, "value": _OBJECT, "step": _OBJECT},
    "cycle": {"source": _OBJECT, "saved": _OBJECT, "index": _SIZE},
    "islice": {"source": _OBJECT, "next": _SIZE, "stop": _SIZE, "step": _SIZE, "taken": _SIZE},
    "permutations": {
        **{"pool": _OBJECT, "indices": _SIZES, "cycles": _SIZES, "result": _OBJECT},
        **{"length": _SIZE, "stopped": _FLAG},
    },
    "product": {"pools": _OBJECT, "indices": _SIZES, "result": _OBJECT, "stopped": _FLAG},
    "repeat": {"item": _OBJECT, "left": _SIZE},
    "starmap": {"function": _OBJECT, "source": _OBJECT},
    "zip_longest": {
        **{"length": _SIZE, "active": _SIZE, "sources": _OBJECT},
        **{"result": _OBJECT, "fill": _OBJECT},
    },
}
if sys.version_info < (3, 14):
    _STRUCTS["cycle"]["unpickled"] = _FLAG  # Its source is then the rest of a round.
NAMES = frozenset(_STRUCTS)


def fields_of(iterator: Any) -> dict[str, Any]:
    """A null pointer is left out."""
    name = type(iterator).__name__
    if sys.version_info[:2] > _NEWEST_TESTED or sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise BadType(
            f"this Python does not tell where an itertools.{name} stands; keep a list and an index "
            "in its place"
        )
    found, address = {}, id(iterator) + object.__basicsize__
    for field, kind in _STRUCTS[name].items():
        if kind is _SIZES:
            found[field] = kind.from_address(address)
        elif kind is not _OBJECT or ctypes.c_void_p.from_address(address):
            found[field] = kind.from_address(address).value
        address += ctypes.sizeof(kind)
    return found


def items_of(sources: tuple[Any, ...]) -> list[Any]:
    """Of zip_longest's tuple, which has a null pointer for each source that has ended."""
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, _OBJECT, _SIZE)(("PyTuple_GetItem", ctypes.pythonapi))
    return [sources[at] if get(sources, at) else iter(()) for at in range(len(sources))]
