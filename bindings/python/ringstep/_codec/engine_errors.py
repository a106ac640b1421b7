"""Makes Python's exceptions and log records of the engine's. src/errors.cpp calls it."""

import logging
from typing import Any, NamedTuple

from ringstep import _errors as errors
from ringstep._codec import pickling
from ringstep._core import ErrorCode, FailureKind
from ringstep._errors import EnvError, Error
from ringstep._system.interruptions import unless_it_fails

_BY_CODE: dict[ErrorCode, type[Error]] = {
    ErrorCode.INVALID_ARGUMENT: errors.BadValue,
    ErrorCode.NEEDS_RESET: errors.ResetNeeded,
    ErrorCode.PENDING: errors.AlreadyPending,
    ErrorCode.NOT_PENDING: errors.NotPending,
    ErrorCode.CLOSED: errors.Closed,
    ErrorCode.CONCURRENT: errors.BadState,
    ErrorCode.ENV: EnvError,
    ErrorCode.WORKER_DIED: errors.WorkerDied,
    ErrorCode.TIMEOUT: errors.WorkerTimeout,
    ErrorCode.CORRUPT: errors.BadState,
    ErrorCode.RESOURCE: errors.OutOfResources,
}

_BY_KIND: dict[FailureKind, type[EnvError]] = {
    FailureKind.VALUE_ERROR: errors.EnvValueError,
    FailureKind.TYPE_ERROR: errors.EnvTypeError,
    FailureKind.ATTRIBUTE_ERROR: errors.EnvAttributeError,
    FailureKind.RUNTIME_ERROR: errors.EnvRuntimeError,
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


def stopped(stop: BaseException, failure: BaseException) -> BaseException:
    """`stop` is raised in place of the call's `failure`. See interruptions.hpp."""
    if isinstance(failure, EnvError):
        stop.add_note(f"raised by env {failure.env_index} during {failure.operation}")
    stop.__cause__ = failure
    return stop


def log_warning(message: bytes) -> None:
    logging.getLogger("ringstep").warning("%s", _text(message))
