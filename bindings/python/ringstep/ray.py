"""ringstep on several machines. Importing this module imports Ray."""

# The names outside __all__ are no part of the API. Release e71aa3f left them importable from here,
# so they stay.
# ruff: noqa: F401

from ringstep._api.ray_env import RayVectorEnv
from ringstep._api.vector_env import (
    ObservationMode,
    ShmVectorEnv,
    check_observation_mode,
    check_spaces,
)
from ringstep._errors import BadValue
from ringstep._pool.caller_hooks import CallerHooks
from ringstep._pool.factories import EnvFactory, Factories, check_factories
from ringstep._pool.launchers.ray_cluster import Cluster, live_nodes
from ringstep._pool.options import PoolKeywords, PoolOptions, autoreset_mode_of, whole_number
from ringstep._pool.pool import Pool

__all__ = ["RayVectorEnv"]

RayVectorEnv.__module__ = __name__
