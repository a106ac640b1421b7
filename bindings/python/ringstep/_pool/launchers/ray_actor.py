"""The caller's end of one Ray actor: it carries a stream's bytes, and notices the actor's loss."""

import contextlib
import threading
import time
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ringstep import _core
from ringstep._errors import Closed, Error, WorkerDied
from ringstep._pool.launchers.launcher import MakeProgram
from ringstep._pool.launchers.ray_node import Node

_BRIEFLY, _CHECK_INTERVAL = 0.05, 0.5
GRACE = 90.0
"""What a node may take beyond its envs' own time limits, and how long a setback may last."""

# After these the actor may be healthy, and may or may not have run the request.
_SETBACKS = (
    ray.exceptions.ActorUnavailableError,
    ray.exceptions.ObjectStoreFullError,
    ray.exceptions.OutOfDiskError,
    ray.exceptions.ObjectLostError,
)

# An actor that asks for no CPU never waits for one.
_RemoteNode = ray.remote(num_cpus=0, enable_task_events=False)(Node)


def _connection() -> tuple[str, str] | None:
    """Which Ray this process is connected to. Without one, most calls of Ray would start one."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return context.get_job_id(), context.get_node_id()


class _Setback(Exception):
    """A request is worth sending again."""


def _raise_if_setback(error: Exception) -> None:
    for each in (error, getattr(error, "cause", None)):  # The latter if it arose in the actor.
        if isinstance(each, _SETBACKS):
            raise _Setback(f"{type(each).__name__}: {each}")


class Actor:
    """`anywhere`: Ray may choose another node. `path`: the caller's sys.path.

    `patience` is the longest silence, in seconds. Time is counted in checks, not read from a clock,
    so that none passes while this process is suspended.
    """

    def __init__(
        self,
        node_id: str,
        anywhere: bool,
        make_program: MakeProgram,
        path: list[str],
        patience: float,
    ) -> None:
        self.node_id, self.patience = node_id, patience
        self.stream: _core.Stream | None = None
        self._ray, self._killed = _connection(), False
        place = NodeAffinitySchedulingStrategy(node_id, soft=anywhere)
        self._handle = _RemoteNode.options(scheduling_strategy=place).remote()
        self._thread = threading.Thread(target=self._carry, name="ringstep-ray", daemon=True)
        self._opening = make_program, path
        self._cores: int | None = None
        self._waited = 0.0  # for the current request, or since its first setback
        self._sent: Any = None  # the reply to come, if the next request is already on its way
        with contextlib.suppress(_Setback):  # So all nodes open side by side.
            self._sent = self._call(self._handle.open, *self._opening)

    def wait_until_open(self) -> int:
        """Returns how many cores a pool may fill on its node."""
        if self._cores is None:
            self.node_id, self._cores = self._request(self._handle.open, *self._opening)
        return self._cores

    def start_carrying(self, stream: _core.Stream) -> None:
        self.stream = stream
        self._thread.start()

    def _carry(self) -> None:
        assert self.stream is not None
        try:
            self.wait_until_open()
            for serial, message in enumerate(iter(self.stream.next_message, None), 1):
                self.stream.deliver(self._request(self._handle.exchange, serial, message))
        except BaseException as error:  # Whatever it is, the pool must not wait for this thread.
            closed = isinstance(error, Closed)
            code = _core.ErrorCode.CLOSED if closed else _core.ErrorCode.WORKER_DIED
            self.stream.fail(code, str(error))
            self._kill()

    def _request(self, method: Any, *arguments: Any) -> Any:
        """The actor's reply. It runs a request once, however often that is sent."""
        self._waited, first = 0.0, True
        while True:
            reply, self._sent = self._sent, None
            try:
                try:
                    reply = self._call(method, *arguments) if reply is None else reply
                finally:
                    if first and self.stream is not None:
                        self.stream.mark_sent()
                return self._wait(reply)
            except _Setback as setback:
                if first:
                    first, self._waited = False, 0.0
                overdue = self._waited >= GRACE
                self._check(f"has been out of reach for {GRACE:g} s\n{setback}" * overdue)
            time.sleep(_CHECK_INTERVAL)
            self._waited += _CHECK_INTERVAL

    def _call(self, method: Any, *arguments: Any) -> Any:
        if not ray.is_initialized():
            raise Closed("the pool's Ray was shut down")
        try:
            return method.remote(*arguments)
        except Exception as error:  # Ray has no class for it. A dead actor fails only the reply.
            _raise_if_setback(error)
            raise Closed("Ray does not know their actor. Was it shut down?") from error

    def _wait(self, reply: Any) -> Any:
        # ray.get is quicker than a future, but Ray must not be shut down while a thread is in it.
        # So it is used only briefly, and while the caller is waiting too.
        if self.stream is not None and self.stream.caller_awaits_batch:
            with contextlib.suppress(ray.exceptions.RayError):
                return ray.get(reply, timeout=_BRIEFLY)
        future = reply.future()
        while True:
            try:
                return future.result(_CHECK_INTERVAL)
            except ray.exceptions.RayError as error:
                if isinstance(cause := getattr(error, "cause", None), Error):
                    raise cause from None
                _raise_if_setback(error)
                self._check(f"was lost\n{error}")
            except TimeoutError:
                self._waited += _CHECK_INTERVAL
                overdue = self._waited > self.patience
                self._check(f"has been silent for {self.patience:g} s" * overdue)

    def _check(self, what: str) -> None:
        """Raises if Ray has gone, or if something is said to have become of the actor."""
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
