"""run_episodes gives whole episodes, a fixed share from each env."""

import functools
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import ringstep
from compare import assert_same
from sample_envs import Counting


@pytest.mark.parametrize("mode", AutoresetMode)
def test_short_episodes_are_not_favoured(mode, capsys):
    factories = [functools.partial(Counting, length) for length in (1, 2, 9)]
    with ringstep.ShmVectorEnv(factories, autoreset_mode=mode) as envs:
        episodes = ringstep.run_episodes(envs, lambda obs: obs[:, 1].astype(int), 8, progress=True)
    assert [(each.env_id, len(each)) for each in episodes] == [(0, 1)] * 3 + [(1, 2)] * 3 + [
        (2, 9)
    ] * 2
    assert [each.observations[0, 0] for each in episodes] == [1, 2, 3, 1, 2, 3, 1, 2]
    for each in episodes:
        assert each.observations[:, 1].tolist() == list(range(len(each) + 1))
        assert each.actions.tolist() == list(range(len(each)))
        assert each.rewards.tolist() == [1] * len(each)
        assert (each.terminated, each.truncated) == (True, False)
    assert "8/8" in capsys.readouterr().err


def test_an_episode_can_be_replayed_on_a_lone_env():
    with ringstep.make_vec("Blackjack-v1", 3, num_workers=0) as envs:
        episodes = ringstep.run_episodes(envs, lambda obs: (obs[0] < 17).astype(int), 3, seed=5)
    for each in episodes:
        env = gym.make("Blackjack-v1")
        replayed = [env.reset(seed=5 + each.env_id)[0], *(env.step(a)[0] for a in each.actions)]
        assert np.stack(each.observations, 1).tolist() == list(map(list, replayed))


def test_a_progress_bar_leaves_no_thread_and_no_choice_of_start_method_behind():
    script = """if True:
        import multiprocessing, threading, gymnasium as gym, ringstep
        envs = gym.make_vec("CartPole-v1", 1)
        ringstep.run_episodes(envs, lambda obs: (obs[:, 0] > 0).astype(int), 1, progress=True)
        print(threading.active_count(), multiprocessing.get_start_method(allow_none=True))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 None\n"


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_episodes_are_whole_however_often_their_rows_are_sorted(mode, monkeypatch):
    def run():
        with ringstep.make_vec("ringstep/CartPole-v1", 7, autoreset_mode=mode) as envs:
            episodes = ringstep.run_episodes(envs, lambda seen: seen[:, 2] > 0, 17, seed=0)
        assert all(each.observations.flags.owndata for each in episodes)
        return list(map(vars, episodes))

    expected = run()
    monkeypatch.setattr("ringstep._api.episode_log._MOST_UNSORTED_BYTES", 2000)
    assert_same(run(), expected)


def test_rewards_that_are_arrays_survive_a_step_in_which_every_env_resets():
    def make():
        return gym.wrappers.TransformReward(Counting(2), lambda reward: np.array([reward]))

    with ringstep.AsyncVectorEnv([make] * 2, num_workers=0) as envs:
        episodes = ringstep.run_episodes(envs, lambda _: [0, 1], 4)
    assert [each.rewards.tolist() for each in episodes] == [[[1], [1]]] * 4


def test_actions_in_an_array_of_objects_are_copied_and_stacked():
    buffers = np.empty(2, object)
    buffers[:] = [np.zeros(2, np.float32), np.zeros(2, np.float32)]

    def policy(observations):
        for buffer, seen in zip(buffers, observations, strict=True):
            buffer[:] = seen[1]
        return buffers

    make = functools.partial(Counting, 2, action_space=gym.spaces.Box(0, 9, (2,)))
    with ringstep.ShmVectorEnv([make] * 2, num_workers=0) as envs:
        for episode in ringstep.run_episodes(envs, policy, 2):
            assert_same(episode.actions, np.array([[0, 0], [1, 1]], np.float32))
