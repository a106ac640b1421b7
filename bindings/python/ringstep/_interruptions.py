"""Telling a signal handler's exception, which can come at any line, from the code's own."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def unless_it_fails(work: Callable[[], T], default: T) -> T:
    """`work()`, or `default` if it raises each time. It must be safe to run twice.

    An exception that comes only once is an interruption, and is raised.
    """
    try:
        return work()
    except Exception as first:
        try:
            work()
        except Exception as second:
            if type(second) is type(first):
                return default
        raise
