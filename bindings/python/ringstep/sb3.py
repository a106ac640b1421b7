"""ringstep for Stable-Baselines3. Importing this module imports SB3 and PyTorch."""

# The names outside __all__ are no part of the API. Release e71aa3f left them importable from here,
# so they stay.
# ruff: noqa: F401

from ringstep._api.sb3_env import ShmVecEnv, as_sb3
from ringstep._api.subproc_vec_env import SubprocVecEnv
from ringstep._api.vector_env import ShmVectorEnv
from ringstep._codec.values import importable_name
from ringstep._errors import BadType, BadValue
from ringstep._pool.factories import EnvFactory, check_factories
from ringstep._pool.options import PoolKeywords, PoolOptions, autoreset_mode_of
from ringstep._pool.pool import Pool
from ringstep._pool.reset import reset_call
from ringstep._pool.sources.python_envs import PythonPool
from ringstep._session.session import PoolAccess

__all__ = ["ShmVecEnv", "SubprocVecEnv", "as_sb3"]

ShmVecEnv.__module__ = SubprocVecEnv.__module__ = as_sb3.__module__ = __name__
