"""Runs CartPoles on every node of a Ray cluster: the one in RAY_ADDRESS, or else a local one.

Needs ringstep's ray extra.
"""

from statistics import mean

import gymnasium as gym

import ringstep
from ringstep.ray import RayVectorEnv

with RayVectorEnv([lambda: gym.make("CartPole-v1")] * 8, max_restarts=2) as envs:
    print(f"{envs.num_envs} envs on {len(set(envs.node_ids))} node(s)")
    # Push the cart to the side that the pole is falling to.
    episodes = ringstep.run_episodes(envs, lambda obs: (obs[:, 3] > 0).astype(int), 8, seed=0)

print(f"mean length {mean(map(len, episodes)):.1f}")
