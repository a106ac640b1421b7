"""Shared libraries: their names on each system, and where the package keeps the C API."""

import ctypes
import sys
from pathlib import Path

from ringstep import _core

PLUGIN_SUFFIX = ".dll" if sys.platform == "win32" else ".so"
_C_API = {"win32": "ringstep.dll", "darwin": "libringstep.1.dylib"}.get(
    sys.platform, "libringstep.so.1"
)
# An editable install has the Python sources in one place and what CMake built in another.
_BUILT = Path(_core.__file__).parent


def get_include() -> str:
    """The directory to give a compiler for ringstep/ringstep.h, env.h and plugin.hpp."""
    return str(_BUILT / "include")


def get_library() -> str:
    """The path of the C library, to link with or to load."""
    return str(_BUILT / "lib" / _C_API)


def c_run_time() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
