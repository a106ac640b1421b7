"""Keeps the exit status the command's own, though the user's code may end the process."""

import contextlib
import ctypes
import mmap
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType

COULD_NOT_RUN, INTERRUPTED = 2, 130
_NONE_YET = 255
_PR_SET_PDEATHSIG = 1
_PARENT_VARIABLE = "RINGSTEP_COMMAND_PARENT"
_SAME_CTRL_C = 0.5  # seconds


def complain(message: str) -> None:
    with contextlib.suppress(OSError, ValueError):  # The status still tells.
        if sys.stderr is not None:
            print(f"ringstep: {message}", file=sys.stderr, flush=True)


def _interrupt_once() -> Callable[[int, FrameType | None], None]:
    """A terminal's Ctrl-C comes twice: from the terminal, and from the parent."""
    last = -_SAME_CTRL_C

    def handler(number: int, frame: FrameType | None) -> None:
        nonlocal last
        if time.monotonic() - last > _SAME_CTRL_C:
            last = time.monotonic()
            raise KeyboardInterrupt

    return handler


def _ending(code: int) -> str:
    if code < 0:
        return f"signal {-code} ({signal.strsignal(-code)})"
    return f"exit code {code}" if code < 2**31 else f"exception {code:#x}"


def _verdict(status: int, interrupted: bool, code: int) -> int:
    if status != _NONE_YET:
        return status
    if interrupted:
        return INTERRUPTED
    complain(
        f"the command was ended by {_ending(code)} before it had finished. The env's code "
        "runs in its process on import, and in bench's trials without workers."
    )
    return COULD_NOT_RUN


def run_in_child(run: Callable[[], int]) -> int:
    """Returns in two processes, which should both exit: a child that has called `run`, and this.

    The status is what `run` returned. If it never did, as after os._exit or C's exit, this says so.
    """
    return _in_child(run)


if sys.platform == "win32":
    import _winapi

    def _status_of(parent: int) -> mmap.mmap:
        return mmap.mmap(-1, 1, f"ringstep-status-{parent}")

    def _end_with(parent: int) -> None:
        with contextlib.suppress(OSError):
            process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
            _winapi.WaitForSingleObject(process, _winapi.INFINITE)
        os._exit(COULD_NOT_RUN)

    def _in_child(run: Callable[[], int]) -> int:
        """There is no fork, so the child is the same command again."""
        if parent := int(os.environ.pop(_PARENT_VARIABLE, 0)):
            threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
            try:
                result = run()
            except KeyboardInterrupt:
                result = INTERRUPTED
            _status_of(parent)[0] = result
            return result

        status, interruptions = _status_of(os.getpid()), []
        status[0] = _NONE_YET
        signal.signal(signal.SIGINT, lambda *_: interruptions.append(1))  # The child gets it too.
        variables = os.environ | {_PARENT_VARIABLE: str(os.getpid())}
        code = subprocess.call([sys.executable, *sys.orig_argv[1:]], env=variables, close_fds=False)
        return _verdict(status[0], bool(interruptions), code)

else:

    def _in_child(run: Callable[[], int]) -> int:
        status, parent = mmap.mmap(-1, 1), os.getpid()
        status[0] = _NONE_YET
        heeds_ctrl_c = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        # If it is ignored, there is no child to await.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        if (child := os.fork()) == 0:
            if sys.platform == "linux":
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
            if os.getppid() != parent:
                os._exit(COULD_NOT_RUN)
            if heeds_ctrl_c:
                signal.signal(signal.SIGINT, _interrupt_once())
            own = os.getpid()
            try:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                result = run()
            except KeyboardInterrupt:
                result = INTERRUPTED
            if os.getpid() == own:  # An env's fork may come back here too.
                status[0] = result
            return result

        interrupted = False

        def pass_on(number: int, frame: FrameType | None) -> None:
            nonlocal interrupted
            interrupted = True
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, number)

        if heeds_ctrl_c:
            signal.signal(signal.SIGINT, pass_on)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _, wait_status = os.waitpid(child, 0)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        return _verdict(status[0], interrupted, os.waitstatus_to_exitcode(wait_status))
