"""What a worker needs of its caller's multiprocessing, to use managers and SharedMemory."""

import functools
import multiprocessing
import os
import weakref
from collections.abc import Callable
from multiprocessing import resource_tracker, shared_memory
from typing import Any

from ringstep._sharing.descriptors import CheckedDescriptor

_tracker: Any = resource_tracker._resource_tracker


def tracker_handle() -> int | None:
    """The pipe to the resource tracker, if this process has needed one."""
    handle: int | None = _tracker._fd
    return handle


class TrackerPipe:
    """In the caller. It has its own copy of the tracker's pipe, which a restart will need."""

    def __init__(self) -> None:
        self.tracker = None if (shared := tracker_handle()) is None else os.dup(shared)
        self.close = weakref.finalize(self, CheckedDescriptor(self.tracker or -1).close)

    def capture(self) -> dict[str, Any]:
        authkey = bytes(multiprocessing.current_process().authkey)
        return {"authkey": authkey, "tracker": self.tracker}


def adopt(authkey: bytes, tracker: int | None) -> None:
    """For a worker that has inherited the handle `tracker`."""
    multiprocessing.current_process().authkey = authkey
    if tracker is not None:
        os.set_inheritable(tracker, False)
        _tracker._fd = tracker
        _forget_if_closed(tracker)


def _forget_if_closed(tracker: int) -> None:
    """Otherwise multiprocessing would write its messages to whatever file has the number next."""
    watched = CheckedDescriptor(tracker)

    def guarded(original: Callable[..., Any], *args: Any) -> Any:
        if _tracker._fd == tracker and _tracker._pid is None and not watched.intact:
            _tracker._fd = None  # It starts a tracker of its own.
        return original(*args)

    for name in ("_send", "ensure_running"):
        setattr(_tracker, name, functools.partial(guarded, getattr(_tracker, name)))
    resource_tracker.ensure_running = _tracker.ensure_running


def leave_tracker_running() -> None:
    """At exit, newer Pythons wait for the tracker, which waits for every worker that is left."""
    _tracker._pid = None


def spare_others_blocks() -> None:
    """Keeps a tracker of this worker's own from removing blocks that the worker only attached to.

    Before Python 3.13 SharedMemory has no option for that.
    """
    if tracker_handle() is not None:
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
