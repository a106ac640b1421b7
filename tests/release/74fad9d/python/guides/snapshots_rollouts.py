"""From docs/snapshots.md."""

import numpy as np

import ringstep

envs = ringstep.make_vec("Pendulum-v1", 8, wrappers=[ringstep.Replay])  # or LunarLander-v3

envs.reset(seed=0)
result = envs.rollout(np.zeros((100, 8, 1)), infos=True)


def brake(observations, env_ids):
    return -observations[:, 2:]


result = envs.rollout(policy=brake, steps=100, start=envs.snapshot())
