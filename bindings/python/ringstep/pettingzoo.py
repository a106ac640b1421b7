"""ringstep for PettingZoo's parallel envs. Importing this module imports PettingZoo."""

from ringstep._api.agents.parallel_env import ParallelVectorEnv

__all__ = ["ParallelVectorEnv"]

ParallelVectorEnv.__module__ = __name__
