"""From README.md."""

from stable_baselines3.common.env_util import make_vec_env

from ringstep.sb3 import ShmVecEnv

venv = make_vec_env("CartPole-v1", 16, vec_env_cls=ShmVecEnv)
