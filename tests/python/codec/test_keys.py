"""Each leaf reaches its own key, whatever order and spelling equal spaces give their keys."""

import enum
import functools
import os

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

import ringstep
from compare import assert_same
from facts import in_order, naming
from odd_spaces import Fixed, dict_space
from on_system import SIGKILL

TEXT, NUMBER = spaces.Text(9), spaces.Discrete(99)


class Side(enum.StrEnum):
    LEFT = "left"


class Key:
    """Prints as its address."""

    def __init__(self, number):
        self.number = number

    def __eq__(self, other):
        return isinstance(other, Key) and other.number == self.number

    def __hash__(self):
        return self.number


def keyed(keys, order, sort_keys=True):
    """Key i has the number i and the text of i, in spaces that list the keys in this order."""
    leaves = spaces.Tuple((NUMBER, TEXT))
    space = dict_space([(keys[i], leaves) for i in order], sort_keys)
    return Fixed(space, {keys[i]: (np.int64(i), str(i)) for i in order}, space, terminated=True)


def actions_for(keys, size):
    return {key: ([10 + i] * size, [f"act{i}"] * size) for i, key in enumerate(keys)}


def test_leaves_keep_their_keys_in_every_worker():
    keys = ["z", "a", 1, "1", "a\0b", "\ud800", Key(1), Key(2), frozenset("abcdef"), 2, "left"]
    equal_keys = [*keys[:-2], 2.0, Side.LEFT]
    count = len(keys)
    factories = [
        functools.partial(keyed, keys, range(count)),
        functools.partial(keyed, keys, [*range(3, count), 0, 1, 2]),
        functools.partial(keyed, equal_keys, range(count)[::-1]),
        functools.partial(keyed, keys, range(count)),
    ]
    sync = SyncVectorEnv(factories, autoreset_mode="SameStep")
    with ringstep.ShmVectorEnv(factories, autoreset_mode="SameStep", num_workers=2) as envs:
        assert_same(envs.reset(), sync.reset())
        actual, expected = (each.step(actions_for(keys, 4)) for each in (envs, sync))
        assert_same(actual[0], expected[0])
        assert list(actual[4]["final_obs"]) == list(expected[4]["final_obs"])
        assert_same(envs.get_attr("actions"), sync.get_attr("actions"))


def test_a_key_with_a_slash_is_not_a_path():
    def make(order):
        items = [("a/b", NUMBER), ("a", spaces.Dict(b=NUMBER)), ("a/b'", NUMBER)][::order]
        return Fixed(spaces.Dict(items), {"a/b": 1, "a": {"b": 2}, "a/b'": 3})

    factories = [functools.partial(make, order) for order in (1, -1)]
    with ringstep.ShmVectorEnv(factories, num_workers=2) as envs:
        assert_same(envs.reset(), SyncVectorEnv(factories).reset())


@pytest.mark.parametrize("sort_keys", [True, False])
@pytest.mark.parametrize("cls", [ringstep.ShmVectorEnv, ringstep.AsyncVectorEnv])
def test_an_action_has_the_key_order_of_the_batched_space(cls, sort_keys):
    factories = [
        functools.partial(keyed, "abc", order, sort_keys) for order in ([1, 2, 0], [2, 1, 0])
    ]
    sync = SyncVectorEnv(factories)
    with cls(factories, num_workers=2) as envs:
        for each in (envs, sync):
            assert each.reset()[0]["a"][1] == ("0", "0")
            each.step(actions_for("cab", 2))
        assert_same(envs.get_attr("actions"), sync.get_attr("actions"))


def test_a_single_view_passes_an_actions_keys_in_the_order_given():
    space = spaces.Tuple([spaces.Dict([("b", NUMBER), ("a", spaces.Dict(x=TEXT, y=NUMBER))])])
    actions = [({"b": 1, "a": {"y": 2, "x": "3"}},), ({"a": {"x": "3", "y": 2}, "b": 1},)]
    with ringstep.make_vec(lambda: Fixed(action_space=space), 2, num_workers=0) as envs:
        env = envs.as_single(1)
        env.reset()
        for action in actions:
            env.step(action)
        assert_same(envs.get_attr("actions")[1], actions)


def test_a_later_view_is_not_misled_by_an_edit_of_the_space():
    with ringstep.make_vec(lambda: keyed("ab", [0, 1]), 1, num_workers=0) as envs:
        parts = envs.single_observation_space.spaces
        parts["a"] = parts.pop("a")
        assert envs.as_single(0).reset()[0] == {"a": (0, "0"), "b": (1, "1")}


def test_a_replacement_worker_may_list_the_keys_in_another_order(tmp_path):
    def make():
        order = [1, 0] if (tmp_path / "built").exists() else [0, 1]
        (tmp_path / "built").touch()
        return keyed("ab", order, sort_keys=False)

    with ringstep.ShmVectorEnv([make], num_workers=1, max_restarts=1) as envs:
        before = envs.reset()[0]
        os.kill(envs.worker_pids[0], SIGKILL)
        assert_same(envs.reset()[0], before)
        envs.step(actions_for("ab", 1))
        assert envs.stats()["restarts"] == 1
        assert_same(envs.get_attr("actions"), ([{"a": (10, "act0"), "b": (11, "act1")}],))


@pytest.mark.parametrize("workers", [0, 2])
def test_envs_whose_values_have_other_keys_are_refused(workers):
    factories = [lambda key=key: Fixed(spaces.Dict({key: TEXT})) for key in "ab"]
    facts = naming("env 1:", in_order("observation space", "Dict('b'"))
    with pytest.raises(RuntimeError, match=facts) as raised:
        ringstep.ShmVectorEnv(factories, num_workers=workers)
    assert isinstance(raised.value, ringstep.Error)


@pytest.mark.parametrize("empty", [[[], []], np.zeros((2, 0))], ids=["list", "array"])
def test_an_empty_action_does_not_shift_those_after_it(empty):
    space = spaces.Tuple((spaces.Box(0, 1, (0,)), NUMBER, TEXT))
    factories = [lambda: Fixed(action_space=space)] * 2
    sync = SyncVectorEnv(factories)
    with ringstep.ShmVectorEnv(factories, num_workers=0) as envs:
        for each in (envs, sync):
            each.reset()
            each.step((empty, [1, 2], ["x", "y"]))
        assert_same(envs.get_attr("actions"), sync.get_attr("actions"))
