"""Clear errors for a debugger in a worker, which has no input, and for a removed directory."""

import contextlib
import os
import sys
import traceback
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
    """Makes breakpoint() raise, unless the user has chosen a hook, such as a remote debugger's."""
    if sys.breakpointhook is sys.__breakpointhook__ and not os.environ.get("PYTHONBREAKPOINT"):
        sys.breakpointhook = _refuse


def has_quit(error: BaseException) -> bool:
    """Whether pdb has read the end of its input. From Python 3.14 on, it then calls sys.exit."""
    if isinstance(error, SystemExit):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        return any(frame.f_globals.get("__name__") == "pdb" for frame in frames[-1:])
    bdb = sys.modules.get("bdb")
    return bdb is not None and isinstance(error, bdb.BdbQuit)


def explained(error: BaseException) -> BaseException:
    if has_quit(error):
        return BadState(_NO_DEBUGGER)
    if isinstance(error, FileNotFoundError | ImportError):
        with contextlib.suppress(OSError):
            if sys.platform == "linux" and os.stat(".").st_nlink == 0:
                directory = os.readlink("/proc/self/cwd").removesuffix(" (deleted)")
                error.add_note(f"The worker's working directory, {directory}, has been removed.")
    return error
