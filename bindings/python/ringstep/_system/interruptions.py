"""Telling a signal handler's exception, which can come at any line, from the code's own."""

import contextlib
import itertools
import traceback
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


def result_or_error(work: Callable[[], T]) -> T | Exception:
    """`work()`, or its exception if it raises each time. It must be safe to run twice.

    An exception that comes only once is an interruption, and is raised.
    """
    try:
        return work()
    except Exception as first:
        try:
            work()
        except Exception as second:
            if type(second) is type(first):
                return first
        raise


def unless_it_fails(work: Callable[[], T], default: T) -> T:
    """The same, with `default` in the exception's place."""
    results: list[T] = []
    result_or_error(lambda: results.append(work()))
    return results[0] if results else default


def is_signal_handlers(error: Exception) -> bool:
    """For work that may fail just once. A handler is known by its argument: its caller's frame."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(
        argument is caller
        for caller, called in itertools.pairwise(frames)
        for value in called.f_locals.values()
        for argument in (value if type(value) is tuple else [value])
    )


@contextlib.contextmanager
def system_errors_ignored() -> Iterator[None]:
    """A handler's TimeoutError is an OSError too, but has no errno."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
