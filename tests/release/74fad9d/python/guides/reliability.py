"""From docs/reliability.md."""

import gymnasium
import numpy as np

import ringstep

envs = ringstep.make_vec("HalfCheetah-v5", 16, worker_timeout=30, max_restarts=3)

envs.reset(seed=0)
actions = np.zeros((16, 6))

try:
    result = envs.step_wait()
except gymnasium.error.NoAsyncCallError:
    result = envs.step(actions)
