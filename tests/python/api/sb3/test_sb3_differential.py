"""Random sequences of calls give the same results on ShmVecEnv as on DummyVecEnv."""

import copy
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv

from compare import assert_same
from ringstep.sb3 import ShmVecEnv
from sb3_envs import (
    Scripted,
    SubTagged,
    Tagged,
    random_flat_space,
    random_leaf,
    random_value,
    wrapped,
)


class Reference(DummyVecEnv):
    def set_attr(self, attr_name, value, indices=None):
        """Gymnasium's rule, where SB3's own would hide the value from the env."""
        self.env_method("set_wrapper_attr", attr_name, value, indices=indices)


def random_indices(rng, size):
    several = rng.integers(-size, size, rng.integers(5))
    return [None, int(rng.integers(-size, size)), several.tolist(), several][rng.integers(4)]


def random_actions(rng, space, size):
    actions = [space.sample() for _ in range(size)]
    if isinstance(space, spaces.Dict | spaces.Tuple) or rng.random() < 0.2:
        return actions
    # Neither a foreign dtype nor a value outside the space may be touched.
    return np.array(actions) if rng.random() < 0.7 else np.array(actions, np.float64) + 1000.5


def random_call(rng, action_space, size):
    """A method's name, arguments and keywords."""
    if rng.random() < 0.6:
        return "step", [random_actions(rng, action_space, size)], {}
    chosen = {"indices": random_indices(rng, size)}
    options = [{"level": random_value(rng)} if rng.random() < 0.7 else {} for _ in range(size)]
    name = ["scale", "steps", "tag", "note"][rng.integers(4)]
    calls = [
        ("reset", [], {}),
        ("reset", [], {}),
        ("seed", [int(rng.integers(2**32))], {}),
        ("set_options", [[None, options[0], options][rng.integers(3)]], {}),
        ("get_attr", [name], chosen),
        ("has_attr", [name], {}),
        ("set_attr", ["scale", rng.uniform(1, 9)], chosen),
        ("set_attr", [["tag", "note"][rng.integers(2)], random_value(rng)], chosen),
        ("env_method", ["echo", random_value(rng)], {"key": random_value(rng), **chosen}),
        ("env_is_wrapped", [[Tagged, SubTagged][rng.integers(2)]], chosen),
    ]
    return calls[rng.integers(len(calls))]


def outcome(venv, name, args, keywords):
    try:
        result = getattr(venv, name)(*copy.deepcopy(args), **keywords)
    except AttributeError:
        assert name == "get_attr"
        result = "AttributeError"
    return result, copy.deepcopy((venv.reset_infos, venv._seeds, venv._options))


def random_factory(rng, index, observations, actions):
    factory = partial(Scripted, index, observations, actions)
    return [factory, wrapped(factory), wrapped(factory, Tagged)][rng.integers(3)]


@pytest.mark.parametrize("seed", range(24))
def test_random_calls_match_dummy_vec_env(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(1, 6))
    observations = random_flat_space(rng)
    actions = random_leaf(rng) if rng.random() < 0.7 else random_flat_space(rng)
    actions.seed(seed)
    factories = [random_factory(rng, index, observations, actions) for index in range(size)]
    calls = [("reset", [], {}), *(random_call(rng, actions, size) for _ in range(70))]

    theirs = Reference(factories)
    with ShmVecEnv(factories, num_workers=[0, 0, 0, 0, 2, 3][seed % 6]) as ours:
        # Every result is held to the end, so that one which a later call overwrites shows.
        outcomes = [(outcome(ours, *call), outcome(theirs, *call)) for call in calls]
    for number, pair in enumerate(outcomes):
        assert_same(*pair, f"call {number} ({calls[number][0]})")
