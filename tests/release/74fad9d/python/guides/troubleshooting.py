"""From docs/troubleshooting.md."""

import ringstep

with ringstep.make_vec("CartPole-v1", 2, num_workers=0) as envs:
    obs, infos = envs.reset(seed=0)
