"""What a worker tells its caller in the middle of a command.

A message is a tuple that starts with its kind. The caller gets it while it waits for that worker.
"""

import enum
import pickle
from collections.abc import Callable
from typing import Any


class Kind(enum.Enum):
    PRINT = enum.auto()
    LOG = enum.auto()
    FINDING = enum.auto()
    START_SERVER = enum.auto()  # see object_server


_send: Callable[[bytes, bool], bool] | None = None


def connect(send: Callable[[bytes, bool], bool]) -> None:
    """Makes this process a worker. `send` is the engine's Messenger::post."""
    global _send
    _send = send


def is_worker() -> bool:
    return _send is not None


def post(kind: Kind, *parts: Any, may_wait: bool = True) -> bool:
    """False if it cannot reach a caller. Between commands it is queued, or without `may_wait` is
    not sent."""
    return _send is not None and _send(pickle.dumps((kind, *parts)), may_wait)
