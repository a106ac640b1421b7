"""The names of shared libraries."""

import ctypes
import sys

PLUGIN_SUFFIX = ".dll" if sys.platform == "win32" else ".so"
C_API = {"win32": "ringstep.dll", "darwin": "libringstep.1.dylib"}.get(
    sys.platform, "libringstep.so.1"
)


def c_run_time() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
