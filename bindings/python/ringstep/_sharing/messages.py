"""What a worker tells its caller in the middle of a command, and how it asks for something.

A message is a tuple that starts with its kind. The caller gets it while it waits for that worker.
"""

import contextlib
import enum
import hmac
import itertools
import pickle
import secrets
from collections.abc import Callable
from multiprocessing.connection import Client, Connection
from typing import Any

from ringstep._system import sockets
from ringstep._system.interruptions import system_errors_ignored, unless_it_fails


class Kind(enum.Enum):
    PRINT = enum.auto()
    LOG = enum.auto()
    FINDING = enum.auto()
    QUESTION = enum.auto()


_send: Callable[[bytes, bool], bool] | None = None


def connect(send: Callable[[bytes, bool], bool]) -> None:
    """Makes this process a worker. `send` is the engine's Messenger::post."""
    global _send
    _send = send


def is_worker() -> bool:
    return _send is not None


def post(kind: Kind, *parts: Any, may_wait: bool = True) -> bool:
    """False if there is no caller to hear it. Between commands it waits for the next, if it may."""
    return _send is not None and _send(pickle.dumps((kind, *parts)), may_wait)


def ask(*question: Any) -> bytes | None:
    """The caller's answer, or None if it has none or cannot be asked just now."""
    # The engine carries nothing to a worker that is busy, so the answer comes by a connection.
    with sockets.listening_socket() as listener:
        address, key = sockets.address_of(listener), secrets.token_bytes(32)
        listener.settimeout(0.002)
        for attempt in itertools.count():
            # It asks again every second, since Ctrl-C in the caller may drop a message. In between,
            # an empty message moves what stands before the question in a full channel.
            message = pickle.dumps((Kind.QUESTION, address, key, question))
            if _send is None or not _send(b"" if attempt % 500 else message, False):
                break
            with contextlib.suppress(OSError, EOFError):
                accepted = listener.accept()[0]
                accepted.setblocking(True)
                with Connection(accepted.detach()) as connection:
                    if hmac.compare_digest(connection.recv_bytes(), key):
                        return connection.recv_bytes() or None
    return None


def answer(address: str | tuple[str, int], key: bytes, make_answer: Callable[[], bytes]) -> None:
    # The worker may be gone, or have its answer already.
    with system_errors_ignored(), Client(address) as connection:
        reply = unless_it_fails(make_answer, b"")
        connection.send_bytes(key)
        connection.send_bytes(reply)
