"""The vector env on a Ray cluster."""

from collections.abc import Sequence
from typing import Any, Unpack, cast

from gymnasium.vector import AutoresetMode, VectorEnv

from ringstep._api.vector_env import (
    ObservationMode,
    ShmVectorEnv,
    check_observation_mode,
    check_spaces,
)
from ringstep._errors import BadState, BadValue, EnvError, Error
from ringstep._pool.factories import EnvFactory, check_factories
from ringstep._pool.launchers.ray_cluster import Cluster
from ringstep._pool.options import PoolKeywords, PoolOptions, autoreset_mode_of, whole_number
from ringstep._pool.sources.python_envs import PythonPool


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
        self.env_fns = check_factories(env_fns)
        keywords = {"num_nodes": num_nodes, "address": address, **pool_options}
        options, cluster = self._options_and_site(len(self.env_fns), keywords)
        try:
            pool = PythonPool(self.env_fns, options, for_sb3=False, site=cluster)
        except Exception as error:
            cause = error if isinstance(error, Error) else error.__cause__
            if (
                not isinstance(cause, EnvError)
                or cause.operation != "start-up"
                or not cause.traceback
            ):
                raise
            raise BadState(
                f"env {cause.env_index}: its node failed to load it. Does it have every module "
                f"that the caller has?\n\n{cause.traceback}"
            ) from error
        with pool.close_on_error():
            check_spaces(pool, observation_mode)
            self._adopt(pool, mode, observation_mode)

    @staticmethod
    def _options_and_site(num_envs: int, keywords: Any) -> tuple[PoolOptions, Cluster]:
        num_nodes, address = keywords.pop("num_nodes", None), keywords.pop("address", None)
        wanted = None if num_nodes is None else whole_number("num_nodes", num_nodes, least=1)
        options = PoolOptions.from_keywords({"opaque_info": "copy"} | keywords)
        if options.opaque_info != "copy":
            raise BadValue('a Remote cannot refer to another machine: opaque_info must be "copy"')
        return options, Cluster(num_envs, wanted, address, options)

    @property
    def node_ids(self) -> list[str]:
        """Ray's id of the node that each env is on."""
        cluster = cast(Cluster, self._pool.site)
        shares = zip(cluster.actors, cluster.shares, strict=True)
        return [actor.node_id for actor, count in shares for _ in range(count)]
