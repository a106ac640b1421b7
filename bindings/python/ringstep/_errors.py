"""The exceptions, and warnings."""

import multiprocessing
import sys
import traceback as tracebacks
import warnings
from typing import Any

import gymnasium.error as gym_error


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


def warn(message: str) -> None:
    """Warns at the line that called ringstep, however deep inside it this is."""
    names = (
        frame.f_globals.get("__name__", "") for frame, _ in tracebacks.walk_stack(sys._getframe())
    )
    outside = (depth for depth, name in enumerate(names) if name.partition(".")[0] != "ringstep")
    warnings.warn(message, stacklevel=next(outside, 0) + 1)
