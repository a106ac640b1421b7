"""Trains one PPO policy for the three agents of simple_spread, then runs it agent by agent.

Needs ringstep's pettingzoo and sb3 extras, and mpe2. An argument gives the number of timesteps.
"""

import sys

import numpy as np
from mpe2.simple_spread.simple_spread import parallel_env
from stable_baselines3 import PPO

from ringstep.pettingzoo import ParallelVectorEnv

timesteps = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000

with ParallelVectorEnv([parallel_env] * 8) as envs:
    model = PPO("MlpPolicy", envs.as_sb3(), n_steps=50, batch_size=300, seed=0).learn(timesteps)

    observations, _ = envs.reset(seed=0)
    returns = {agent: np.zeros(envs.num_envs) for agent in envs.possible_agents}
    while not envs.env_done.all():
        actions = {agent: model.predict(batch)[0] for agent, batch in observations.items()}
        observations, rewards, terminated, truncated, infos = envs.step(actions)
        for agent, reward in rewards.items():
            returns[agent] += reward

for agent, values in returns.items():
    print(f"{agent}: mean return {values.mean():.1f}")
