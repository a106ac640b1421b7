"""From docs/semantics.md."""

import numpy as np

import ringstep
from ringstep.sb3 import as_sb3

envs = ringstep.make_vec("CartPole-v1", 8, autoreset_mode="Disabled")
obs, infos = envs.reset(seed=0)
done = np.zeros(8, bool)
while not done.all():
    obs, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
    done = terminated | truncated


venv = as_sb3(envs)  # ShmVectorEnv to ShmVecEnv
envs = venv.as_gymnasium()  # and back
env = envs.as_single(3)  # one env of either class
