"""Many info keys, and large values in first-ready mode, where a command may pause between envs."""

import functools
import gc

import gymnasium as gym
import numpy as np
import psutil
import pytest

import ringstep
import ringstep.sb3
from compare import assert_same
from gated_envs import Gated


class Ledger(gym.Env):
    """Its info has keys of its own, and shared ones in an order of its own."""

    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, index):
        self.index = index

    def reset(self, *, seed=None, options=None):
        shared = np.random.default_rng(self.index).permutation(300)[:250].tolist()
        info = {f"shared {key}": key for key in shared}
        info |= {f"{self.index}/{key}": 1.5 for key in range(300)}
        return 0, info | {"nested": dict(info)}


def test_many_keys_in_any_order_are_batched_as_by_gymnasium():
    factories = [functools.partial(Ledger, index) for index in range(5)]
    with ringstep.ShmVectorEnv(factories, num_workers=0) as envs:
        assert_same(envs.reset(), gym.vector.SyncVectorEnv(factories).reset())


class Wordy(Gated):
    def reset(self, **keywords):
        return super().reset(**keywords)[0], {"text": "x" * 1_000_000, "draw": np.random.random()}

    def step(self, action):
        return *super().step(action)[:4], {"text": "x" * 1_000_000}


def test_an_env_with_a_large_info_does_not_wait_for_the_next_one(tmp_path):
    gate = tmp_path / "gate"
    with ringstep.ShmVectorEnv([functools.partial(Wordy, gate)] * 3, num_workers=1) as envs:
        envs.reset()
        envs.send([0, 0, 1])
        assert envs.recv(2, timeout=60).env_ids.tolist() == [0, 1]
        gate.touch()
        assert envs.recv().obs.tolist() == [[1]]


def test_each_way_of_resetting_every_env_seeds_the_global_generators_alike(tmp_path):
    def in_first_ready(*arguments, **keywords):
        envs.send_reset(*arguments, **keywords)
        batch = envs.recv(4)
        return batch.infos["draw"][np.argsort(batch.env_ids)]

    def in_sb3():
        venv = ringstep.sb3.as_sb3(envs)
        venv.seed(3), venv.reset()
        return [info["draw"] for info in venv.reset_infos]

    with ringstep.ShmVectorEnv([functools.partial(Wordy, tmp_path)] * 4, num_workers=2) as envs:
        expected = envs.reset(seed=3)[1]["draw"]
        assert len(set(expected)) == 4
        for draws in (
            envs.reset(seed=[3, 4, 5, 6])[1]["draw"],
            envs.reset(seed=3, options={"reset_mask": np.ones(4, bool), "wait": 0})[1]["draw"],
            in_first_ready(seed=3),
            in_first_ready([2, 3, 0, 1], seed=[5, 6, 3, 4]),
            in_sb3(),
        ):
            np.testing.assert_array_equal(draws, expected)


class Listening(gym.Env):
    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Text(200_000)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, len(action), False, False, {}


@pytest.mark.parametrize("size", [20_000, 200_000])
def test_the_caller_keeps_no_action_that_it_has_sent(size):
    def run(sends):
        for _ in range(sends):
            batch = envs.recv(2, 2)
            envs.send(["x" * size] * 2, batch.env_ids)
        assert batch.rewards.tolist() == [size] * 2
        gc.collect()
        return psutil.Process().memory_info().rss

    with ringstep.make_vec(Listening, 64, num_workers=1) as envs:
        envs.send_reset()
        before = run(200)
        assert run(50_000_000 // size) - before < 30_000_000  # of 100 MB
