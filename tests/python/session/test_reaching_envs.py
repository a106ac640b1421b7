"""Attributes, proxies, apply, and the arguments of automatic resets."""

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from facts import naming
from sample_envs import Counting, Opaque


@pytest.fixture
def envs():
    with ringstep.make_vec(Counting, 3, length=1, wrappers=[gym.Wrapper], num_workers=2) as envs:
        envs.reset()
        yield envs


def test_set_attr_reaches_the_layer_that_owns_the_name(envs):
    envs.set_attr("gain", [1, 2, 3])
    envs.set_attr("novel", np.arange(3))
    assert envs.step([0, 0, 0])[1].tolist() == [1, 2, 3]
    assert (
        envs.apply(lambda env: ("novel" in vars(env), "gain" in vars(env))) == [(True, False)] * 3
    )
    assert envs.get_attr("novel")[2].tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match=naming("2 values", "3 envs")):
        envs.set_attr("gain", (1, 2))


def test_get_attr_calls_a_method_as_gymnasiums_does(envs):
    assert envs.get_attr("pid") == (envs.worker_pids[0], *[envs.worker_pids[1]] * 2)


def test_a_failed_call_fails_alone(envs):
    with pytest.raises(AttributeError, match="gian") as caught:
        envs.get_attr("gian")
    assert isinstance(caught.value.__cause__, ringstep.EnvError)
    with pytest.raises(TypeError, match="pickle"):
        envs.apply(lambda env: (x for x in ()))
    with pytest.raises(ValueError, match="bypass"):
        envs.call("reset")
    assert envs.step([0, 0, 0])[1].tolist() == [1, 1, 1]


def test_a_proxy_reads_writes_and_calls_through(envs):
    envs.envs[1].unwrapped.gain = 5
    envs.envs[-1].gain = 7
    assert envs.step([0, 0, 0])[1].tolist() == [1, 5, 7]
    assert [env.scaled(2, plus=1) for env in envs.envs] == [3, 11, 15]
    assert envs.envs[0].env.observation_space == Counting.observation_space
    assert not hasattr(envs.envs[0], "missing")
    with pytest.raises(IndexError):
        envs.envs[3]


def test_apply_takes_arguments_and_ids_and_carries_any_object(envs):
    envs.set_attr("gain", [1, 2, 3])
    results = envs.apply(
        lambda env, x: Opaque(env.unwrapped.gain * x.payload), Opaque(10), env_ids=[2, 0, 2]
    )
    assert [result.payload for result in results] == [30, 10, 30]


def test_a_large_argument_and_reply_pass_a_step_in_flight(envs):
    envs.send([0, 0, 0])
    data = np.arange(10**6)
    assert all((copy == data).all() for copy in envs.apply(lambda env, x: x, data))
    assert sorted(envs.recv(3).env_ids) == [0, 1, 2]


def test_automatic_resets_take_seeds_and_options(envs):
    def next_resets():
        envs.step([0, 0, 0])
        envs.step([0, 0, 0])
        last = [resets[-1] for resets in envs.get_attr("resets")]
        return [{key: value for key, value in each.items() if value} for each in last]

    envs.set_autoreset(options=[{"level": 1}, {"level": 2}], env_ids=[2, 1])
    envs.set_autoreset(seed=10, env_ids=[0, 1], once=True)
    assert next_resets() == [{"seed": 10}, {"seed": 11}, {"options": {"level": 1}}]
    for _ in range(2):
        assert next_resets() == [{}, {"options": {"level": 2}}, {"options": {"level": 1}}]
    envs.set_autoreset()
    assert next_resets() == [{}] * 3


def test_a_single_view_has_raw_semantics_and_leaves_the_pool_open(envs):
    env = envs.as_single(1)
    with pytest.raises(gym.error.ResetNeeded, match="another view"):
        env.step(0)
    env.reset(seed=4)
    assert env.step(1)[1:] == (1.0, True, False, {})
    with pytest.raises(gym.error.ResetNeeded, match="env 1"):
        env.step(0)
    env.reset()
    env.close()
    with pytest.raises(gym.error.ResetNeeded, match="env 1"):
        envs.step([0, 0, 0])
    envs.reset(options={"reset_mask": np.array([False, True, False])})
    assert envs.step([0, 0, 0])[2].all()
