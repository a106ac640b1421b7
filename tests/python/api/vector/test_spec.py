"""`envs.spec` after make_vec, against gym.make_vec's."""

import contextlib
import pickle
import sys
from collections import OrderedDict

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

import ringstep
from compare import assert_same
from sample_envs import Counting

WRAPPERS = [gym.wrappers.TimeAwareObservation]


def play(envs):
    with contextlib.closing(envs):
        envs.action_space.seed(0)
        return [envs.reset(seed=1), *(envs.step(envs.action_space.sample()) for _ in range(5))]


@pytest.mark.filterwarnings("ignore:.*latest versioned")
@pytest.mark.parametrize(
    ("env", "count", "keywords"),
    [
        ("Pendulum-v1", 3, {"g": 1.6, "max_episode_steps": 2, "wrappers": WRAPPERS}),
        ("CartPole", 2, {"vector_kwargs": {"autoreset_mode": AutoresetMode.SAME_STEP}}),
        ("gymnasium:CartPole-v1", 1, {}),
    ],
)
def test_the_spec_is_gymnasiums_and_makes_the_same_envs_again(env, count, keywords):
    theirs = gym.make_vec(env, count, "sync", **keywords)
    ours = ringstep.make_vec(env, count, num_workers=0, **keywords)
    assert ours.spec == theirs.spec
    again = [
        gym.make_vec(ours.spec),
        ringstep.make_vec(pickle.loads(pickle.dumps(ours.spec))),
        ringstep.make_vec(theirs.spec, num_workers=0),
    ]
    assert [each.spec for each in again] == [theirs.spec] * 3
    assert_same([play(each) for each in (ours, *again)], [play(theirs)] * 4)


@pytest.mark.parametrize("mode", [None, "async"])
def test_a_pools_options_are_kept_for_ringstep_and_from_gymnasium(mode):
    options = {"num_workers": 0, "autoreset_mode": "SameStep", "vectorization_mode": mode}
    with ringstep.make_vec("CartPole-v1", 2, **options) as envs:
        spec = envs.spec
    with ringstep.make_vec(spec) as again, contextlib.closing(gym.make_vec(spec)) as theirs:
        assert (type(again), again.num_workers) == (type(envs), 0)
        assert again.autoreset_mode == theirs.autoreset_mode == AutoresetMode.SAME_STEP


def test_arguments_beside_a_spec_replace_its_own():
    with ringstep.make_vec("Pendulum-v1", 3, g=1.6, num_workers=1) as envs:
        spec = EnvSpec.from_json(envs.spec.to_json())
    with ringstep.make_vec(spec, 2, g=3.7, num_workers=0) as envs:
        assert envs.get_attr("g") == (3.7, 3.7)
    assert gym.spec("Pendulum-v1").kwargs == {} and spec.kwargs["g"] == 1.6


class Namesake(Counting):
    def __init__(self, num_envs, num_workers, vectorization_mode, max_episode_steps):
        super().__init__()
        self.given = num_envs, num_workers, vectorization_mode, max_episode_steps


def test_an_envs_own_keywords_stay_its_own_whatever_their_names():
    own = {"num_envs": 7, "num_workers": 8, "vectorization_mode": "sync", "max_episode_steps": 9}
    spec = EnvSpec("Namesake-v0", Namesake, kwargs=own, disable_env_checker=True)
    with ringstep.make_vec(spec, 2, num_workers=0) as envs, ringstep.make_vec(envs.spec) as again:
        assert again.get_attr("given") == envs.get_attr("given") == ((7, 8, "sync", 9),) * 2


def test_a_module_that_only_workers_import_gives_its_spec(tmp_path, monkeypatch):
    (tmp_path / "moons.py").write_text(
        "import gymnasium as gym\n"
        "gym.register('Moon-v0', gym.spec('Pendulum-v1').entry_point, kwargs={'g': 1.6})"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with ringstep.make_vec("moons:Moon-v0", 2, num_workers=1) as envs:
        assert "moons" not in sys.modules
        np.testing.assert_equal(gym.make_vec(envs.spec).get_attr("g"), (1.6, 1.6))


def test_it_still_makes_a_single_env_and_yields_to_arguments_that_equal_their_defaults():
    given = {"g": 1.6, "max_episode_steps": 2, "autoreset_mode": AutoresetMode.SAME_STEP}
    with ringstep.make_vec("Pendulum-v1", 3, num_workers=0, **given) as envs:
        spec = envs.spec
    assert gym.make(spec).unwrapped.g == spec.make().unwrapped.g == 1.6
    with ringstep.make_vec(EnvSpec.from_json(spec.to_json()), num_workers=0) as envs:
        assert (envs.num_envs, envs.autoreset_mode) == (3, AutoresetMode.SAME_STEP)
    with ringstep.make_vec(spec, 1, autoreset_mode=AutoresetMode.NEXT_STEP) as envs:
        assert (envs.num_envs, envs.autoreset_mode) == (1, AutoresetMode.NEXT_STEP)


def test_a_registered_spec_is_left_alone_whatever_the_class_of_its_keywords():
    spec = EnvSpec("Moon-v0", gym.spec("Pendulum-v1").entry_point, kwargs=OrderedDict(g=1.6))
    ringstep.make_vec(spec, 2, num_workers=0, g=3.7).close()
    assert spec.kwargs == {"g": 1.6}


def test_the_class_that_a_released_specs_pickle_names_is_still_there():
    with ringstep.make_vec("CartPole-v1", 2, num_workers=0) as envs:
        assert pickle.loads(b"cringstep._vector_spec\n_Keywords\n.") is type(envs.spec.kwargs)
