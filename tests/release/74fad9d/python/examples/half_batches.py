"""Overlaps the policy with stepping: half of the envs step while the policy serves the rest."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import ringstep

Policy = Callable[[NDArray[np.float32]], NDArray[np.int64]]


def lean_into_the_fall(observations: NDArray[np.float32]) -> NDArray[np.int64]:
    return (observations[:, 2] > 0).astype(np.int64)


def collect(envs: ringstep.ShmVectorEnv, policy: Policy, steps: int) -> list[list[float]]:
    """Steps every env `steps` times, and returns the returns of each env's finished episodes."""
    half = max(envs.num_envs // 2, 1)
    steps_left = np.full(envs.num_envs, steps)
    running = np.zeros(envs.num_envs)
    returns: list[list[float]] = [[] for _ in range(envs.num_envs)]

    envs.send_reset(seed=0)
    in_flight = envs.num_envs
    while in_flight:
        # The half that is ready first. The other keeps the workers busy until the next recv.
        batch = envs.recv(min_envs=min(half, in_flight), max_envs=half)
        running[batch.env_ids] += batch.rewards
        for env in batch.env_ids[batch.terminated | batch.truncated]:
            returns[env].append(float(running[env]))
            running[env] = 0

        going_on = steps_left[batch.env_ids] > 0
        in_flight -= np.count_nonzero(~going_on)
        if going_on.any():
            env_ids = batch.env_ids[going_on]
            envs.send(policy(batch.obs[going_on]), env_ids)
            steps_left[env_ids] -= 1
    return returns


if __name__ == "__main__":
    with ringstep.make_vec("CartPole-v1", 16) as cartpoles:
        episodes = np.concatenate(collect(cartpoles, lean_into_the_fall, steps=500))
    print(f"{len(episodes)} episodes, mean return {episodes.mean():.1f}")
