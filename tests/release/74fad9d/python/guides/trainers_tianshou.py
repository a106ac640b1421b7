"""From docs/trainers.md."""

import gymnasium as gym

from ringstep.tianshou import TianshouVectorEnv

envs = TianshouVectorEnv([lambda: gym.make("CartPole-v1")] * 16)
