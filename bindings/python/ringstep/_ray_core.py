"""Stands in for `_core.Pool`, over a pool on each of several Ray nodes."""

import bisect
import contextlib
import copy
import functools
import logging
import math
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import ray

from ringstep._errors import BadState, Closed, EnvError, Error, NotPending
from ringstep._ray_cluster import GRACE, Cluster, Link, Request, deadline_after, own_error
from ringstep._ray_message import Message
from ringstep._ray_rows import Rows

_CLOSE_PATIENCE = 5.0  # for each env, as in the engine
_log = logging.getLogger("ringstep")


class RayCore:
    """As a context, it is one call's turn at the pool."""

    def __init__(self, cluster: Cluster, size: int) -> None:
        self.cluster, self.size, self.rows = cluster, size, Rows(size)
        self.closed = False
        self.steps = self.num_workers = 0
        self._pid, self._turn = os.getpid(), threading.Lock()
        self._call: list[tuple[Request, list[int]]] | None = None
        self._journal: dict[tuple[int, str], Message] = {}  # what an heir to a node must be told
        self._node_stats: dict[Link, dict[str, Any]] = {}
        self._waits: deque[float] = deque(maxlen=10_000)
        self._wait_time, self._opened, self._closed_at = 0.0, time.monotonic(), math.inf

    def open(self, nodes: dict[str, int]) -> None:
        self.cluster.open(self.size, nodes)
        self.cluster.on_replaced = functools.partial(_brief, self.cluster, self.rows, self._journal)
        self.reward_shape = tuple(self.ask(Message("reward_shape"))[0].value)
        self._opened, self.num_workers = time.monotonic(), len(self.worker_pids())

    def __enter__(self) -> None:
        if os.getpid() != self._pid:
            raise Closed(
                "the pool belongs to the process that forked this one; make a new pool here"
            )
        if self.closed or not ray.is_initialized():
            raise Closed("the pool is closed" if self.closed else "the pool's Ray was shut down")
        if self.cluster.fault is not None:
            raise self.cluster.fault
        self._take_turn()

    def __exit__(self, *exception: object) -> None:
        self._turn.release()

    def _take_turn(self) -> None:
        if not self._turn.acquire(blocking=False):
            raise BadState("the pool is in another call, and one thread drives it at a time")

    def split(self, message: Message) -> list[tuple[Link, list[int]]]:
        """The positions of each node's envs in a message that lists them."""
        links = self.cluster.links
        firsts = [link.first for link in links]
        shares: defaultdict[int, list[int]] = defaultdict(list)
        for position, env in enumerate(message.envs or ()):
            shares[bisect.bisect(firsts, env) - 1].append(position)
        return [(links[index], shares[index]) for index in sorted(shares)]

    def scatter(self, message: Message) -> list[Request]:
        """Posts to each node its share."""
        shares: Sequence[tuple[Link, slice | list[int]]] = (
            [(link, slice(link.first, link.first + link.count)) for link in self.cluster.links]
            if message.envs is None
            else self.split(message)
        )
        requests = [self.cluster.prepare(link, message.part(share)) for link, share in shares]
        return [self.cluster.post(request) for request in requests]

    def ask(self, message: Message) -> list[Request]:
        requests = self.scatter(message)
        self.cluster.wait_all(requests, math.inf)
        for request in requests:
            if request.error is not None:
                raise request.error
        return requests

    def listed(self, env_ids: Sequence[int] | None) -> list[int]:
        return list(range(self.size) if env_ids is None else env_ids)

    def remember(self, message: Message, key: str) -> None:
        if not self.cluster.may_restart:
            return
        message = copy.deepcopy(message)  # The caller may change its objects afterwards.
        for position, env in enumerate(message.envs or ()):
            self._journal.pop((env, key), None)  # The order of settings can matter.
            self._journal[env, key] = message.part([position])

    def note_wait(self, since: float) -> None:
        self._waits.append(time.monotonic() - since)
        self._wait_time += self._waits[-1]

    @property
    def call_started(self) -> bool:
        return self._call is not None

    def call(self, env_ids: Sequence[int] | None, request: list[Any]) -> list[Any]:
        with self:
            self._start_call(env_ids, request)
            return self._wait_call(None)

    def start_call(self, env_ids: Sequence[int] | None, request: list[Any]) -> None:
        with self:
            self._start_call(env_ids, request)

    def wait_call(self, timeout: float | None) -> list[Any]:
        with self:
            return self._wait_call(timeout)

    def _start_call(self, env_ids: Sequence[int] | None, request: list[Any]) -> None:
        message = Message("call", (request,), self.listed(env_ids))
        shares = [share for _, share in self.split(message)]
        self._call = list(zip(self.scatter(message), shares, strict=True))

    def _wait_call(self, timeout: float | None) -> list[Any]:
        if self._call is None:
            raise NotPending("there is no call to wait for", "call")
        self.cluster.finish([each for each, _ in self._call], timeout, Message("wait_call"))
        call, self._call = self._call, None
        replies: dict[int, Any] = {}
        for request, share in call:
            if request.error is not None:
                raise request.error
            replies.update(zip(share, request.value, strict=True))
        return [replies[position] for position in range(len(replies))]

    def set(
        self, env_ids: Sequence[int] | None, request: list[Any], values: Sequence[Any], key: str
    ) -> None:
        with self:
            self._call = None
            message = Message("set", (request, key), self.listed(env_ids), [list(values)])
            self.ask(message)
            self.remember(message, f".{key}")

    def drain(self) -> None:
        with self:
            if self.rows.busy():
                self.rows.abandon_sent()
                self.ask(Message("drain"))
                self.rows.clear()

    def worker_pids(self) -> list[int]:
        return [pid for link in self.cluster.links for pid in link.pids]

    def stats(self) -> dict[str, Any]:
        # A pool that is closed or broken still has its last figures.
        if not self.closed and self.cluster.fault is None:
            with self:
                self._node_stats = {each.link: each.value for each in self.ask(Message("stats"))}
        nodes = self._node_stats
        waits = np.quantile(self._waits or [0.0], [0.5, 0.99, 0.999]).tolist()
        slowest = [
            (node["slowest_env_time"], link.first + node["slowest_env"])
            for link, node in nodes.items()
            if node["slowest_env"] is not None
        ]
        summed = "leased_batches", "copied_batches", "env_time"
        return {
            "steps": self.steps,
            "restarts": self.cluster.restarts,
            "elapsed": min(time.monotonic(), self._closed_at) - self._opened,
            "wait_time": self._wait_time,
            "worker_load": [load for node in nodes.values() for load in node["worker_load"]],
            **{name: sum(node[name] for node in nodes.values()) for name in summed},
            **dict(zip(("latency_p50", "latency_p99", "latency_p999"), waits, strict=True)),
            **dict(
                zip(("slowest_env_time", "slowest_env"), max(slowest or [(0.0, None)]), strict=True)
            ),
        }

    def close(self, timeout: float | None) -> None:
        deadline_after(timeout)
        if self.closed or os.getpid() != self._pid:
            return
        self._take_turn()
        self.closed, self._closed_at, self.cluster.on_replaced = True, time.monotonic(), None
        requests: list[Request] = []
        try:
            if timeout != 0 and ray.is_initialized():
                with contextlib.suppress(Closed):
                    requests = self._close_nodes(timeout)
        finally:
            for link in self.cluster.links:
                self.cluster.kill(link)
            self._turn.release()
        self._node_stats |= {each.link: each.value for each in requests if each.value}
        for request in requests:
            if request.error is not None and isinstance(own_error(request.error), EnvError):
                raise request.error

    def _close_nodes(self, timeout: float | None) -> list[Request]:
        """A node that is still busy with earlier work has the patience of one env to finish it."""
        cluster = self.cluster
        links = [link for link in cluster.links if link.actor is not None]
        earlier = [link.pending[-1] for link in links if link.pending]
        requests = [
            cluster.post(cluster.prepare(link, Message("close", (timeout,)))) for link in links
        ]
        deadline = deadline_after(timeout or _CLOSE_PATIENCE * self.size + GRACE)
        self._wait_despite_faults(earlier, deadline_after(timeout or _CLOSE_PATIENCE))
        stuck = {each.link for each in earlier if each.ref is not None}
        self._wait_despite_faults([each for each in requests if each.link not in stuck], deadline)
        for request in requests:
            if request.ref is not None:
                _log.warning(
                    "while closing, %s did not finish in time; killing the actor", request.link
                )
        return requests

    def _wait_despite_faults(self, requests: list[Request], deadline: float) -> None:
        while True:
            with contextlib.suppress(Error):  # Each one ends a request, so this loop ends too.
                self.cluster.wait_all(requests, deadline)
                return


def _brief(
    cluster: Cluster, rows: Rows, journal: dict[tuple[int, str], Message], link: Link
) -> None:
    """Tells the heir to a node its envs' settings, who drives them, and what they owe."""
    envs = range(link.first, link.first + link.count)
    for (env, _), setting in journal.items():
        if env in envs:
            cluster.post(cluster.prepare(link, setting, _warn_of_failure))
    for view in {rows.drivers[env] for env in envs} - {None}:
        driven = [env for env in envs if rows.drivers[env] == view]
        cluster.post(cluster.prepare(link, Message("inherit", (view,), driven), _warn_of_failure))
    for env in envs:
        if env in rows.flying:
            message, position = rows.flying[env]
            on_sent = functools.partial(rows.on_sent, [env])
            cluster.post(cluster.prepare(link, message.part([position]), on_sent))


def _warn_of_failure(request: Request) -> None:
    if request.error is not None:
        _log.warning("a setting could not be applied again after a restart: %s", request.error)
