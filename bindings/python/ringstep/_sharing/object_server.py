"""Sending a handle, such as a shared tensor, in a pickle that many workers load.

multiprocessing's own pickle of a handle can be loaded once. So ours holds a ticket, for which a
thread in the caller gives a fresh one each time, as long as the caller keeps the object.
"""

import contextlib
import contextvars
import functools
import itertools
import os
import secrets
import threading
import weakref
from collections.abc import Iterator
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ringstep._errors import BadState
from ringstep._sharing import shared_objects
from ringstep._system import sockets

_lent: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_serials = itertools.count()
_in_a_call = contextvars.ContextVar("in_a_call", default=False)


@contextlib.contextmanager
def for_a_call() -> Iterator[None]:
    """What is borrowed meanwhile comes with a call, and not with an env's factory."""
    token = _in_a_call.set(True)
    try:
        yield
    finally:
        _in_a_call.reset(token)


def lend(obj: Any) -> Any:
    """A reducer for a handle."""
    ticket = f"{os.getpid()} {next(_serials)}"
    _lent[ticket] = obj
    return _borrow, (*_lender(os.getpid()), ticket)


@functools.cache
def _lender(pid: int) -> tuple[str, bytes]:
    """Starts this process's thread, and gives its address and key. A fork has to start its own."""
    address, key = sockets.new_address(), secrets.token_bytes(32)
    listener = Listener(address, backlog=128, authkey=key)
    threading.Thread(target=_serve, args=(listener,), name="ringstep-lender", daemon=True).start()
    return address or str(listener.address), key


def _serve(listener: Listener) -> None:
    while True:
        with (
            contextlib.suppress(OSError, EOFError, AuthenticationError),
            listener.accept() as worker,
        ):
            ticket = worker.recv_bytes().decode()
            try:
                reply = bytes(ForkingPickler.dumps(_lent[ticket]))
            except Exception as error:
                why = "the caller has dropped it" if isinstance(error, KeyError) else repr(error)
                reply = bytes(ForkingPickler.dumps(BadState(f"a shared object is gone: {why}")))
            worker.send_bytes(reply)


def _borrow(address: str, key: bytes, ticket: str) -> Any:
    if (obj := _lent.get(ticket)) is None:  # or else this is the caller, or a fork of it
        with Client(address, authkey=key) as caller:
            caller.send_bytes(ticket.encode())
            obj = caller.recv()
    if isinstance(obj, BadState):
        raise obj
    if _in_a_call.get():
        shared_objects.note_call(obj)
    return obj
