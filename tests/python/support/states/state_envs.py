"""Envs for the tests of saved states, and the comparison with an env that never stopped."""

import copy

import gymnasium as gym
import numpy as np

from compare import assert_same
from ringstep._state.snapshotter import Snapshotter

NOTHING = (None, {})  # as the latest observation and info
NOISE = np.random.default_rng(0)


class Holder(gym.Env):
    """Has the given attributes. `act(env)` runs in each step, and its result is the info's."""

    def __init__(self, act=None, **attributes):
        self.observation_space = gym.spaces.Box(-1, 1, (1,), np.float64)
        self.action_space = gym.spaces.Discrete(3)
        self.act = act
        vars(self).update(attributes)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 1), {}

    def step(self, action):
        info = {"result": self.act(self)} if self.act else {}
        return self.np_random.uniform(-1, 1, 1), float(np.sum(action)), False, False, info


class HoldsModulesGenerator(Holder):
    def __init__(self):
        super().__init__(noise=NOISE)

    def step(self, action):
        return np.zeros(1), self.noise.random(), False, False, {}


def actions_for(env, count, seed=0):
    space = copy.deepcopy(env.action_space)
    space.seed(seed)
    return [space.sample() for _ in range(count)]


def play(env, actions, reset_at=None):
    """The results, without wall-clock times. Its resets have no seed."""
    results = []
    for step, action in enumerate(actions):
        results.append(result := copy.deepcopy(env.step(action)))
        result[4].get("episode", {}).pop("t", None)
        if result[2] or result[3] or step == reset_at:
            results.append(copy.deepcopy(env.reset()))
    return results


def transfer(source, target):
    Snapshotter(target).prepare(Snapshotter(source).save(NOTHING))()
    return target


def assert_restores(make, before=12, after=12):
    """Into a new env, a used one and the env itself, each time from the same bytes."""
    env, used = make(), make()
    snapshotters = {id(each): Snapshotter(each) for each in (env, used)}
    env.reset(seed=1)
    play(env, actions_for(env, before, 1), reset_at=before // 3)
    state = snapshotters[id(env)].save(NOTHING)
    actions = actions_for(env, after, 2)
    expected = play(env, actions, reset_at=after // 2)
    used.reset(seed=2)
    play(used, actions_for(env, before // 2, 3))
    for target in make(), used, env:
        (snapshotters.get(id(target)) or Snapshotter(target)).prepare(state)()
        assert_same(play(target, actions, reset_at=after // 2), expected)
        target.close()
