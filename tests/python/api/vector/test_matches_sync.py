"""Real envs give what SyncVectorEnv gives, and results stay the caller's."""

import functools
import gc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import ringstep
from compare import assert_same, assert_same_step
from sample_envs import Counting

SIZE = 5  # Two and three workers split it unevenly.


def run(envs, mode, steps=60):
    envs.action_space.seed(1)
    results = [envs.reset(seed=7)]
    for _ in range(steps):
        results.append(envs.step(envs.action_space.sample()))
        done = results[-1][2] | results[-1][3]
        if mode == AutoresetMode.DISABLED and done.any():
            results.append(envs.reset(options={"reset_mask": done}))
    return results


@pytest.mark.parametrize("workers", [0, 1, 2, SIZE])
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("env_id", ["CartPole-v1", "Blackjack-v1", "HalfCheetah-v5"])
def test_kept_results_equal_syncs(env_id, mode, workers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log file.
    factories = [functools.partial(gym.make, env_id, max_episode_steps=17)] * SIZE
    expected = run(SyncVectorEnv(factories, autoreset_mode=mode), mode)
    with ringstep.ShmVectorEnv(factories, autoreset_mode=mode, num_workers=workers) as envs:
        assert len(envs.worker_pids) == workers
        actual = run(envs, mode)
    assert any(len(step) == 5 and (step[2] | step[3]).any() for step in expected)
    for pair in zip(actual, expected, strict=True):
        assert_same_step(*pair)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_actions_are_not_cast(dtype):
    factories = [functools.partial(gym.make, "Pendulum-v1")] * 3
    actions = np.random.default_rng(0).uniform(-2, 2, (20, 3, 1)).astype(dtype)
    sync = SyncVectorEnv(factories)
    with ringstep.ShmVectorEnv(factories, num_workers=1) as envs:
        assert_same(envs.reset(seed=0), sync.reset(seed=0))
        for action in actions:
            assert_same(envs.step(action), sync.step(action))


class Frames(gym.Env):
    observation_space = gym.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros((4, 84, 84), np.uint8), {}

    def step(self, action):
        self.time += 1
        return np.full((4, 84, 84), self.time, np.uint8), 1, False, False, {}


def test_large_observations_are_leased_and_never_overwritten():
    envs = ringstep.ShmVectorEnv([Frames] * 3)
    envs.reset()
    kept = [envs.step(np.zeros(3, int))[0][1:] for _ in range(20)]
    stats = envs.stats()
    assert stats["leased_batches"] > 1
    assert stats["copied_batches"] > 0
    assert not kept[0].base.flags.owndata
    envs.close()
    del envs
    gc.collect()
    for time, frames in enumerate(kept, 1):
        assert frames.flags.writeable
        assert (frames == time).all()


def test_a_dropped_result_frees_its_slot():
    with ringstep.ShmVectorEnv([Frames] * 3) as envs:
        envs.reset()
        for _ in range(20):
            envs.step(np.zeros(3, int))
        assert envs.stats()["copied_batches"] == 0


def test_edits_of_a_result_never_come_back():
    with ringstep.ShmVectorEnv([Frames] * 3) as envs:
        envs.reset()
        for _ in range(8):
            envs.step(np.zeros(3, int))[0].fill(99)
        observations, _ = envs.reset(options={"reset_mask": np.array([True, False, False])})
    assert observations[:, 0, 0, 0].tolist() == [0, 8, 8]


def test_a_final_observation_is_taken_before_the_env_reuses_its_buffer():
    with ringstep.make_vec(Counting, 2, length=1, autoreset_mode="SameStep") as envs:
        envs.reset()
        observations, *_, infos = envs.step([0, 0])
    assert observations[0].tolist() == [2, 0]
    assert infos["final_obs"][0].tolist() == [1, 1]


def test_finished_envs_are_parked_when_autoreset_is_off():
    factories = [functools.partial(Counting, length) for length in (1, 3)]
    with ringstep.ShmVectorEnv(factories, autoreset_mode="Disabled") as envs:
        envs.reset()
        steps = [envs.step([0, 0]) for _ in range(3)]
        assert [len(actions) for actions in envs.get_attr("actions")] == [1, 3]
    assert [step[0][0].tolist() for step in steps] == [[1, 1]] * 3
    assert [step[1].tolist() for step in steps] == [[1, 1], [0, 1], [0, 1]]
    assert [step[2].tolist() for step in steps] == [[True, False], [True, False], [True, True]]
