"""An MPI learner that accepts one env for each process, and Monitors that share a log file.

mpiexec -n 2 python examples/stories/one_env_per_rank.py
"""

import json
import tempfile

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import check_env
from mpi4py import MPI
from numpy.typing import NDArray
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import Monitor, load_results

import ringstep

WORLD = MPI.COMM_WORLD


def learn_together(env: gym.Env[NDArray[np.float32], NDArray[np.float32]]) -> NDArray[np.float32]:
    """Each rank trains on its own env, and the ranks average their weights after each update."""
    if not isinstance(env, gym.Env):
        raise TypeError("this learner takes a single env")
    model = PPO("MlpPolicy", env, n_steps=64, n_epochs=2, seed=WORLD.rank)
    for _ in range(3):
        before = model.policy.parameters_to_vector()
        weights = model.learn(64, reset_num_timesteps=False).policy.parameters_to_vector()
        assert not np.array_equal(weights, before)
        model.policy.load_from_vector(WORLD.allreduce(weights) / WORLD.size)
    return model.policy.parameters_to_vector()


def train() -> None:
    # Without num_workers, a pool takes this rank's share of the cores.
    with ringstep.make_vec("Pendulum-v1", 8) as envs:
        env = envs.as_single(0)
        check_env(env, skip_render_check=True)
        weights = learn_together(env)
        assert all(np.array_equal(weights, other) for other in WORLD.allgather(weights))

        # Pools of different ranks have nothing in common.
        envs.set_attr("g", float(WORLD.rank))
        WORLD.barrier()
        assert envs.get_attr("g") == (WORLD.rank,) * 8
        workers = WORLD.gather(envs.worker_pids)
    if WORLD.rank == 0:
        print("workers of each rank:", json.dumps(workers))


def share_a_log_file() -> None:
    with tempfile.TemporaryDirectory() as logs:
        file = f"{logs}/run.monitor.csv"
        with ringstep.make_vec(lambda: Monitor(gym.make("Pendulum-v1"), file), 8) as envs:
            envs.reset(seed=0)
            envs.rollout(np.zeros((200, 8, 1)))
        print("episodes in the shared log:", len(load_results(logs)))


if __name__ == "__main__":
    train()
    if WORLD.rank == 0:
        share_a_log_file()
