"""A restore does not override the keywords that this pool's envs were made with."""

import functools

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from facts import in_order, naming
from state_envs import Holder


class Keyed(Holder):
    def __init__(self, size=3, table=None, path=None):
        super().__init__(size=size, table=table, path=path)


def restored(first, second, **options):
    """Each is an env and its keywords. Returns the second's attributes after the restore."""
    source, target = (
        ringstep.make_vec(env, 1, num_workers=0, **keywords) for env, keywords in (first, second)
    )
    with source, target:
        source.reset(seed=0)
        target.restore(source.snapshot(), **options)
        return target.apply(lambda env: vars(env.unwrapped))[0]


@pytest.mark.parametrize(
    ("env", "saved", "own", "facts"),
    [
        ("Pendulum-v1", {"g": 3.0}, {"g": 2.0}, ["g", 3.0, 2.0]),
        ("Pendulum-v1", {}, {"g": 2.0}, ["g", 10.0, 2.0]),
        ("Pendulum-v1", {"max_episode_steps": 7}, {}, ["max_episode_steps", 7, 200]),
        (Keyed, {"path": "old"}, {"path": "new"}, ["path", "'old'", "'new'"]),
        (Keyed, {"table": np.zeros(3)}, {"table": np.ones(3)}, ["table"]),
        (Keyed, {"table": gym.spaces.Discrete(2)}, {"table": gym.spaces.Discrete(3)}, ["table"]),
        (Keyed, {"table": np.sin}, {"table": np.cos}, ["table"]),
        (Keyed, {"table": lambda: 1}, {"table": lambda: 2}, ["table"]),
        (Keyed, {"table": {"a": [1]}}, {"table": {"a": [2]}}, ["table"]),
    ],
)
def test_other_keywords_are_refused_by_name(env, saved, own, facts):
    with pytest.raises(ValueError, match=naming(in_order(*facts), 'keywords="saved"')):
        restored((env, saved), (env, own))


def test_the_saved_ones_can_be_asked_for():
    assert (
        restored(("Pendulum-v1", {"g": 3.0}), ("Pendulum-v1", {"g": 2.0}), keywords="saved")["g"]
        == 3
    )
    with pytest.raises(ValueError, match=naming("keywords", '"same"', '"saved"')):
        restored((Keyed, {}), (Keyed, {}), keywords=True)


@pytest.mark.parametrize(
    ("env", "saved", "own"),
    [
        ("Pendulum-v1", {"g": 10}, {"render_mode": "rgb_array", "max_episode_steps": 200}),
        (Keyed, {"size": np.int64(3)}, {}),
        (Keyed, {"table": {"a": 1, "b": (2,)}}, {"table": {"b": [2.0], "a": 1}}),
    ],
)
def test_the_same_keywords_in_another_spelling(env, saved, own):
    assert restored((env, saved), (env, own))


def test_unknown_keywords_are_the_saved_ones():
    assert restored((lambda: Keyed(5), {}), (Keyed, {"size": 4}))["size"] == 5


def test_within_a_pool_a_state_goes_to_any_env_and_takes_its_keywords_along():
    factories = [functools.partial(gym.make, "Pendulum-v1", g=each) for each in (1.0, 2.0)]
    with (
        ringstep.ShmVectorEnv(factories, num_workers=0) as envs,
        ringstep.ShmVectorEnv(factories, num_workers=0) as other,
    ):
        envs.reset(seed=0)
        other.restore(envs.snapshot())
        envs.restore(envs.snapshot(0), [1])
        assert envs.get_attr("g") == (1.0, 1.0)
        with pytest.raises(ValueError, match=naming("env 1:", in_order("g", 1.0, 2.0))):
            other.restore(envs.snapshot())
