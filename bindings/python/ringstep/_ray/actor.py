"""The caller's end of one Ray actor: it carries a stream's bytes, and notices the actor's loss."""

import contextlib
import os
import sys
import threading
import time
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ringstep import _core
from ringstep._errors import Closed, Error, WorkerDied
from ringstep._pool.site import MakeProgram
from ringstep._ray.node import Node

_BRIEFLY, _CHECK_INTERVAL = 0.05, 0.5

# An actor that asks for no CPU never waits for one.
_RemoteNode = ray.remote(num_cpus=0, enable_task_events=False)(Node)


def _connection() -> tuple[str, str] | None:
    """Which Ray this process is connected to. Without one, most calls of Ray would start one."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return context.get_job_id(), context.get_node_id()


class Actor:
    """`anywhere`: Ray may choose another node. `patience`: the longest silence, in seconds."""

    def __init__(
        self, node_id: str, anywhere: bool, make_program: MakeProgram, patience: float
    ) -> None:
        self.node_id, self.patience = node_id, patience
        self.stream: _core.Stream | None = None
        self._ray, self._killed = _connection(), False
        place = NodeAffinitySchedulingStrategy(node_id, soft=anywhere)
        self._handle = _RemoteNode.options(scheduling_strategy=place).remote()
        self._thread = threading.Thread(target=self._carry, name="ringstep-ray", daemon=True)
        path = [os.path.abspath(entry) for entry in sys.path]
        self._opening = self._call(self._handle.open, make_program, path)

    def wait_until_open(self) -> int:
        """Returns how many cores a pool may fill on its node."""
        self.node_id, cores = self._wait(self._opening)
        return int(cores)

    def start_carrying(self, stream: _core.Stream) -> None:
        self.stream = stream
        self._thread.start()

    def _carry(self) -> None:
        assert self.stream is not None
        try:
            self.wait_until_open()
            while (message := self.stream.next_message()) is not None:
                reply = self._call(self._handle.exchange, message)
                self.stream.mark_sent()
                self.stream.deliver(self._wait(reply))
        except BaseException as error:  # Whatever it is, the pool must not wait for this thread.
            closed = isinstance(error, Closed)
            code = _core.ErrorCode.CLOSED if closed else _core.ErrorCode.WORKER_DIED
            self.stream.fail(code, str(error))
            self._kill()

    def _call(self, method: Any, *arguments: Any) -> Any:
        if not ray.is_initialized():
            raise Closed("the pool's Ray was shut down")
        try:
            return method.remote(*arguments)
        except Exception as error:  # Ray has no class for it. A dead actor fails only the reply.
            raise Closed("Ray does not know their actor. Was it shut down?") from error

    def _wait(self, reply: Any) -> Any:
        # ray.get is quicker than a future, but Ray must not be shut down while a thread is in it.
        # So it is used only briefly, and while the caller is waiting too.
        if self.stream is not None and self.stream.caller_awaits_batch:
            with contextlib.suppress(ray.exceptions.RayError):
                return ray.get(reply, timeout=_BRIEFLY)
        future = reply.future()
        asked = time.monotonic()
        while True:
            try:
                return future.result(_CHECK_INTERVAL)
            except ray.exceptions.RayError as error:
                if isinstance(cause := getattr(error, "cause", None), Error):
                    raise cause from None
                what = f"was lost\n{error}"
            except TimeoutError:
                overdue = time.monotonic() - asked > self.patience
                what = f"has been silent for {self.patience:g} s" if overdue else ""
            # Shutting Ray down kills the actor too, so look for that first.
            if self._killed or _connection() != self._ray:
                raise Closed("the pool's Ray was shut down")
            if what:
                raise WorkerDied(f"the actor on Ray node {self.node_id[:8]} {what}")

    def _kill(self) -> None:
        if not self._killed and _connection() == self._ray:
            self._killed = True
            with contextlib.suppress(Exception):
                ray.kill(self._handle)

    def stop(self) -> None:
        """After this, its thread is no longer in Ray, so Ray may be shut down."""
        self._kill()
        if self._thread.is_alive():
            self._thread.join(4 * _CHECK_INTERVAL)
