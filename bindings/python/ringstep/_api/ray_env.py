"""The vector env on a Ray cluster."""

from typing import Any, Unpack, cast

from gymnasium.vector import AutoresetMode, VectorEnv

from ringstep._api.vector_env import ShmVectorEnv
from ringstep._errors import BadState, BadValue, EnvError, Error
from ringstep._pool.launchers.ray_cluster import RayLauncher
from ringstep._pool.opening import Envs, ObservationMode, check_observation_mode, pool_of
from ringstep._pool.options import PoolKeywords, autoreset_mode_of, whole_number
from ringstep._pool.sources.native import NativeSource


# skrl looks for Gymnasium among the direct bases.
class RayVectorEnv(ShmVectorEnv, VectorEnv[Any, Any, Any]):
    """A ShmVectorEnv whose envs are shared evenly among the nodes of a Ray cluster.

    It uses the Ray that this process is connected to, or the one at `address` or RAY_ADDRESS, or
    else starts a local one. `num_nodes` defaults to every node that has a CPU. Of the pool's
    options, `num_workers` is for each node, and `max_restarts` counts lost workers and lost nodes
    together. Objects in infos are always copied.
    """

    def __init__(
        self,
        env_fns: Envs,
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
        if pool_options.setdefault("opaque_info", "copy") != "copy":
            raise BadValue('a Remote cannot refer to another machine: opaque_info must be "copy"')
        try:
            pool = pool_of(env_fns, pool_options, observation_mode, RayLauncher(wanted, address))
        except Exception as error:
            cause: Any = error if isinstance(error, Error) else error.__cause__
            is_start = isinstance(cause, EnvError) and cause.operation == "start-up"
            if isinstance(env_fns, NativeSource) or not (is_start and cause.traceback):
                raise
            raise BadState(
                f"env {cause.env_index}: its node failed to load it. Does it have every module "
                f"that the caller has?\n\n{cause.traceback}"
            ) from error
        super().__init__(pool, observation_mode=observation_mode, autoreset_mode=mode)

    @property
    def node_ids(self) -> list[str]:
        """Ray's id of the node that each env is on."""
        cluster = cast(RayLauncher, self._session.pool.launcher)
        shares = zip(cluster.actors, cluster.shares, strict=True)
        return [actor.node_id for actor, count in shares for _ in range(count)]


RayVectorEnv.__module__ = "ringstep.ray"  # also when make_vec has imported only this module
