"""`ringstep.snapshot` and `ringstep.restore` carry the state of vector wrappers."""

import functools
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import vector as wrappers
from stable_baselines3.common import vec_env

import ringstep
from compare import assert_same
from facts import in_order, naming
from parallel_envs import spread
from ringstep.pettingzoo import ParallelVectorEnv
from ringstep.sb3 import as_sb3
from snapshot_support import without_clocks

ACTIONS = np.random.default_rng(0).uniform(-2, 2, (30, 3, 1)).astype(np.float32)


class Paying(gym.vector.VectorWrapper):
    total = 0

    def step(self, actions):
        observations, rewards, *rest = self.env.step(actions)
        self.total += rewards
        return observations, self.total.copy(), *rest


class Halving(vec_env.VecEnvWrapper):
    def reset(self):
        return self.venv.reset() / 2

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return observations / 2, *rest


class Summing(gym.vector.VectorObservationWrapper):
    total = 0

    def observations(self, observations):
        self.total = self.total + observations
        return self.total


def stack(*layers):
    def make(name):
        envs = ringstep.make_vec(name, 3, max_episode_steps=12, num_workers=0)
        return functools.reduce(lambda inner, wrap: wrap(inner), layers, envs)

    return make


STACKS = {
    "none": stack(),
    "sb3": stack(
        as_sb3,
        vec_env.VecMonitor,
        lambda venv: vec_env.VecFrameStack(venv, 3),
        vec_env.VecNormalize,
    ),
    "sb3, the other way": stack(
        as_sb3,
        vec_env.VecNormalize,
        Halving,
        vec_env.VecCheckNan,
        lambda venv: vec_env.VecFrameStack(venv, 2),
    ),
    "gymnasium": stack(
        wrappers.RecordEpisodeStatistics,
        wrappers.NormalizeObservation,
        lambda envs: wrappers.TransformObservation(envs, lambda each: each * 2),
        wrappers.NormalizeReward,
        wrappers.ClipAction,
        Paying,
        wrappers.DictInfoToList,
    ),
}


def led_up(envs):
    envs.reset()
    return [envs.step(each) for each in ACTIONS[:17]][-1][0]


def go_on(envs):
    return without_clocks(list(map(envs.step, ACTIONS)))


@pytest.mark.parametrize("name", ["Pendulum-v1", "ringstep/Pendulum-v1"])
@pytest.mark.parametrize("layers", STACKS)
def test_a_new_stack_and_the_same_go_on_as_the_one_that_was_saved(name, layers):
    source, target = (STACKS[layers](name) for _ in "ab")
    latest = led_up(source)
    saved = pickle.dumps(ringstep.snapshot(source))
    expected = go_on(source)
    for each in target, source:
        result = ringstep.restore(each, pickle.loads(saved))
        assert_same(result if layers.startswith("sb3") else result[0], latest)
        assert_same(go_on(each), expected)


def test_an_observation_that_cannot_be_known_is_none():
    source, target = (stack(Summing)("Pendulum-v1") for _ in "ab")
    led_up(source)
    assert ringstep.restore(target, ringstep.snapshot(source)) is None
    assert_same(go_on(target), go_on(source))


def test_other_wrappers_are_refused_with_nothing_changed():
    source, target, twin, bare = (
        stack(*each)("Pendulum-v1") for each in ([Summing], [Paying], [Paying], [])
    )
    source.reset(seed=1), target.reset(seed=0), twin.reset(seed=0), bare.reset()
    for envs, saved, facts in [
        (target, source, [in_order("Summing", "Paying")]),
        (target, bare, ["without vector wrappers", "envs.unwrapped.restore"]),
        (bare, source, ["with vector wrappers", "envs.unwrapped.restore"]),
    ]:
        with pytest.raises(ValueError, match=naming(*facts)):
            ringstep.restore(envs, ringstep.snapshot(saved))
    assert_same(go_on(target), go_on(twin))
    with pytest.raises(TypeError, match=naming("ringstep", "vector env", "SyncVectorEnv")):
        ringstep.snapshot(Paying(gym.make_vec("Pendulum-v1", 2)))


def test_agents_as_rows():
    with ParallelVectorEnv([spread], num_workers=0) as envs:
        venv = vec_env.VecNormalize(envs.as_sb3())
        first = venv.reset()
        with pytest.raises(ringstep.Error, match="past the VecEnvWrappers"):
            venv.snapshot()
        saved, expected = ringstep.snapshot(venv), venv.step(np.ones(3, int))
        assert_same(ringstep.restore(venv, saved), first)
        assert_same(venv.step(np.ones(3, int)), expected)


class Waiting(gym.vector.VectorWrapper):
    def reset(self, **keywords):
        self.env.reset(**keywords)
        return self.env.step(ACTIONS[0])[::4]


class Randomising(gym.vector.VectorWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.pool = env

    def reset(self, **keywords):
        self.pool.set_attr("g", self.pool.get_attr("g")[0] + 1)
        return self.env.reset(**keywords)


class Stamping(gym.vector.VectorObservationWrapper):
    calls = 0

    def observations(self, observations):
        self.calls += 1
        observations[:, 0] = self.calls
        return observations


@pytest.mark.parametrize("wrapper", [Waiting, Randomising, Stamping])
def test_a_wrappers_reset_changes_nothing_that_was_restored(wrapper):
    envs = stack(wrapper)("Pendulum-v1")
    envs.reset(seed=0)
    last = envs.step(ACTIONS[1])[0].copy()
    saved, expected = ringstep.snapshot(envs), go_on(envs)
    result = ringstep.restore(envs, saved)
    assert result is None or (result[0] == last).all()
    assert_same(go_on(envs), expected)
