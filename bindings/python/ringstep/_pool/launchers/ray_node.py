"""The Ray actor: the engine's relay, on one node."""

import os
import sys

import ray

from ringstep import _core
from ringstep._pool.launchers.launcher import MakeProgram


class Node:
    """A request may come again, or late, if the caller could not tell whether it had arrived."""

    def __init__(self) -> None:
        self._relay: _core.Relay | None = None
        self._serial = 0
        self._outcome: bytes | BaseException = b""

    def open(self, make_program: MakeProgram, path: list[str]) -> tuple[str, int]:
        """Returns the node's id, and how many cores a pool may fill here."""
        if self._relay is None:
            sys.path += [entry for entry in path if entry not in sys.path and os.path.exists(entry)]
            self._relay = _core.Relay(make_program())
        return ray.get_runtime_context().get_node_id(), _core.core_budget()

    def exchange(self, serial: int, message: bytes) -> bytes:
        """Messages count from 1. The relay gets each once, and a repeat has the same outcome."""
        assert self._relay is not None
        if serial > self._serial:
            self._serial, self._outcome = serial, b""
            try:
                self._outcome = self._relay.exchange(message)
            except BaseException as error:
                self._outcome = error
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        return self._outcome
