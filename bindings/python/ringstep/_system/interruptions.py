"""Telling a signal handler's exception, which can come at any line, from the code's own."""

import inspect
import signal
import traceback
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def is_interruption(error: BaseException) -> bool:
    """Whether it is no verdict on the work in hand: Ctrl-C, no memory, or a signal handler's."""
    if not isinstance(error, Exception) or isinstance(error, MemoryError):
        return True
    return any(_is_handlers(frame) for frame, _ in traceback.walk_tb(error.__traceback__))


def _is_handlers(frame: FrameType) -> bool:
    """Python passes a handler the frame that it interrupts, which is also the one below it."""
    if frame.f_code is or_else.__code__:  # Reading its locals would leave the error among them.
        return False
    names, rest, _ = inspect.getargs(frame.f_code)
    given = frame.f_locals
    if any(name not in given for name in names):  # A handler may delete those that it does not use.
        handlers = map(signal.getsignal, signal.valid_signals())
        return any(getattr(each, "__code__", None) is frame.f_code for each in handlers)
    more = given.get(rest or "")
    arguments = (*(given[name] for name in names), *(more if type(more) is tuple else ()))
    return frame.f_back is not None and any(each is frame.f_back for each in arguments)


def or_else(work: Callable[[], T], instead: Callable[[Exception], U]) -> T | U:
    """`work()`, or `instead(error)` if it fails. An interruption is raised.

    The error is not returned: in a variable it would form a cycle with the frames below it, and
    keep a dropped pool open until the next collection.
    """
    try:
        return work()
    except Exception as error:
        if is_interruption(error):
            raise
        return instead(error)


def unless_it_fails(work: Callable[[], T], default: T) -> T:
    return or_else(work, lambda _: default)
