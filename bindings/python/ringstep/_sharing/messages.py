"""What a worker tells its caller in the middle of a command.

A message is a function and its arguments. The caller runs it while it waits for that worker.
"""

import pickle
from collections.abc import Callable
from typing import Any

_send: Callable[[bytes, bool], bool] | None = None


def connect(send: Callable[[bytes, bool], bool]) -> None:
    """Makes this process a worker. `send` is the engine's Messenger::post."""
    global _send
    _send = send


def is_worker() -> bool:
    return _send is not None


def post(receiver: Callable[..., object], *parts: Any, may_wait: bool = True) -> bool:
    """False if it cannot reach a caller. Between commands it is queued, or without `may_wait` is
    not sent."""
    return _send is not None and _send(pickle.dumps((receiver, *parts)), may_wait)
