"""Placing a pool's actors on the nodes of a Ray cluster."""

import atexit
import contextlib
import itertools
import math
import os
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from typing import Any

import ray

from ringstep import _core
from ringstep._codec.module_paths import working_directory
from ringstep._errors import BadValue, OutOfResources
from ringstep._pool.launchers.launcher import LOCAL, Launcher, MakeProgram
from ringstep._pool.launchers.ray_actor import GRACE, Actor
from ringstep._pool.options import PoolOptions


def live_nodes() -> dict[str, int]:
    """The CPUs of each node that has any, the largest first."""
    found = [(node["Resources"].get("CPU", 0), node) for node in ray.nodes() if node["Alive"]]
    found.sort(key=lambda pair: -pair[0])
    return {node["NodeID"]: math.ceil(cpus) for cpus, node in found if cpus > 0}


def _connect_to_ray(address: str | None) -> None:
    if ray.is_initialized():
        if address is not None:
            raise BadValue(f"Ray is connected already, so address={address!r} cannot be used")
    elif address := address or os.environ.get("RAY_ADDRESS"):
        ray.init(address)
    else:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        ray.init("local", include_dashboard=False)


def _close_collected(core: _core.Pool) -> None:
    if threading.current_thread() is threading.main_thread():
        LOCAL.close(core)
    else:
        # The collector may be running on one of the threads that closing has to wait for.
        threading.Thread(target=LOCAL.close, args=(core,)).start()


class RayLauncher(Launcher):
    """One actor on each of `num_nodes` nodes, with an equal share of the envs."""

    is_local = False

    def __init__(self, num_nodes: int | None, address: str | None) -> None:
        self._wanted, self._address = num_nodes, address
        self.shares: list[int] = []  # of envs
        self.actors: list[Actor] = []

    @contextlib.contextmanager
    def prepare(
        self, make_program: MakeProgram, num_envs: int, options: PoolOptions
    ) -> Iterator[Any]:
        self._make_program, self._timeout = make_program, options.worker_timeout
        home = working_directory()  # It may be gone by a restart, or already.
        self._path = [os.path.abspath(each) for each in sys.path if home or os.path.isabs(each)]
        _connect_to_ray(self._address)
        nodes = live_nodes()
        if len(nodes) < (self._wanted or 1):
            raise BadValue(
                f"{self._wanted or 1} nodes are needed, and the Ray cluster has {len(nodes)} with "
                "a CPU. Add nodes with `ray start`, or name another cluster in address=."
            )
        count = min(self._wanted or len(nodes), num_envs)
        ends = [num_envs * index // count for index in range(count + 1)]
        self.shares = [end - first for first, end in itertools.pairwise(ends)]
        try:
            for index, node_id in zip(range(count), nodes, strict=False):
                self.actors.append(self._start(index, node_id, anywhere=False))
            cores = [min(actor.wait_until_open(), nodes[actor.node_id]) for actor in self.actors]
            workers = list(map(_core.default_workers, self.shares, cores))
            if options.num_workers is not None:
                workers = [options.num_workers] * count
            hosts = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes()}
            machines = [hosts[actor.node_id] for actor in self.actors]
            layout = list(zip(self.shares, workers, machines, strict=True))
            yield _core.Cluster(layout, self._connect, self._stop)
        except BaseException:
            for actor in self.actors:
                actor.stop()
            raise

    def _start(self, index: int, node_id: str, anywhere: bool) -> Actor:
        # The engine enforces worker_timeout on the envs. This is for an actor that is frozen.
        patience = 2 * (self._timeout or math.inf) * self.shares[index] + GRACE
        return Actor(node_id, anywhere, self._make_program, self._path, patience)

    def _connect(self, index: int, stream: _core.Stream) -> None:
        if (lost := self.actors[index]).stream is not None:
            if not (nodes := live_nodes() if ray.is_initialized() else {}):
                raise OutOfResources("No node with a CPU is left to take its place.")
            load = Counter(actor.node_id for actor in self.actors if actor is not lost)
            node_id = min(nodes, key=lambda node: (load[node], node == lost.node_id))
            # Ray may still list a node that has just died, so it is left free to choose another.
            self.actors[index] = self._start(index, node_id, anywhere=True)
        self.actors[index].start_carrying(stream)

    def _stop(self, index: int) -> None:
        self.actors[index].stop()

    def close_with(self, owner: object, core: _core.Pool) -> None:
        # Registered after Ray's own handler, this runs at exit while Ray is still there.
        atexit.register(weakref.finalize(owner, _close_collected, core))
