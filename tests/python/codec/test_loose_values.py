"""What SyncVectorEnv accepts from envs and as actions, though it is not of the usual type."""

import collections
import decimal
import enum
import fractions
import functools
import types

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import ringstep
from compare import assert_same
from facts import in_order, naming
from odd_spaces import Card, Cards, Columns, Fixed, Hand, HandCards


class Move(enum.Enum):
    LEFT = 0


class Items:
    def items(self):
        return [("score", 1)]


def assert_same_as_sync(make, actions=lambda: [0, 1], **options):
    sync = SyncVectorEnv([make] * 2, **options)
    with ringstep.ShmVectorEnv([make] * 2, num_workers=0, **options) as envs:
        assert_same(envs.reset(), sync.reset())
        for _ in range(3):
            assert_same(envs.step(actions()), sync.step(actions()))
        assert_same(envs.get_attr("actions"), sync.get_attr("actions"))


@pytest.mark.parametrize(
    "reward",
    [decimal.Decimal("0.1"), fractions.Fraction(1, 3), 10**30, "1.5", np.longdouble(2), True],
)
def test_a_reward_is_whatever_makes_a_float(reward):
    assert_same_as_sync(functools.partial(Fixed, reward=reward))


@pytest.mark.parametrize("name", ["terminated", "truncated"])
@pytest.mark.parametrize("flag", [None, 2, -1, 0.5, "", "fell", np.array([0]), np.array([[3]])])
def test_a_flag_is_whatever_has_a_truth(name, flag):
    assert_same_as_sync(functools.partial(Fixed, **{name: flag}))


@pytest.mark.parametrize("info", [Items(), types.MappingProxyType({"score": 1})])
def test_an_info_is_whatever_has_items(info):
    items = dict(info.items())
    kind = Items if isinstance(info, Items) else lambda: types.MappingProxyType(items)
    assert_same_as_sync(lambda: Fixed(info=kind()))


@pytest.mark.parametrize("sequence", [list, iter, collections.deque])
def test_a_result_is_whatever_unpacks(sequence):
    def make():
        env = Fixed()
        env.sequence = sequence
        return env

    assert_same_as_sync(make)


@pytest.mark.parametrize(
    "actions",
    [
        lambda: (action for action in (1, 2)),
        lambda: range(2),
        lambda: collections.deque([1, True]),
        lambda: {"a": 1, "b": 2}.values(),
        lambda: np.array([1, 2.5], object),
        lambda: [fractions.Fraction(1, 2), 10**30],
        lambda: [Move.LEFT, 1],
    ],
)
def test_actions_are_whatever_has_a_number_for_each_env(actions):
    assert_same_as_sync(Fixed, actions)


def test_a_space_without_equality_may_be_shared_by_all_envs():
    class Anything(gym.Space):
        pass

    space = spaces.Dict(thing=Anything())
    assert_same_as_sync(lambda: Fixed(space, {"thing": "x"}))


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["plain", "tracked", "bfloat16"])
def test_torch_tensors_serve_as_rewards_flags_and_actions(kind):
    import torch

    def factory():
        rewards = {
            "plain": torch.tensor(1.5),
            "tracked": (torch.ones(1, requires_grad=True) * 1.5)[0],
            "bfloat16": torch.tensor(1.5, dtype=torch.bfloat16),
        }
        return Fixed(reward=rewards[kind], terminated=torch.tensor([2]))

    with ringstep.make_vec(factory, 2, num_workers=0) as envs:
        envs.reset()
        _, rewards, terminated, *_ = envs.step(torch.ones(2, requires_grad=True))
        assert rewards.tolist() == [1.5, 1.5] and terminated.all()
        assert envs.get_attr("actions") == ([1], [1])


def two_objectives(change=None):
    env = Fixed(spaces.Text(1), "x", reward=np.array([1.0, 2.0]), terminated=True)
    env.reward_space = spaces.Box(0, 9, (2,))
    return env if change is None else gym.wrappers.TransformReward(env, change)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("change", [np.sum, lambda reward: float("nan"), lambda reward: 0])
def test_a_wrapper_may_make_a_vector_reward_a_scalar(change, mode):
    assert_same_as_sync(lambda: two_objectives(change), autoreset_mode=mode)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (np.sum, 3.0),
        (lambda reward: reward * 2, [2.0, 4.0]),
        (lambda reward: reward[:1], [1.0]),
        (lambda reward: [*reward, fractions.Fraction(1, 2)], [1.0, 2.0, 0.5]),
        (lambda reward: reward * np.nan, [np.nan, np.nan]),
    ],
)
def test_rewards_have_the_shape_that_the_wrapper_gives(change, expected):
    batch = np.array([expected] * 2)
    with ringstep.make_vec(lambda: two_objectives(change), 2, num_workers=0) as envs:
        envs.reset()
        assert_same(envs.step([0, 0])[1], batch)
        assert_same(envs.step([0, 0])[1], np.zeros_like(batch))
        envs.send([0], [0])
        envs.send_reset([1])
        received = envs.recv(2)
        assert_same(
            received.rewards[received.env_ids.argsort()],
            np.stack([batch[0], np.zeros_like(batch[0])]),
        )
        assert_same(envs.recv(0).rewards, batch[:0])
        env = envs.as_single(1)
        env.reset()
        assert_same(env.step(0)[1], batch[0] if batch.ndim > 1 else expected)


@pytest.mark.parametrize("order", [1, -1])
def test_only_some_envs_need_have_a_reward_space_if_all_give_scalars(order):
    factories = [lambda: two_objectives(np.sum), lambda: Fixed(spaces.Text(1), "y", reward=5)]
    with ringstep.ShmVectorEnv(factories[::order], num_workers=2) as envs:
        envs.reset()
        assert envs.step([0, 0])[1].tolist() == [3, 5][::order]


@pytest.mark.parametrize("workers", [0, 2])
def test_rewards_of_two_shapes_are_refused(workers):
    factories = [lambda: two_objectives(np.sum), two_objectives]
    with ringstep.ShmVectorEnv(factories, num_workers=workers) as envs:
        envs.reset()
        with pytest.raises(ValueError, match=naming("reward", in_order("shape", "(2,)", "()"))):
            envs.step([0, 0])


@pytest.mark.parametrize("rewards", [[[1, 2, 3]], [[1, 2], 0.0]], ids=["first", "later"])
def test_a_bare_envs_reward_must_keep_to_its_space(rewards):
    with ringstep.make_vec(two_objectives, 1, num_workers=0, autoreset_mode="SameStep") as envs:
        envs.reset()
        facts = naming("reward", in_order(np.shape(rewards[-1]), "space", "(2,)"))
        with pytest.raises(ValueError, match=facts):
            for reward in rewards:
                envs.apply(lambda env, reward=reward: env.result.update(reward=reward))
                envs.step([0])


class Pair(spaces.Dict):
    """Its batch is a list of pairs."""


gym.vector.utils.concatenate.register(
    Pair, lambda space, items, out: [(int(item["n"]), item["card"]) for item in items]
)
OWN = spaces.Dict(card=HandCards(), column=Columns(0, 9, (3,)), plain=Cards())
ONE = {"card": Card(1), "column": np.array([1, 2, 3], np.float32), "plain": Card(2)}


def test_a_space_may_have_its_own_batch_format():
    actions = {"card": Hand([4, 5]), "column": np.eye(3, 2), "plain": (Card(6), Card(7))}
    assert_same_as_sync(lambda: Fixed(OWN, ONE, OWN), lambda: actions)
    pair = Pair(n=spaces.Discrete(3), card=HandCards())
    assert_same_as_sync(lambda: Fixed(pair, {"n": 2, "card": Card(1)}))


def test_a_drop_in_gives_a_space_its_own_batch_format():
    factories = [lambda: Fixed(HandCards(), Card(1), HandCards())] * 2
    with ringstep.AsyncVectorEnv(factories, shared_memory=False, num_workers=0) as envs:
        envs.reset()
        assert envs.step(Hand([4, 5]))[0] == Hand([1, 1])
        assert envs.get_attr("actions") == ([Card(4)], [Card(5)])


def test_single_views_empty_batches_and_episodes_of_a_space_with_its_own_batch_format():
    with ringstep.make_vec(lambda: Fixed(OWN, ONE, OWN, terminated=True), 2, num_workers=0) as envs:
        env = envs.as_single(0)
        env.reset()
        assert_same(env.step(ONE)[0], ONE)
        assert_same(envs.get_attr("actions")[0], [ONE])
        assert envs.recv(0).obs["column"].shape == (3, 0)
        [episode] = ringstep.run_episodes(envs, lambda observations: observations, 1)
    assert episode.observations["card"] == Hand([1, 1])
    assert_same(episode.actions["column"], ONE["column"][:, None])


@pytest.mark.heavy
def test_sb3s_class_takes_summed_rewards_and_an_action_for_each_env():
    from ringstep.sb3 import ShmVecEnv

    def make(action_space):
        env = two_objectives(np.sum)
        env.unwrapped.action_space = action_space
        return env

    keyed = spaces.Dict([("b", HandCards()), ("a", spaces.Discrete(3))])
    for space, action in ((HandCards(), Card(1)), (keyed, {"b": Card(1), "a": 2})):
        with ShmVecEnv([functools.partial(make, space)] * 2, num_workers=0) as venv:
            venv.reset()
            assert_same(venv.step([action] * 2)[1], np.full(2, 3, np.float32))
            assert_same(venv.get_attr("actions"), [[action]] * 2)
