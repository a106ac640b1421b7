"""From docs/migration.md."""

import gymnasium as gym

import ringstep

env_fns = [lambda: gym.make("CartPole-v1")] * 8
with ringstep.ShmVectorEnv(env_fns) as envs:  # was gym.vector.AsyncVectorEnv(env_fns)
    obs, infos = envs.reset(seed=0)
    obs, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
