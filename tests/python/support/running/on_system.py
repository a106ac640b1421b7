"""What the tests do to processes, and what they expect to be told, on each system."""

import ctypes
import faulthandler
import multiprocessing
import os
import re
import signal
import sys
from pathlib import Path

import ringstep

WINDOWS = sys.platform == "win32"
BUILD = Path(ringstep.__file__).parents[2]  # The package lies in <build>/python.
SUPPORT = Path(__file__).parents[1]
SO, EXE = (".dll", ".exe") if WINDOWS else (".so", "")
WORKER = BUILD / f"lib/ringstep/ringstep-worker{EXE}"
START_METHODS = tuple(sorted(multiprocessing.get_all_start_methods()))
# The quickest way to start a drop-in's workers, and the quickest in which they import the script.
QUICKEST, NOT_FORK = ("spawn", "spawn") if WINDOWS else ("fork", "forkserver")
SHORT_LIMIT = 4 if WINDOWS else 1  # for worker_timeout; under Wine an env's imports take seconds
USER_SIGNAL = signal.SIGBREAK if WINDOWS else signal.SIGUSR1

# For os.kill. On Windows any number ends the process, and becomes its exit code.
SIGKILL = 9 if WINDOWS else signal.SIGKILL
# What a message must name after each way for a worker to end.
KILLED = "code 9" if WINDOWS else "SIGKILL"
CRASHED = "STATUS_ACCESS_VIOLATION" if WINDOWS else "SIGSEGV"
ABORTED = re.compile(r"code 3\b|STATUS_STACK_BUFFER_OVERRUN") if WINDOWS else "SIGABRT"


def path_with_support(*first):
    """A value for PYTHONPATH, with which another Python finds every support module."""
    folders = [*first, *sorted(SUPPORT.glob("*/")), os.environ.get("PYTHONPATH")]
    return os.pathsep.join(map(str, filter(None, folders)))


def c_library(kind=ctypes.CDLL):
    return kind("ucrtbase" if WINDOWS else None)


def crash():
    if WINDOWS:  # There ctypes would turn the fault into an exception.
        faulthandler._raise_exception(faulthandler._EXCEPTION_ACCESS_VIOLATION)
    ctypes.string_at(1)


def interrupt_self():
    """As Ctrl-C does. On Windows os.kill would end the process."""
    signal.raise_signal(signal.SIGINT) if WINDOWS else os.kill(os.getpid(), signal.SIGINT)


def hang_holding_the_gil():
    while True:
        ctypes.PyDLL("kernel32").Sleep(10**6) if WINDOWS else ctypes.PyDLL(None).pause()


def is_gone(pid):
    """A zombie counts, as nobody may be there to reap it; one with a live thread does not."""
    if WINDOWS:
        import _winapi

        try:
            process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError:
            return True
        ended = _winapi.WaitForSingleObject(process, 0) == _winapi.WAIT_OBJECT_0
        _winapi.CloseHandle(process)
        return ended
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
        return state == "Z" and len(os.listdir(f"/proc/{pid}/task")) == 1
    except (FileNotFoundError, ProcessLookupError):
        return True
