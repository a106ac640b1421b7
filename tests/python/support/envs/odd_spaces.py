"""Custom spaces, and envs whose equal spaces list their keys in different orders."""

import copy
import dataclasses

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate


@dataclasses.dataclass(frozen=True)
class Card:
    rank: int


class Cards(gym.Space):
    """Registers nothing, so a batch is a tuple of cards."""

    def sample(self, mask=None):
        return Card(int(self.np_random.integers(99)))

    def contains(self, value):
        return isinstance(value, Card)

    def __eq__(self, other):
        return type(other) is type(self)


class HandCards(Cards):
    """A batch is a Hand."""


@dataclasses.dataclass
class Hand:
    """Has no length and no items, so only its space can take it apart."""

    ranks: list


class Hands(gym.Space):
    def __init__(self, size):
        super().__init__()
        self.size = size

    def sample(self, mask=None):
        return Hand(self.np_random.integers(99, size=self.size).tolist())

    def contains(self, value):
        return isinstance(value, Hand) and len(value.ranks) == self.size

    def __eq__(self, other):
        return isinstance(other, Hands) and other.size == self.size


batch_space.register(HandCards, lambda space, n=1: Hands(n))
concatenate.register(HandCards, lambda space, cards, out: Hand([card.rank for card in cards]))
iterate.register(Hands, lambda space, hand: map(Card, hand.ranks))


class Columns(spaces.Box):
    """A Box whose batches have the envs on their last axis."""


class ColumnBatches(spaces.Box):
    pass


batch_space.register(Columns, lambda space, n=1: ColumnBatches(0, 9, (*space.shape, n)))
create_empty_array.register(Columns, lambda space, n=1, fn=np.zeros: fn((*space.shape, n), "f4"))
concatenate.register(Columns, lambda space, items, out: np.stack(list(items), -1, out))
iterate.register(ColumnBatches, lambda space, batch: iter(np.moveaxis(batch, -1, 0)))


def dict_space(items, sort_keys):
    """It keeps the order of `items`. An older Gymnasium has no `sort_keys`, and always sorts."""
    keywords = {"sort_keys": sort_keys} if hasattr(spaces.Dict(), "sort_keys") else {}
    return spaces.Dict(items, **keywords)


def shuffled(space, random):
    """An equal space with the keys of each Dict in a random order."""
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple([shuffled(part, random) for part in space.spaces])
    if not isinstance(space, spaces.Dict):
        return copy.deepcopy(space)
    items = [(key, shuffled(part, random)) for key, part in space.spaces.items()]
    order = random.permutation(len(items))
    return dict_space([items[place] for place in order], getattr(space, "sort_keys", True))


class Shuffled(gym.Env):
    """Random observations and endings. Its info shows each action's types, order and values."""

    def __init__(self, observation_space, action_space, order):
        random = np.random.default_rng(order)
        self.observation_space = shuffled(observation_space, random)
        self.action_space = shuffled(action_space, random)
        self.np_random = random
        self.gain, self.calls = 1.0, 0

    def _observe(self):
        self.calls += 1
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._observe(), {"reset with": repr((seed, options))}

    def step(self, action):
        terminated, truncated = self.np_random.random(2) < 0.2
        reward = self.gain * self.np_random.random()
        return self._observe(), reward, terminated, truncated, {"action": repr(action)}

    def scaled(self, number, plus=0):
        return self.gain * number + plus + self.calls


class Fixed(gym.Env):
    """Returns what it was built with, and keeps its actions."""

    def __init__(self, observation_space=None, observation=0, action_space=None, **result):
        self.observation_space = (
            spaces.Discrete(2) if observation_space is None else observation_space
        )
        self.action_space = spaces.Discrete(9) if action_space is None else action_space
        self.observation, self.actions = observation, []
        self.result = {"reward": 0.0, "terminated": False, "truncated": False, "info": {}} | result
        self.sequence = tuple

    def reset(self, *, seed=None, options=None):
        return self.sequence((self.observation, {}))

    def step(self, action):
        self.actions.append(action)
        return self.sequence((self.observation, *self.result.values()))
