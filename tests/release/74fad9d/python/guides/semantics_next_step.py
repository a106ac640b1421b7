"""From docs/semantics.md."""

import numpy as np

import ringstep

with ringstep.make_vec("CartPole-v1", 8) as envs:  # autoreset_mode="NextStep"
    obs, infos = envs.reset(seed=0)
    done = np.zeros(8, bool)
    for _ in range(100):
        obs, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
        valid = ~done  # train only on these envs: the others were reset, not stepped
        done = terminated | truncated
