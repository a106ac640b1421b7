"""ParallelVectorEnv's first-ready stepping, against its own lock-step."""

import os

import numpy as np
import pytest
from numpy.testing import assert_equal

import ringstep
from facts import naming
from parallel_envs import Party, TimedQuiz, spread
from ringstep.pettingzoo import ParallelVectorEnv

MODES = ["NextStep", "SameStep", "Disabled"]


def row_of(batch, row):
    """One env's part of any result, without the values that it did not give."""
    if not isinstance(batch, dict):
        return batch[row]
    parts = {
        key: row_of(each, row)
        for key, each in batch.items()
        if not str(key).startswith("_") and batch.get(f"_{key}", [True] * 9)[row]
    }
    return {key: each for key, each in parts.items() if not (isinstance(each, dict) and not each)}


def actions_at(envs, env_ids, times):
    pairs = list(zip(env_ids, times, strict=True))
    return {
        agent: np.array([(env + time * time + place) % 3 for env, time in pairs], int)
        for place, agent in enumerate(envs.possible_agents)
    }


def record(envs, results, env, row):
    return [row_of(each, row) for each in results], row_of(envs.agent_mask, env), envs.env_done[env]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("factory", [Party, TimedQuiz, spread])
def test_each_env_has_the_trajectory_of_lock_step(factory, mode):
    count, steps, random = 4, 25, np.random.default_rng(0)
    with ParallelVectorEnv([factory] * count, autoreset_mode=mode, num_workers=2) as envs:
        first, _ = envs.reset(seed=3)
        expected = [[] for _ in range(count)]
        for time in range(steps):
            results = envs.step(actions_at(envs, range(count), [time] * count))
            for env in range(count):
                expected[env].append(record(envs, results, env, env))
        assert all(any(done for *_, done in own) for own in expected)

        envs.send_reset(seed=3)
        batch = envs.recv(count)
        assert not envs.env_done.any() and not np.any(list(batch.rewards.values()))
        for row, env in enumerate(batch.env_ids):
            assert_equal(row_of(batch.obs, row), row_of(first, env))
        got, due = [[] for _ in range(count)], batch.env_ids
        while min(map(len, got)) < steps:
            envs.send(actions_at(envs, due, [len(got[env]) for env in due]), due)
            batch = envs.recv(1, random.integers(1, count))
            for row, env in enumerate(batch.env_ids):
                got[env].append(record(envs, batch[1:], env, row))
            due = [env for env in batch.env_ids if len(got[env]) < steps]
    assert_equal(got, expected)


def test_only_the_agents_of_the_envs_that_are_sent_need_actions():
    with ParallelVectorEnv([Party] * 3, num_workers=1) as envs:
        envs.reset(seed=0)
        envs.send({"host": [1]}, [2])
        assert envs.recv().obs["host"]["mood"].tolist() == [2]
        assert envs.agent_mask["early"].tolist() == [False, False, True]
        with pytest.raises(ValueError, match=naming("env 2:", "'early'", "no action")):
            envs.send({"host": [1, 1]}, [0, 2])
        envs.send({"host": [0, 2]}, [1, 0])
        batch = envs.recv(2)
        assert dict(zip(batch.env_ids, batch.obs["host"]["mood"], strict=True)) == {1: 1, 0: 3}


def test_a_poll_may_give_no_env():
    with ParallelVectorEnv([TimedQuiz] * 2, num_workers=1) as envs:
        envs.reset(seed=0)
        batch = envs.recv(0, timeout=0)
        assert isinstance(batch, ringstep.Batch) and len(batch.env_ids) == 0
        assert batch.obs["first"].shape == batch.terminated["second"].shape == (0,)
        assert envs.agent_mask["first"].all()


def test_send_reset_starts_a_parked_env_again():
    with ParallelVectorEnv([TimedQuiz] * 2, autoreset_mode="Disabled", num_workers=1) as envs:
        envs.reset(seed=0)
        for time in range(8):
            envs.step(actions_at(envs, [0, 1], [time] * 2))
        envs.send_reset([1])
        batch = envs.recv()
        assert batch.obs["common"].tolist() == [[0]] and not batch.terminated["first"].any()
        assert envs.env_done.tolist() == [True, False]
        assert envs.agent_mask["second"].tolist() == [False, True]


def test_a_masked_reset_accounts_for_a_step_that_it_drops():
    with ParallelVectorEnv([TimedQuiz] * 2, num_workers=1) as envs:
        envs.reset(seed=0)
        for time in range(3):
            envs.step(actions_at(envs, [0, 1], [time] * 2))
        envs.send(actions_at(envs, [1], [3]), [1])  # The second agent leaves in this step.
        observations, _ = envs.reset(options={"reset_mask": np.array([True, False])})
        assert envs.agent_mask["second"].tolist() == [True, False]
        assert observations["_common"].tolist() == [True, False]


def test_a_restart_truncates_the_agents_of_the_lost_env_alone():
    with ParallelVectorEnv([Party] * 2, num_workers=2, max_restarts=1) as envs:
        envs.reset(seed=0)
        envs.apply(lambda env: setattr(env, "doomed", os.getpid()), env_ids=[1])
        envs.send({"host": [0]}, [1])
        batch = envs.recv()
        assert_equal(
            batch.truncated, {"host": [True], "early": [False], "late": [False], 7: [False]}
        )
        assert envs.env_done.tolist() == [False, True]
        assert envs.agent_mask["host"].tolist() == [True, False]
