"""A thread in the caller from which workers fetch objects, or call their methods, over a socket.

The engine carries nothing to a worker that is busy, so this is how one gets what it finds that it
needs in the middle of a command. It is also how a shared tensor or a Connection reaches many
workers: multiprocessing's pickle of one can be loaded only once, so each worker fetches its own.

Most pools need none of that, so the thread starts only when it is needed.
"""

import contextlib
import itertools
import os
import secrets
import threading
import time
import weakref
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

from ringstep._errors import BadState
from ringstep._sharing import messages, shared_objects
from ringstep._system import sockets

_objects: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_serials = itertools.count()


class _Server:
    def __init__(self) -> None:
        self.address, self.authkey = sockets.new_address(), secrets.token_bytes(32)
        self._lock = threading.RLock()
        self._listener: Listener | None = None
        self._is_running = False

    def start(self) -> None:
        """After an interruption at any line, another call finishes the job."""
        with self._lock:
            listener = self._listener or Listener(self.address, backlog=128, authkey=self.authkey)
            self._listener = listener
            if not self._is_running:
                name = "ringstep-object-server"
                threading.Thread(target=_serve, args=(listener,), name=name, daemon=True).start()
                self._is_running = True


_servers: dict[int, _Server] = {}  # by process id, since a fork needs its own


def _server() -> _Server:
    return _servers.get(pid := os.getpid()) or _servers.setdefault(pid, _Server())


def start() -> None:
    _server().start()


def _serve(listener: Listener) -> None:
    while True:
        with (
            contextlib.suppress(OSError, EOFError, AuthenticationError),
            listener.accept() as worker,
        ):
            key, method, arguments = worker.recv()
            try:
                if (obj := _objects.get(key)) is None:
                    raise LookupError("the caller has dropped it")
                reply = ForkingPickler.dumps(getattr(obj, method)(*arguments) if method else obj)
            except Exception as error:
                reply = ForkingPickler.dumps(BadState(f"a shared object is gone: {error!r}"))
            worker.send_bytes(reply)


class Reference(NamedTuple):
    """To an object in the caller. It is valid for as long as the caller keeps that object."""

    address: str
    authkey: bytes
    key: str

    def call(self, method: str, *arguments: Any) -> Any:
        """In a worker: the result of the object's method. With no name, the object itself."""
        with self._connect() as caller:
            caller.send((self.key, method, arguments))
            reply = caller.recv()
        if isinstance(reply, BadState):
            raise reply
        return reply

    def _connect(self) -> Any:
        while True:
            try:
                return Client(self.address, authkey=self.authkey)
            except (ConnectionRefusedError, FileNotFoundError):
                # One request is not enough: Ctrl-C in the caller may drop it, and in a full
                # channel only further messages move it on.
                if not messages.post(start, may_wait=False):
                    raise
            time.sleep(0.002)


def share(obj: Any) -> Reference:
    """Until `start`, a worker can use it only during a command for which the caller waits."""
    key = f"{os.getpid()} {next(_serials)}"
    _objects[key] = obj
    return Reference(_server().address, _server().authkey, key)


def reduce(obj: Any, in_a_call: bool = False) -> Any:
    """A reducer for an object that must stay shared: see `shared_objects.is_handle`.

    `in_a_call`: it is an argument of a call, and no part of a factory or of the script.
    """
    start()
    return _fetch, (share(obj), in_a_call)


def _fetch(reference: Reference, in_a_call: bool) -> Any:
    if (obj := _objects.get(reference.key)) is None:  # The caller and its forks have the object.
        obj = reference.call("")
    if in_a_call:
        shared_objects.note_call(obj)
    return obj
