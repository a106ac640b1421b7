"""From docs/processes.md."""

import os

import ringstep

with ringstep.make_vec("CartPole-v1", 4, num_workers=2) as envs:
    pids = envs.apply(lambda env: os.getpid())  # runs in the workers: two envs in each

envs = ringstep.make_vec("Hopper-v5", 2, num_workers=1)


def on_mars(env):
    env.unwrapped.model.opt.gravity[2] = -3.7


envs.apply(on_mars, env_ids=0)
