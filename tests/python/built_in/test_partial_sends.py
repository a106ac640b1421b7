"""Sends that name only some of the envs that a worker steps as one group."""

import numpy as np
import pytest

import ringstep
from facts import naming

ENVS, STEPS = 150, 40


@pytest.mark.parametrize("workers", [0, 1, 2])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("env", ["ringstep/CartPole-v1", "ringstep/Pendulum-v1"])
def test_any_sends_give_each_env_the_steps_of_lock_step(env, mode, workers):
    options = {"autoreset_mode": mode, "num_workers": workers, "max_episode_steps": 15}
    with ringstep.make_vec(env, ENVS, **options) as envs:
        envs.action_space.seed(0)
        plan = np.array([envs.action_space.sample() for _ in range(STEPS)])
        envs.reset(seed=0)
        expected = envs.rollout(plan)

        envs.reset(seed=0)
        random = np.random.default_rng(0)
        made, is_idle, finals = np.zeros(ENVS, int), np.ones(ENVS, bool), {}
        while (made < STEPS).any():
            ids = np.flatnonzero(is_idle & (made < STEPS))
            ids = ids[random.random(len(ids)) < random.choice([0.05, 0.5, 1])]
            if random.random() < 0.5:
                random.shuffle(ids)
            envs.send(plan[made[ids], ids], ids)
            is_idle[ids] = False
            if is_idle.all():
                continue
            # It leaves rows that are ready in shared memory, beside those of the next send.
            batch = envs.recv(1, random.integers(1, ENVS))
            ids, steps = batch.env_ids, made[batch.env_ids]
            np.testing.assert_array_equal(batch.obs, expected.observations[steps + 1, ids])
            for name in ("rewards", "terminated", "truncated"):
                np.testing.assert_array_equal(
                    getattr(batch, name), getattr(expected, name)[steps, ids]
                )
            for row in np.flatnonzero(batch.infos.get("_final_obs", ())):
                finals[steps[row], ids[row]] = batch.infos["final_obs"][row]
            made[ids] += 1
            is_idle[ids] = True
        np.testing.assert_equal(finals, expected.final_observations)
        assert bool(finals) == (mode == "SameStep")


def test_halves_are_the_workers_groups_from_the_first_reset_on():
    with ringstep.make_vec("ringstep/CartPole-v1", 4096, num_workers=2) as envs:
        envs.send_reset(seed=0)
        for _ in range(6):
            ids = envs.recv(2048, 2048).env_ids
            assert ids[0] in (0, 2048) and (np.diff(ids) == 1).all()
            envs.send(np.zeros(2048, int), ids)


@pytest.mark.parametrize("dtype", [np.int64, np.int8])
def test_a_bad_action_is_laid_to_its_own_env(dtype):
    with ringstep.make_vec("ringstep/CartPole-v1", 8, num_workers=1) as envs:
        envs.reset(seed=0)
        with pytest.raises(ValueError, match=naming("env 2", "7")):
            envs.send(np.array([0, 0, 0, 7], dtype), np.array([5, 6, 1, 2]))
        assert len(envs.step(np.zeros(8, int))[0]) == 8


@pytest.mark.parametrize("bad", [-1, 8, 2**32, -(2**63)])
def test_an_array_of_ids_is_checked(bad):
    with ringstep.make_vec("ringstep/CartPole-v1", 8, num_workers=0) as envs:
        envs.reset(seed=0)
        with pytest.raises(IndexError, match=f"no env {bad};"):
            envs.send(np.zeros(2, int), np.array([0, bad]))
