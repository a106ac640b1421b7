"""A debugger in a worker, which has no input; and errors that would puzzle there."""

import contextlib
import os
import sys
from typing import Any, NoReturn

from ringstep._errors import BadState

_NO_DEBUGGER = (
    "a debugger cannot run in a worker, which has no terminal. Pass num_workers=0 to run the envs "
    "in your own process"
)


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    frame = sys._getframe(1)
    raise BadState(f"breakpoint() at {frame.f_code.co_filename}:{frame.f_lineno}: {_NO_DEBUGGER}")


def adopt() -> None:
    """A hook of the user's choice stays: it may be a remote debugger's, or turn breakpoints off."""
    if sys.breakpointhook is sys.__breakpointhook__ and not os.environ.get("PYTHONBREAKPOINT"):
        sys.breakpointhook = _refuse


def explained(error: BaseException) -> BaseException:
    bdb = sys.modules.get("bdb")
    if bdb is not None and isinstance(error, bdb.BdbQuit):
        return BadState(_NO_DEBUGGER)  # pdb.set_trace() reads the end of its input, and quits.
    if isinstance(error, FileNotFoundError | ImportError):
        with contextlib.suppress(OSError):
            if sys.platform == "linux" and os.stat(".").st_nlink == 0:
                directory = os.readlink("/proc/self/cwd").removesuffix(" (deleted)")
                error.add_note(f"The worker's working directory, {directory}, has been removed.")
    return error
