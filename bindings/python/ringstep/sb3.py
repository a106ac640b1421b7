"""ringstep for Stable-Baselines3. Importing this module imports SB3 and PyTorch."""

from ringstep._api.sb3_env import ShmVecEnv, as_sb3
from ringstep._api.subproc_vec_env import SubprocVecEnv

__all__ = ["ShmVecEnv", "SubprocVecEnv", "as_sb3"]

ShmVecEnv.__module__ = SubprocVecEnv.__module__ = as_sb3.__module__ = __name__
