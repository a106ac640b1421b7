"""The exceptions, and their making from the engine's errors."""

import logging
import multiprocessing
import sys
import traceback as tracebacks
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium.error as gym_error

from ringstep._codec import pickling
from ringstep._core import ErrorCode, FailureKind
from ringstep._system.interruptions import unless_it_fails


class Error(Exception):
    """The base of ringstep's errors. `env_index` is the env to blame, or `None`.

    A misuse raises an `Error` that is also what Gymnasium or SB3 would raise: `ValueError`,
    `TypeError`, `IndexError`, `RuntimeError`, or Gymnasium's `ResetNeeded`,
    `AlreadyPendingCallError`, `NoAsyncCallError` or `ClosedEnvironmentError`.
    """

    env_index: int | None = None


class EnvError(Error):
    """An env failed. `operation` says in what, and `traceback` is the worker's, as text.

    A Python env's exception is raised with its own type, and the `EnvError` is its `__cause__`. If
    the type cannot be rebuilt in your process, the `EnvError` itself is raised. If several envs
    fail in one call, the exception is the first one's, and the `EnvError`'s text has every failure.

    The other envs' results are not lost. After a step, a reset or a restore, `batch` is a `Batch`
    with their rows. After a rollout, `rollout` is the `Rollout`, in which an env's rows are not
    `valid` from its failure on. Otherwise these are `None`.
    """

    operation: str = ""
    traceback: str = ""
    batch: Any = None
    rollout: Any = None


class WorkerDied(Error):
    """A worker process ended. The message names its envs, and the signal or exit code."""


class WorkerTimeout(Error, TimeoutError, multiprocessing.TimeoutError):
    """An env overran `worker_timeout`, or a wait overran its timeout. The work is still pending.

    It is also a `TimeoutError` and a `multiprocessing.TimeoutError`.
    """


# These are private. Users catch them as Error, or as the class that Gymnasium or SB3 would raise.


class BadValue(Error, ValueError):
    pass


class BadType(Error, TypeError):
    pass


class BadIndex(Error, IndexError, ValueError):
    pass


class BadState(Error, RuntimeError):
    pass


class OutOfResources(Error, OSError):
    pass


class Closed(Error, gym_error.ClosedEnvironmentError):
    pass


class ResetNeeded(Error, gym_error.ResetNeeded):
    pass


class AlreadyPending(Error, gym_error.AlreadyPendingCallError):
    def __init__(self, message: str, name: str = "step") -> None:
        super().__init__(message, name)


class NotPending(Error, gym_error.NoAsyncCallError):
    def __init__(self, message: str, name: str = "step") -> None:
        super().__init__(message, name)


class EnvValueError(EnvError, ValueError):
    pass


class EnvTypeError(EnvError, TypeError):
    pass


class EnvAttributeError(EnvError, AttributeError):
    pass


class EnvRuntimeError(EnvError, RuntimeError):
    pass


_BY_CODE: dict[ErrorCode, type[Error]] = {
    ErrorCode.INVALID_ARGUMENT: BadValue,
    ErrorCode.NEEDS_RESET: ResetNeeded,
    ErrorCode.PENDING: AlreadyPending,
    ErrorCode.NOT_PENDING: NotPending,
    ErrorCode.CLOSED: Closed,
    ErrorCode.CONCURRENT: BadState,
    ErrorCode.ENV: EnvError,
    ErrorCode.WORKER_DIED: WorkerDied,
    ErrorCode.TIMEOUT: WorkerTimeout,
    ErrorCode.CORRUPT: BadState,
    ErrorCode.RESOURCE: OutOfResources,
}

_BY_KIND: dict[FailureKind, type[EnvError]] = {
    FailureKind.VALUE_ERROR: EnvValueError,
    FailureKind.TYPE_ERROR: EnvTypeError,
    FailureKind.ATTRIBUTE_ERROR: EnvAttributeError,
    FailureKind.RUNTIME_ERROR: EnvRuntimeError,
}


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def from_engine(code: ErrorCode, message: bytes, env: int | None) -> Error:
    error = _BY_CODE[code](_text(message))
    error.env_index = env
    return error


class _Failure(NamedTuple):
    """How some envs have failed, of which `env` is the first."""

    env: int
    count_of_envs: int
    operation: bytes
    kind: FailureKind
    traceback: bytes
    pickled: bytes


def from_envs(message: bytes, parts: list[tuple[Any, ...]]) -> BaseException:
    """One env's own exception, chained from an EnvError that tells of all; or that alone."""
    failures = list(map(_Failure._make, parts))
    # Ctrl-C in an env must not hide behind another env's failure.
    first = next((each for each in failures if each.kind is FailureKind.INTERRUPT), failures[0])
    error_class = _BY_KIND.get(first.kind, EnvError)
    tracebacks_of_all = [
        b"In env %d:\n%s" % (each.env, each.traceback) if failures[1:] else each.traceback
        for each in failures
        if each.traceback
    ]
    error = error_class(_text(message + b"\n\n" + b"\n".join(tracebacks_of_all)).rstrip())
    error.env_index, error.operation = first.env, _text(first.operation)
    error.traceback = _text(first.traceback)
    note = f"raised by env {first.env} during {error.operation}"
    if others := sum(each.count_of_envs for each in failures) - 1:
        note += f"; {others} more failed too, as its cause says"

    def rebuild() -> BaseException:
        original = pickling.loads(first.pickled)
        if not isinstance(original, BaseException):
            return error
        if note not in getattr(original, "__notes__", ()):  # With num_workers=0 it is no copy.
            original.add_note(note)
        original.__cause__ = error
        return original

    alone: BaseException = error
    return unless_it_fails(rebuild, alone)


def env_error_in(exception: BaseException) -> EnvError | None:
    """The EnvError behind what `from_envs` or `stopped` has given. An env's own may be one too."""
    cause = exception.__cause__
    chain = (None if cause is None else cause.__cause__, cause, exception)
    return next((each for each in chain if isinstance(each, EnvError)), None)


def name_step(exception: BaseException, step: int) -> None:
    """Says which step of a policy's rollout has failed, as a worker does for given actions."""
    if (error := env_error_in(exception)) is not None:
        line, *rest = str(error).partition("\n")
        error.args = ("".join([line, f" (at step {step} of a rollout)", *rest]),)


def stopped(stop: BaseException, failure: BaseException) -> BaseException:
    """`stop` is raised in place of the call's `failure`. See interruptions.hpp."""
    if isinstance(failure, EnvError):
        stop.add_note(f"raised by env {failure.env_index} during {failure.operation}")
    stop.__cause__ = failure
    return stop


warning_listeners: list[Callable[[str], None]] = []
"""These hear the engine's warnings, however logging is set up."""


def log_warning(message: bytes) -> None:
    for listener in warning_listeners:
        listener(_text(message))
    logging.getLogger("ringstep").warning("%s", _text(message))


def warn(message: str) -> None:
    """Warns at the line that called ringstep, however deep inside it this is."""
    names = (
        frame.f_globals.get("__name__", "") for frame, _ in tracebacks.walk_stack(sys._getframe())
    )
    outside = (depth for depth, name in enumerate(names) if name.partition(".")[0] != "ringstep")
    warnings.warn(message, stacklevel=next(outside, 0) + 1)
