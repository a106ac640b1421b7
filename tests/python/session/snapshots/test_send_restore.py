"""send_restore and recv give the rows of restore for some envs, and leave the others alone."""

import os

import numpy as np
import pytest

import ringstep
from compare import assert_same
from gated_envs import Gated
from on_system import SIGKILL
from parallel_envs import Party
from ringstep.pettingzoo import ParallelVectorEnv

ACTIONS = np.array([0, 1, 1, 0, 1])


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("steps", [2, 3])
@pytest.mark.parametrize("env", ["CartPole-v1", "ringstep/CartPole-v1"])
@pytest.mark.parametrize(("saved_ids", "ids"), [([0], [4]), ([1], [0, 3]), ([0, 2], [4, 1])])
def test_it_is_a_restore_of_those_envs(env, workers, steps, saved_ids, ids):
    with ringstep.make_vec(env, 5, num_workers=workers, max_episode_steps=3) as envs:
        envs.reset(seed=0)
        envs.rollout([ACTIONS] * steps)
        saved = envs.snapshot(saved_ids)
        envs.reset(seed=9)
        observations, _ = envs.restore(saved, ids)
        expected = envs.rollout([ACTIONS] * 6)

        envs.reset(seed=9)
        envs.send_restore(saved, ids)
        batch = envs.recv(len(ids))
        assert sorted(batch.env_ids) == sorted(ids)
        assert_same(batch.obs, observations[batch.env_ids])
        assert batch.truncated.tolist() == [steps == 3] * len(ids)
        assert ("episode_ended" in batch.infos) == (steps == 3)
        assert_same(vars(envs.rollout([ACTIONS] * 6)), vars(expected))


def test_it_does_not_wait_for_another_workers_envs(tmp_path):
    gate = tmp_path / "gate"
    with ringstep.make_vec(Gated, 2, gate=str(gate), num_workers=2) as envs:
        envs.reset()
        envs.step([0, 0])
        saved = envs.snapshot([1])
        envs.step([0, 0])
        envs.send([1], [0])
        envs.send_restore(saved, [1])
        batch = envs.recv()
        gate.touch()
        assert (batch.env_ids.tolist(), batch.obs.tolist()) == ([1], [[1]])
        assert envs.recv().obs.tolist() == [[3]]


def test_a_refusal_changes_nothing():
    with (
        ringstep.make_vec("ringstep/CartPole-v1", 5) as envs,
        ringstep.make_vec("ringstep/Acrobot-v1", 1) as others,
    ):
        others.reset()
        envs.reset(seed=0)
        saved, whole = envs.snapshot([0]), envs.snapshot()
        expected = envs.step(ACTIONS)[0]
        envs.restore(whole)
        for snapshot, ids, error, text in [
            (others.snapshot(), [1], ValueError, "another env"),
            (saved, [1, 1], ValueError, "twice"),
            (saved, [], ValueError, "at least one"),
            (saved, [5], IndexError, "no env 5"),
            (whole, [1, 2], ValueError, "has 5 envs"),
        ]:
            with pytest.raises(error, match=text):
                envs.send_restore(snapshot, ids)
        envs.send(ACTIONS)
        with pytest.raises(ringstep.Error, match="not taken"):
            envs.send_restore(saved, [1])
        batch = envs.recv(5)
        assert_same(batch.obs, expected[batch.env_ids])


def test_a_replacement_worker_gets_the_restored_parameters():
    with ringstep.make_vec("ringstep/CartPole-v1", 2, num_workers=2, max_restarts=1) as envs:
        envs.reset(seed=0)
        envs.set_attr("gravity", [3.0, 5.0])
        envs.send_restore(envs.snapshot([0]), [1])
        envs.recv()
        os.kill(envs.worker_pids[1], SIGKILL)
        assert envs.step([0, 0])[3].tolist() == [False, True]
        assert envs.get_attr("gravity") == (3.0, 3.0)


@pytest.mark.parametrize("mode", ["NextStep", "Disabled"])
@pytest.mark.parametrize("steps", [2, 9])
def test_parallel_envs_get_their_agents_back(mode, steps):
    with ParallelVectorEnv([Party] * 2, autoreset_mode=mode, num_workers=0) as envs:
        actions = dict.fromkeys(envs.possible_agents, np.zeros(2, int))

        def play(seed, count):
            envs.reset(seed=seed)
            for _ in range(count):
                envs.step(actions)

        def going_on():
            return envs.agent_mask, envs.env_done, envs.step(actions)[:4]

        play(0, steps)
        saved = envs.snapshot([0])
        play(5, 9)
        envs.restore(saved, [1])
        expected = going_on()
        play(5, 9)
        envs.send_restore(saved, [1])
        assert envs.recv().env_ids.tolist() == [1]
        assert_same(going_on(), expected)
