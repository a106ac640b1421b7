"""Gives a worker the caller's authkey and resource tracker, as multiprocessing gives its children.

A manager's proxy needs the key. A tracker of the worker's own would remove the caller's
SharedMemory blocks when the worker ends.
"""

import functools
import multiprocessing
import os
from collections.abc import Callable
from multiprocessing import resource_tracker, shared_memory
from typing import Any

from ringstep._system.handles import CheckedHandle

_tracker: Any = resource_tracker._resource_tracker


def capture(at_close: Callable[[Callable[[], None]], None]) -> dict[str, Any]:
    """For `adopt`. The pool gets its own copy of the tracker's pipe, since restarts need it too."""
    tracker = None if _tracker._fd is None else os.dup(_tracker._fd)
    if tracker is not None:
        at_close(CheckedHandle(tracker).close)
    return {"authkey": bytes(multiprocessing.current_process().authkey), "tracker": tracker}


def adopt(authkey: bytes, tracker: int | None) -> None:
    """For a worker that has inherited the handle `tracker`."""
    multiprocessing.current_process().authkey = authkey
    if tracker is not None:
        os.set_inheritable(tracker, False)
        _tracker._fd = tracker
        _forget_if_closed(tracker)


def _forget_if_closed(tracker: int) -> None:
    """If an env closes the pipe, multiprocessing must not write to the next file of its number."""
    pipe = CheckedHandle(tracker)

    def guarded(original: Callable[..., Any], *args: Any) -> Any:
        if _tracker._fd == tracker and _tracker._pid is None and not pipe.intact:
            _tracker._fd = None  # multiprocessing then starts a new tracker.
        return original(*args)

    for name in ("_send", "ensure_running"):
        setattr(_tracker, name, functools.partial(guarded, getattr(_tracker, name)))
    resource_tracker.ensure_running = _tracker.ensure_running


def leave_tracker_running() -> None:
    """Keeps Python from waiting at exit for the tracker, which waits for every remaining worker."""
    _tracker._pid = None


def spare_others_blocks() -> None:
    """Keeps a tracker of this worker's own from removing blocks that the worker only attached to.

    Before Python 3.13 SharedMemory has no option for that.
    """
    if _tracker._fd is not None:
        return
    original = shared_memory.SharedMemory.__init__

    @functools.wraps(original)
    def init(self: Any, name: Any = None, create: bool = False, *args: Any, **kwargs: Any) -> None:
        register = resource_tracker.register
        if not create:
            resource_tracker.register = lambda name, rtype: None
        try:
            original(self, name, create, *args, **kwargs)
        finally:
            resource_tracker.register = register

    shared_memory.SharedMemory.__init__ = init  # type: ignore[method-assign]
