"""A vector class has the envs' `reward_space`, which MO-Gymnasium's vector wrappers read."""

import gymnasium as gym
import pytest

import ringstep
from ringstep.sb3 import as_sb3

SPACE = gym.spaces.Box(0, 1, (2,))


def two_objectives():
    env = gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: [reward, 0.0])
    env.unwrapped.reward_space = SPACE
    return env


def test_it_is_that_of_one_env():
    with ringstep.make_vec(two_objectives, 3, num_workers=1) as envs:
        assert gym.vector.VectorWrapper(envs).unwrapped.reward_space == SPACE
        assert as_sb3(envs).reward_space == SPACE


@pytest.mark.parametrize("name", ["CartPole-v1", "ringstep/CartPole-v1"])
def test_other_envs_have_none_and_may_be_given_one(name):
    with ringstep.make_vec(name, 2, num_workers=0) as envs:
        assert not hasattr(envs, "reward_space")
    assert not hasattr(envs, "reward_space")
    envs.reward_space = SPACE
    assert envs.reward_space is SPACE
