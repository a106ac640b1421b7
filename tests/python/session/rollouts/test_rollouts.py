"""A rollout equals the same calls of step."""

import functools
import os
import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.error import NoAsyncCallError, ResetNeeded

import ringstep
from compare import assert_same
from facts import in_order, naming
from interrupting import Busy, plain
from odd_spaces import Columns, Fixed, Shuffled
from on_system import WINDOWS
from snapshot_support import MODES, assert_rollout_is, at_step, in_mode, lean, random_actions

BOX = spaces.Box(0, 9, (2, 3))
SPACES = {
    "scalars": (spaces.Box(0, 1, ()), spaces.Discrete(4)),
    "nested": (
        spaces.Dict(b=BOX, a=spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)])),
        spaces.Tuple(
            [
                BOX,
                spaces.Dict(z=spaces.MultiDiscrete([2, 3]), y=spaces.Box(0, 1, ())),
                spaces.Dict(),
            ]
        ),
    ),
    "by value": (
        spaces.Dict(text=spaces.Text(5), box=BOX),
        spaces.Dict(say=spaces.Text(3), go=BOX),
    ),
    "own batches": (Columns(0, 9, (2,)), Columns(0, 9, (4,))),
}


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("workers", [0, 2])
def test_any_space_in_each_mode(name, workers):
    factories = [functools.partial(Shuffled, *SPACES[name], order) for order in range(3)]
    with ringstep.ShmVectorEnv(factories, num_workers=workers) as pool:
        for mode in MODES:
            envs = in_mode(pool, mode)
            first, actions = envs.reset(seed=1)[0], random_actions(envs.action_space, 12)
            steps = list(map(envs.step, actions))
            envs.reset(seed=1)
            rollout = envs.rollout(actions, infos=True)
            assert_rollout_is(rollout, first, steps)
            if name != "own batches":
                assert_same([at_step(rollout.actions, t, actions[0]) for t in range(12)], actions)
            envs.reset(seed=1)
            again = envs.rollout(rollout.actions, infos=name == "nested")
            assert_rollout_is(again, first, steps)
            assert (again.infos is None) == (name != "nested")


@pytest.mark.parametrize("name", ["nested", "by value", "own batches"])
def test_a_policy_gets_the_observations_as_a_step_gives_them(name):
    observation_space = SPACES[name][0]
    factories = [functools.partial(Shuffled, observation_space, spaces.Text(9999), 0)] * 3

    def policy(observations, env_ids):
        rows = gym.vector.utils.iterate(
            gym.vector.utils.batch_space(observation_space, len(env_ids)), observations
        )
        return tuple(f"{env} {row!r}" for env, row in zip(env_ids, rows, strict=True))

    with ringstep.ShmVectorEnv(factories, num_workers=2, autoreset_mode="SameStep") as envs:
        first = latest = envs.reset(seed=1)[0]
        actions, steps = [], []
        for _ in range(8):
            actions.append(policy(latest, range(3)))
            steps.append(envs.step(actions[-1]))
            latest = steps[-1][0]
        envs.reset(seed=1)
        rollout = envs.rollout(policy=policy, steps=8, infos=True)
        assert_rollout_is(rollout, first, steps)
        assert rollout.actions == tuple(actions)


@pytest.fixture(scope="module", params=["CartPole-v1", "ringstep/CartPole-v1"])
def pool(request):
    with ringstep.make_vec(request.param, 5, num_workers=2) as envs:
        yield envs


@pytest.mark.parametrize("mode", MODES)
def test_a_policy_on_python_and_native_envs(pool, mode):
    envs = in_mode(pool, mode)
    first = latest = envs.reset(seed=1)[0]
    saved, steps = envs.snapshot(), []
    for _ in range(90):
        steps.append(envs.step(lean(latest, np.arange(5))))
        latest = steps[-1][0]
    rollout = envs.rollout(policy=lean, steps=60, start=saved, infos=True)
    assert rollout.terminated.any()
    assert_rollout_is(rollout, first, steps[:60])
    assert_same(
        rollout.actions, np.array([lean(each, np.arange(5)) for each in rollout.observations[:-1]])
    )
    assert_rollout_is(envs.rollout(policy=lean, steps=30), steps[59][0], steps[60:])
    none = envs.rollout(policy=lean, steps=0)
    assert_same(none.observations, latest[None])
    assert none.actions.shape == none.rewards.shape == (0, 5)


def test_actions_reach_an_env_as_a_step_would_give_them():
    given = [np.int8([1, 2]), np.array([3, 4]), [5, 6.0], np.float32([7, 8]), (True, 2**70)]
    with ringstep.ShmVectorEnv([Fixed] * 2, num_workers=0) as envs:
        envs.reset()
        for order in (given, given[1:], [given[1], *given]):
            envs.set_attr("actions", [[], []])
            list(map(envs.step, order))
            envs.rollout(order)
            for seen in envs.get_attr("actions"):
                assert_same(seen[len(order) :], seen[: len(order)])


def test_rewards_with_a_shape():
    def make():
        env = Fixed(reward=np.array([1.0, 2.0]), terminated=True)
        env.reward_space = spaces.Box(0, 9, (2,))
        return env

    with ringstep.ShmVectorEnv([make] * 3, num_workers=0) as envs:
        first = envs.reset()[0]
        steps = [envs.step([0] * 3) for _ in range(4)]
        assert_rollout_is(envs.rollout(np.zeros((4, 3), int)), first, steps)


def test_results_are_the_callers_to_keep_and_to_edit():
    with ringstep.make_vec("ringstep/Probe-v0", 2, size=4096, num_workers=2) as envs:
        envs.reset()
        actions, kept = np.zeros((3, 2), int), []
        for _ in range(9):
            kept.append(envs.rollout(actions))
            kept[-1].observations[:, :, 0] = -1
        actions[:] = 1
        if not WINDOWS:
            if (child := os.fork()) == 0:
                del kept  # A child that drops them must not take them from its parent.
                os._exit(0)
            os.waitpid(child, 0)
    for index, rollout in enumerate(kept):
        assert (np.arange(4) + 3 * index == rollout.observations[:, :, 1:].T).all()
        assert (rollout.observations[:, :, 0] == -1).all() and not rollout.actions.any()


@pytest.mark.filterwarnings("ignore:.*not plain data")
def test_objects_in_infos_are_kept_only_if_infos_are_wanted():
    def solvers(env):
        import gc

        return sum(type(each).__name__ == "Solver" for each in gc.get_objects())

    with ringstep.ShmVectorEnv([functools.partial(Busy, 0)], num_workers=1) as envs:
        envs.reset(seed=0)
        expected = [plain(envs.step([1])[4]) for _ in range(20)]
        envs.reset(seed=0)
        assert plain(envs.rollout([[1]] * 20, infos=True).infos) == expected
        envs.rollout([[1]] * 20)
        assert envs.apply(solvers) == [0]


def test_bad_arguments_are_refused_before_the_start_is_restored(pool):
    pool.reset(seed=0)
    saved, latest = pool.snapshot(), pool.step([0] * 5)[0]
    ones = np.ones((3, 5), int)
    for arguments, kind, facts in [
        ({}, TypeError, ["either", "actions", "policy="]),
        ({"actions": ones, "policy": lean}, TypeError, ["either", "actions", "policy="]),
        ({"actions": lean}, TypeError, ["keyword", "policy="]),
        ({"actions": 1}, TypeError, ["action", "each step"]),
        ({"actions": {1, 2}}, TypeError, ["action", "each step"]),
        ({"actions": ones[0]}, TypeError, ["(steps, envs, ...)"]),
        ({"actions": ones.T}, ValueError, ["3 items", "5 envs"]),
        ({"actions": [[1] * 5, [1] * 4]}, ValueError, ["step 1", "rollout"]),
        ({"actions": ones, "steps": 4}, ValueError, [in_order("steps", 4), in_order("actions", 3)]),
        ({"policy": lean}, TypeError, ["policy", "needs", "steps="]),
        ({"policy": lean, "steps": -1}, ValueError, ["steps", "at least 0", -1]),
        ({"policy": lean, "steps": 1.5}, TypeError, ["steps", "integer", 1.5]),
        ({"policy": 3, "steps": 1}, TypeError, ["policy", "function", 3]),
        ({"policy": lean, "steps": 10**15}, OSError, ["memory", "split"]),
        ({"actions": ones, "start": "file"}, TypeError, ["Snapshot.load"]),
    ]:
        with pytest.raises(kind, match=naming(*facts)):
            pool.rollout(**{"start": saved} | arguments)
    with pytest.raises(NoAsyncCallError):
        pool.rollout_wait()
    assert_same(pool.rollout([]).observations[0], latest)


def test_one_that_is_too_large_for_memory_is_refused():
    with ringstep.make_vec("ringstep/Probe-v0", 2, size=2**20, num_workers=0) as envs:
        with pytest.raises(ResetNeeded):
            envs.rollout([[0, 0]])
        envs.reset()
        for given in ({"actions": np.zeros((10**6, 2), int)}, {"policy": lean, "steps": 10**6}):
            facts = naming("memory", re.compile(r"\d+ MiB.*\d+ MiB.*free"))
            with pytest.raises(OSError, match=facts):
                envs.rollout(**given)
        assert envs.step([0, 0])[0][0, 0] == 1
