"""From docs/snapshots.md."""

import numpy as np

import ringstep

envs = ringstep.make_vec("Pendulum-v1", 8)
envs.reset(seed=0)
envs.snapshot().save("run.snapshot")

other = ringstep.make_vec("Pendulum-v1", 8, num_workers=1)  # in any process, with any num_workers
obs, infos = other.restore(ringstep.Snapshot.load("run.snapshot"))

torques = np.random.uniform(-2, 2, (50, 8, 1))  # (steps, envs, ...)
futures = envs.rollout(torques, start=envs.snapshot(env_ids=[4]))  # env 4's state goes to all
best = futures.rewards.sum(axis=0).argmax()
