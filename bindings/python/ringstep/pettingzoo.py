"""ringstep for PettingZoo's parallel envs. Importing this module imports PettingZoo."""

# The names outside __all__ are no part of the API. Release e71aa3f left them importable from here,
# so they stay.
# ruff: noqa: F401

from ringstep._api.agents.parallel_env import ByAgent, ParallelVectorEnv
from ringstep._api.vector_env import ShmVectorEnv
from ringstep._errors import BadState, BadType, BadValue
from ringstep._pool.factories import EnvFactory, check_factories
from ringstep._pool.options import EnvIds, PoolKeywords
from ringstep._pool.reset import Seeds
from ringstep._worker.parallel_adapter import (
    OBSERVED,
    PRESENT,
    STATUS,
    TERMINATED,
    TRUNCATED,
    ParallelAdapter,
    blank,
    on_parallel_env,
)

__all__ = ["ParallelVectorEnv"]

ParallelVectorEnv.__module__ = __name__
