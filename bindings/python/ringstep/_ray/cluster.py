"""The caller's links to its Ray actors: placement, messages, and the replacement of a lost one."""

import contextlib
import dataclasses
import logging
import math
import os
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ringstep import _core, _pickling
from ringstep._errors import BadValue, Closed, Error, WorkerDied, WorkerTimeout
from ringstep._factories import Factories
from ringstep._options import PoolOptions
from ringstep._ray_message import Message
from ringstep._ray_node import Node
from ringstep._values import Hooks

_LOOK_INTERVAL = 0.5
# What a node may take beyond its envs' own limits: it may have a worker to start.
GRACE = 90.0

# An actor that asks for no CPU never waits for one.
_Actor = ray.remote(num_cpus=0, enable_task_events=False)(Node)
_log = logging.getLogger("ringstep")


@dataclass(eq=False)
class Link:
    first: int
    count: int
    node_id: str = ""
    actor: Any = None
    pending: deque["Request"] = field(default_factory=deque)  # An actor answers in order.
    heard: float = 0.0
    restarts: int = 0
    pids: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        last = self.first + self.count - 1
        return f"env {last}" if self.count == 1 else f"envs {self.first}-{last}"


@dataclass(eq=False)
class Request:
    """`on_reply` gets it when done. One without is asked again of a lost node's replacement."""

    link: Link
    data: bytes
    on_reply: Callable[["Request"], None] | None = None
    ref: Any = None  # None once it is done
    value: Any = None
    error: BaseException | None = None


def deadline_after(timeout: float | None) -> float:
    if timeout is not None and not timeout >= 0:
        raise BadValue(f"a timeout cannot be {timeout}")
    return math.inf if timeout is None else time.monotonic() + timeout


def own_error(error: BaseException) -> BaseException:
    """Our error, from behind an env's own."""
    return error.__cause__ or error


def live_nodes() -> dict[str, int]:
    """The CPUs of each node that has any, the largest first."""
    found = [(node["Resources"].get("CPU", 0), node) for node in ray.nodes() if node["Alive"]]
    found.sort(key=lambda pair: -pair[0])
    return {node["NodeID"]: math.ceil(cpus) for cpus, node in found if cpus > 0}


class Cluster:
    def __init__(self, factories: Factories, options: PoolOptions, hooks: Hooks) -> None:
        self._factories, self._options, self._hooks = factories, options, hooks
        self._path = [os.path.abspath(entry) for entry in sys.path]
        self.links: list[Link] = []
        self.restarts = 0
        self.fault: BaseException | None = None
        # While this is None, a node that is lost stays lost. It posts what an heir must hear first.
        self.on_replaced: Callable[[Link], None] | None = None

    @property
    def may_restart(self) -> bool:
        return self.restarts < self._options.max_restarts

    def open(self, size: int, nodes: dict[str, int]) -> None:
        for index, (node_id, cpus) in enumerate(nodes.items()):
            first, end = (size * each // len(nodes) for each in (index, index + 1))
            self.links.append(Link(first, end - first, node_id))
            self._start(self.links[-1], cpus, anywhere=False)
        while any(link.pending for link in self.links):
            self.wait_any(math.inf)

    def _start(self, link: Link, cpus: int, anywhere: bool) -> None:
        place = NodeAffinitySchedulingStrategy(link.node_id, soft=anywhere)
        link.actor = _Actor.options(scheduling_strategy=place).remote(link.first, link.count)
        link.restarts = 0
        config = self._factories.config(link.first, link.count)
        shared = config, self._path, dataclasses.asdict(self._options), cpus
        self.post(self.prepare(link, Message("open", shared), self._on_open))

    def _on_open(self, request: Request) -> None:
        if request.error is not None:
            self._break_down(request.error)
        request.link.node_id = request.value

    def prepare(
        self, link: Link, message: Message, on_reply: Callable[[Request], None] | None = None
    ) -> Request:
        """Apart from `post`, so that no node gets its share of what cannot be sent to all."""
        return Request(link, _core.encode(tuple(message), self._hooks), on_reply)

    def post(self, request: Request, instead: Message | None = None) -> Request:
        link = request.link
        data = request.data if instead is None else self.prepare(link, instead).data
        try:
            request.ref, request.error = link.actor.serve.remote(data), None
        except Exception as error:  # Ray has no class for it. A dead actor fails only the reply.
            raise Closed(f"{link}: Ray does not know their actor. Was it shut down?") from error
        if not link.pending:
            link.heard = time.monotonic()
        link.pending.append(request)
        return request

    def wait_all(self, requests: Sequence[Request], deadline: float) -> bool:
        """Whether they were all done in time."""
        while links := {each.link: None for each in requests if each.ref is not None}:
            try:
                # One get for all nodes, since each call into Ray costs more than all else here.
                refs = [link.pending[0].ref for link in links]
                replies = ray.get(refs, timeout=self._patience(deadline))
            except ray.exceptions.RayError:
                if not self._look(links, 0.0) and time.monotonic() >= deadline:
                    return False
                continue
            for link, reply in zip(links, replies, strict=True):
                self._take(link, reply)
        return True

    def wait_any(self, deadline: float) -> bool:
        """Waits a while for a reply, and says whether there was one."""
        links = [link for link in self.links if link.pending]
        return bool(links) and self._look(links, self._patience(deadline))

    @staticmethod
    def _patience(deadline: float) -> float:
        return min(max(deadline - time.monotonic(), 0.0), _LOOK_INTERVAL)

    def _look(self, links: Iterable[Link], timeout: float) -> bool:
        heads = {link.pending[0].ref: link for link in links}
        ready, waiting = ray.wait(list(heads), timeout=timeout)
        for ref in ready:
            try:
                reply = ray.get(ref)
            except ray.exceptions.RayError as error:
                self._lose(heads[ref], f"was lost\n{error}")
            else:
                self._take(heads[ref], reply)
        if not ready and (each_env := self._options.worker_timeout) is not None:
            # A node enforces the limit on its envs. This is for one that has itself stopped.
            for link in map(heads.__getitem__, waiting):
                limit = 2 * each_env * link.count + GRACE
                if time.monotonic() - link.heard > limit:
                    self._lose(link, f"has been silent for {limit:g} s")
        return bool(ready)

    def _take(self, link: Link, reply: bytes) -> None:
        request = link.pending.popleft()
        request.ref, link.heard = None, time.monotonic()
        try:
            request.value, failure, warnings, news = _core.decode(reply, self._hooks)
        except Exception as error:
            request.error, failure, warnings, news = error, None, [], None
        for text in warnings:
            _log.warning("%s", text)
        if news is not None:
            self.restarts += news[0] - link.restarts
            link.restarts, link.pids = news
            # Each node may use the whole allowance, so only here is it known to be overdrawn.
            if self.restarts > self._options.max_restarts:
                self.restarts = self._options.max_restarts
                self._give_up(warnings[-1].partition(": ")[2])
        if failure is not None:
            request.error = _rebuilt(*failure)
            if isinstance(own_error(request.error), WorkerDied) and news is None:
                self._break_down(request.error)
        if request.on_reply is not None:
            request.on_reply(request)

    def _lose(self, link: Link, what: str) -> None:
        text = f"{link}: the actor on Ray node {link.node_id[:8]} {what}"
        self.kill(link)
        lost, link.pending = link.pending, deque()
        for request in lost:
            request.ref = None
        if self.on_replaced is None or not self.may_restart:
            self._give_up(text)
        nodes = live_nodes()
        if not nodes:
            self._break_down(WorkerDied(f"{text}\nNo node with a CPU is left to take its place."))
        self.restarts += 1
        _log.warning("restart %d of %d: %s", self.restarts, self._options.max_restarts, text)
        # Ray may still list a node that has just died, so it is left free to choose another.
        load = Counter(other.node_id for other in self.links if other is not link)
        link.node_id = min(nodes, key=lambda node: (load[node], node == link.node_id))
        self._start(link, nodes[link.node_id], anywhere=True)
        self.on_replaced(link)
        for request in lost:
            if request.on_reply is None:
                self.post(request)

    def _give_up(self, text: str) -> NoReturn:
        if self.restarts > 0:
            text += f"\nAll {self.restarts} restarts of max_restarts are used up."
        self._break_down(WorkerDied(text))

    def _break_down(self, error: BaseException) -> NoReturn:
        self.fault = error
        raise error

    @staticmethod
    def kill(link: Link) -> None:
        # Without Ray the actor is gone already, and any call would start a new Ray.
        if link.actor is not None and ray.is_initialized():
            with contextlib.suppress(Exception):
                ray.kill(link.actor)
        link.actor, link.pids = None, []

    def finish(self, requests: Sequence[Request], timeout: float | None, again: Message) -> None:
        """Waits for all. After a WorkerTimeout, a node's or ours, `again` resumes the wait."""
        deadline = deadline_after(timeout)
        for request in requests:
            if request.error is not None and isinstance(own_error(request.error), WorkerTimeout):
                self.post(request, again)
        if not self.wait_all(requests, deadline):
            late = next(each.link for each in requests if each.ref is not None)
            raise WorkerTimeout(f"{late}: no result after {timeout:g} s; it is still pending")
        for request in requests:
            if request.error is not None and isinstance(own_error(request.error), WorkerTimeout):
                raise request.error


def _rebuilt(own: bytes, original: bytes) -> BaseException:
    cause: Error = _pickling.loads(own)
    with contextlib.suppress(Exception):
        error: BaseException = _pickling.loads(original)
        error.__cause__ = cause
        return error
    return cause
