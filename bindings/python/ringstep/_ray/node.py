"""The Ray actor: the engine's relay, on one node."""

import os
import sys

import ray

from ringstep import _core
from ringstep._pool.site import MakeProgram


class Node:
    def open(self, make_program: MakeProgram, path: list[str]) -> tuple[str, int]:
        """Returns the node's id, and how many cores a pool may fill here."""
        sys.path += [entry for entry in path if entry not in sys.path and os.path.exists(entry)]
        self._relay = _core.Relay(make_program())
        return ray.get_runtime_context().get_node_id(), _core.core_budget()

    def exchange(self, message: bytes) -> bytes:
        return self._relay.exchange(message)
