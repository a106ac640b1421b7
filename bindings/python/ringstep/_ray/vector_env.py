"""ringstep on several machines. Importing this module imports Ray."""

import os
import weakref
from collections.abc import Sequence
from typing import Unpack, cast

import ray
from gymnasium.vector import AutoresetMode

from ringstep import _core
from ringstep._caller_hooks import CallerHooks
from ringstep._errors import BadValue
from ringstep._factories import EnvFactory, Factories, check_factories
from ringstep._options import PoolKeywords, PoolOptions, autoreset_mode_of, whole_number
from ringstep._pool import Pool, _close_unattended
from ringstep._ray_cluster import Cluster, live_nodes
from ringstep._ray_core import RayCore
from ringstep._ray_view import RayView
from ringstep._vector_env import ObservationMode, ShmVectorEnv, check_observation_mode, check_spaces

__all__ = ["RayVectorEnv"]


def _connect(address: str | None) -> None:
    if ray.is_initialized():
        if address is not None:
            raise BadValue(f"Ray is connected already, so address={address!r} cannot be used")
    elif address := address or os.environ.get("RAY_ADDRESS"):
        ray.init(address)
    else:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        ray.init("local", include_dashboard=False)


def _choose_nodes(wanted: int | None, size: int) -> dict[str, int]:
    nodes = live_nodes()
    if len(nodes) < (wanted or 1):
        raise BadValue(
            f"{wanted or 1} nodes are needed, and the Ray cluster has {len(nodes)} with a CPU. Add "
            "nodes with `ray start`, or name another cluster in address=."
        )
    return dict(list(nodes.items())[: min(wanted or len(nodes), size)])


class _RayPool(Pool):
    """The vector classes reach a pool only through `core` and `view`, so those are stood in for."""

    def __init__(
        self, factories: Factories, size: int, options: PoolOptions, nodes: dict[str, int]
    ) -> None:
        super().__init__(size)
        hooks = CallerHooks(self, factories.known)
        hooks.sent |= factories.sent
        self._core = RayCore(Cluster(factories, options, hooks), size)
        self.core = cast(_core.Pool, self._core)
        weakref.finalize(self, _close_unattended, self.core)
        with self.close_on_error():
            self._core.open(nodes)
            [described] = self.call(["describe"], [0])
        self.observation_space, self.action_space, self.metadata, self.render_mode = described

    def view(self, mode: AutoresetMode) -> _core.View:
        view = RayView(self._core, mode, self.observation_space, self.action_space)
        return cast(_core.View, view)


class RayVectorEnv(ShmVectorEnv):
    """A ShmVectorEnv whose envs are shared evenly among the nodes of a Ray cluster.

    It uses the Ray that this process is connected to, or the one at `address` or RAY_ADDRESS, or
    else starts a local one. `num_nodes` defaults to every node that has a CPU. Of the pool's
    options, `num_workers` is for each node, and `max_restarts` counts lost workers and lost nodes
    together. Objects in infos are always copied.
    """

    def __init__(
        self,
        env_fns: Sequence[EnvFactory],
        num_nodes: int | None = None,
        *,
        address: str | None = None,
        observation_mode: ObservationMode = "same",
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        **pool_options: Unpack[PoolKeywords],
    ) -> None:
        check_observation_mode(observation_mode)
        mode = autoreset_mode_of(autoreset_mode)
        wanted = None if num_nodes is None else whole_number("num_nodes", num_nodes, least=1)
        options = PoolOptions.from_keywords({"opaque_info": "copy", **pool_options})
        if options.opaque_info != "copy":
            raise BadValue('a Remote cannot refer to another machine: opaque_info must be "copy"')
        self.env_fns = check_factories(env_fns)
        size = len(self.env_fns)
        factories = Factories(self.env_fns, False, {"opaque_info": "copy", "for_sb3": False})
        _connect(address)
        pool = _RayPool(factories, size, options, _choose_nodes(wanted, size))
        self._links = pool._core.cluster.links
        with pool.close_on_error():
            check_spaces(pool, observation_mode)
            self._adopt(pool, mode, observation_mode)

    @property
    def node_ids(self) -> list[str]:
        """Ray's id of the node that each env is on."""
        return [link.node_id for link in self._links for _ in range(link.count)]
