"""Replay in a pool: calls in mid-episode, time limits, global generators and PettingZoo's envs."""

import functools
import time

import numpy as np
import pytest

import faulty
import ringstep
from compare import assert_same
from facts import naming
from parallel_envs import spread
from ringstep.pettingzoo import ParallelVectorEnv
from state_envs import Holder


class Engine:
    """It cannot be saved."""

    def __init__(self):
        self.speed, self.raw = 0, memoryview(b"")


class Vehicle(Holder):
    def __init__(self, pause=0):
        super().__init__(engine=Engine(), winds=[1], pause=pause)

    def reset(self, *, seed=None, options=None):
        self.engine, self.wind = Engine(), max(self.winds)
        return super().reset(seed=seed)

    def push(self, by):
        self.engine.speed += by

    def step(self, action):
        time.sleep(self.pause)
        self.push(self.wind + sum(self.winds) + np.random.random())
        return np.zeros(1), self.engine.speed, self.engine.speed > 70, False, {}


make = functools.partial(ringstep.make_vec, Vehicle, 2, wrappers=[ringstep.Replay], num_workers=1)
CHANGES = {
    "set_attr": lambda envs: envs.set_attr("winds", [[2, 3], [4]]),
    "call": lambda envs: envs.call("push", 5),
    "apply": lambda envs: envs.apply(lambda env: setattr(env.unwrapped.engine, "speed", 9)),
    "a proxy": lambda envs: envs.envs[1].unwrapped.push(2),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("steps_after", [0, 2])
def test_a_change_in_mid_episode_is_made_again(change, steps_after):
    with make() as envs, make(num_workers=2) as other:
        envs.reset(seed=0)
        envs.step([0, 0])
        CHANGES[change](envs)
        envs.rollout(np.zeros((steps_after, 2), int))
        saved = envs.snapshot()
        expected = envs.rollout(np.zeros((40, 2), int))
        assert expected.terminated.any()
        other.restore(saved)
        for each, start in (envs, saved), (other, other.snapshot()):
            assert_same(each.rollout(np.zeros((40, 2), int), start=start).rewards, expected.rewards)


def test_a_call_that_steps_the_env_is_refused_until_a_reset():
    with make() as envs:
        envs.reset(seed=0)
        envs.apply(lambda env: env.step(0))
        with pytest.raises(ValueError, match=naming("ringstep.Replay", "call", "reset")):
            envs.snapshot()
        envs.reset()
        assert len(envs.snapshot()) == 2


def test_each_replayed_step_has_the_time_limit_to_itself():
    with ringstep.make_vec(
        Vehicle, 1, wrappers=[ringstep.Replay], pause=0.25, worker_timeout=2.5
    ) as envs:
        envs.reset(seed=0)
        envs.rollout(np.zeros((12, 1), int))
        envs.restore(envs.snapshot())
        assert envs.step([0])[1] > 24


def test_a_lost_episode():
    with make(max_restarts=1) as envs:
        envs.reset(seed=0)
        faulty.kill(envs.worker_pids[0])
        saved = envs.snapshot()
        expected = [envs.step([0, 0]) for _ in range(4)]
        envs.restore(saved)
        assert_same([envs.step([0, 0]) for _ in range(4)], expected)


def test_the_remedy_works_for_a_parallel_env():
    def unsaved():
        env = spread()
        env.unwrapped.engine = Engine()
        return env

    with ParallelVectorEnv([unsaved], num_workers=0) as envs:
        envs.reset(seed=0)
        with pytest.raises(TypeError, match=r"ringstep\.Replay"):
            envs.snapshot()
    source, target = (
        ParallelVectorEnv([lambda: ringstep.Replay(unsaved())], num_workers=each) for each in (0, 1)
    )
    with source, target:
        actions = {agent: [1] for agent in source.possible_agents}
        source.reset(seed=0)
        source.rollout([actions] * 3)
        target.restore(source.snapshot())
        assert_same(*([each.step(actions) for _ in range(30)] for each in (target, source)))
