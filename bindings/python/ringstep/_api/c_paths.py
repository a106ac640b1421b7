"""Where the package keeps the C API."""

from pathlib import Path

from ringstep import _core
from ringstep._system import libraries

# An editable install has the Python sources in one place and what CMake built in another.
_BUILT = Path(_core.__file__).parent


def get_include() -> str:
    """The directory to give a compiler for ringstep/ringstep.h, env.h and plugin.hpp."""
    return str(_BUILT / "include")


def get_library() -> str:
    """The path of the C library, to link with or to load."""
    return str(_BUILT / "lib" / libraries.C_API)
