"""The two keywords that make_vec keeps for itself, unless the env has them."""

import gymnasium as gym
import pytest
from gymnasium.vector import AutoresetMode

import ringstep
from facts import naming
from sample_envs import Counting


class Declaring(Counting):
    def __init__(self, vectorization_mode=None, vector_kwargs=None):
        super().__init__()
        self.given = vectorization_mode, vector_kwargs


@pytest.mark.parametrize("env", ["CartPole-v1", "ringstep/CartPole-v1", Counting])
def test_vector_kwargs_go_to_the_vector_env(env):
    more = {"num_workers": 1, "autoreset_mode": "SameStep"}
    with ringstep.make_vec(env, 3, vectorization_mode=None, vector_kwargs=more) as envs:
        assert (envs.num_workers, envs.autoreset_mode) == (1, AutoresetMode.SAME_STEP)


@pytest.mark.parametrize("named_by", ["class", "id", "spec", "path", "latest"])
def test_an_env_that_declares_them_gets_them(named_by, monkeypatch):
    entry_point = f"{__name__}:Declaring" if named_by == "path" else Declaring
    spec = gym.envs.registration.EnvSpec("Declaring-v0", entry_point, disable_env_checker=True)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    env = {"class": Declaring, "spec": spec, "latest": "Declaring"}.get(named_by, spec.id)
    with ringstep.make_vec(env, vectorization_mode="own", vector_kwargs=7, num_workers=0) as envs:
        assert envs.get_attr("given") == (("own", 7),)


@pytest.mark.parametrize(
    ("keywords", "kind", "facts"),
    [
        (
            {"vectorization_mode": "threads"},
            ValueError,
            ["vectorization_mode", "None", '"async"', '"vector_entry_point"', '"ray"', "threads"],
        ),
        ({"vector_kwargs": [1]}, TypeError, ["vector_kwargs", "dict", "[1]"]),
        ({"vector_kwargs": {"num_nodes": 2}}, TypeError, ["unexpected", "'num_nodes'"]),
        (
            {"num_workers": 1, "vector_kwargs": {"num_workers": 2}},
            ValueError,
            ["num_workers", "twice", "vector_kwargs"],
        ),
    ],
)
@pytest.mark.parametrize("env", ["CartPole-v1", "ringstep/CartPole-v1"])
def test_bad_values_are_refused(env, keywords, kind, facts):
    with pytest.raises(kind, match=naming(*facts)):
        ringstep.make_vec(env, 2, **keywords)
