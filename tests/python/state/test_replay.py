"""Replay plays the episode again, and is exact or loud."""

import copy
import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

from compare import assert_same
from facts import naming
from ringstep._state.replay import Replay
from ringstep._state.snapshotter import Snapshotter
from state_envs import NOTHING, Holder, assert_restores, play, transfer


class Engine:
    def __init__(self, generator):
        self.generator = generator
        self.start()

    def start(self):
        self.ticks = (each for each in itertools.count())


class Foreign(Holder):
    """It cannot be saved, and has a generator and a count that outlast its episodes."""

    def __init__(self):
        super().__init__(engine=Engine(np.random.default_rng()), episodes=0, gain=1)

    def reset(self, *, seed=None, options=None):
        self.engine.start()
        self.episodes += 1
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, *_ = super().step(action)
        reward += next(self.engine.ticks) + self.engine.generator.random() + self.episodes
        return observation, reward, False, False, {"gain": self.gain}


def test_state_that_outlasts_episodes_and_wrappers_on_both_sides():
    def make():
        inner = wrappers.NormalizeObservation(wrappers.TimeLimit(Foreign(), 5))
        return wrappers.StickyAction(wrappers.NormalizeReward(Replay(inner)), 0.5)

    assert_restores(make, before=13)


def test_a_restored_env_can_be_saved_again():
    (env := Replay(Foreign())).reset(seed=0)
    action = np.zeros(2)
    for _ in range(3):
        action += 1  # The caller may use its array again.
        env.step(action)
    env.unwrapped.gain = 3
    target = transfer(transfer(env, Replay(Foreign())), Replay(Foreign()))
    assert_same(play(target, [1, 2], 0), play(env, [1, 2], 0))


def test_it_changes_no_result_and_can_be_copied():
    env, plain = Replay(gym.make("CartPole-v1")), gym.make("CartPole-v1")
    assert_same(env.reset(seed=0, options={"low": 0}), plain.reset(seed=0, options={"low": 0}))
    assert_same(play(copy.deepcopy(env), [0] * 30), play(plain, [0] * 30))
    assert isinstance(gym.make(env.spec), Replay)


def test_another_outcome_is_an_error():
    class Unruly(Holder):
        def step(self, action):
            return np.random.default_rng().random(1), 0.0, False, False, {}

    (env := Replay(Unruly())).reset(seed=0)
    env.step(0)
    facts = naming("Unruly", "other results", "ringstep.register_state")
    with pytest.raises(ValueError, match=facts):
        transfer(env, Replay(Unruly()))


def test_there_is_nothing_to_save_after_a_step_that_raised():
    (env := Replay(Holder(lambda _: 1 / 0))).reset(seed=0)
    with pytest.raises(ZeroDivisionError):
        env.step(0)
    with pytest.raises(ValueError, match=naming("ringstep.Replay", "raised", "reset")):
        Snapshotter(env).save(NOTHING)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name, steps", [("LunarLander-v3", 100), ("BipedalWalker-v3", 100), ("CarRacing-v3", 3)]
)
def test_box2d_several_episodes_deep(name, steps):
    assert_restores(lambda: Replay(gym.make(name, max_episode_steps=steps)), 3 * steps + 1, steps)


@pytest.mark.heavy
def test_bare_box2d_is_refused():
    with pytest.raises(TypeError, match=naming("LunarLander.world", "b2World", "ringstep.Replay")):
        Snapshotter(gym.make("LunarLander-v3")).save(NOTHING)


@pytest.mark.heavy
def test_pybullet_is_refused_unless_it_is_replayed():
    import pybullet

    class Ball(Holder):
        def __init__(self):
            super().__init__(client=pybullet.connect(pybullet.DIRECT))

        def reset(self, *, seed=None, options=None):
            where = {"physicsClientId": self.client}
            pybullet.resetSimulation(**where)
            shape = pybullet.createCollisionShape(pybullet.GEOM_SPHERE, **where)
            self.ball = pybullet.createMultiBody(1, shape, **where)
            return super().reset(seed=seed)

        def step(self, action):
            pybullet.setGravity(0, 0, action, physicsClientId=self.client)
            pybullet.stepSimulation(self.client)
            place = pybullet.getBasePositionAndOrientation(self.ball, self.client)[0]
            return np.array(place[2:]), 0.0, False, False, {}

        def close(self):
            pybullet.disconnect(self.client)

    with pytest.raises(TypeError, match=naming("Ball", "cannot be saved exactly", "pybullet")):
        Snapshotter(env := Ball()).save(NOTHING)
    env.close()
    assert_restores(lambda: Replay(Ball()))
