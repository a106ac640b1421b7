"""From docs/trainers.md."""

from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from with_maskable_ppo import Knapsack

from ringstep.sb3 import ShmVecEnv

venv = make_vec_env(Knapsack, 8, vec_env_cls=ShmVecEnv)
model = MaskablePPO("MlpPolicy", venv, n_steps=64).learn(512)
venv.close()
