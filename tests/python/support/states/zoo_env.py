"""An env that holds kinds of state from state_zoo.py, and shows a digest of them."""

import zlib

import gymnasium as gym
import numpy as np

from state_zoo import KINDS


class Zoo(gym.Env):
    """It observes that digest, and the seed of its last reset or -1."""

    observation_space = gym.spaces.Box(-1, 2**63 - 1, (2,), np.int64)
    action_space = gym.spaces.Discrete(100)

    def __init__(self, kinds, length=5):
        self.held = [KINDS[name]() for name in kinds]
        self.length, self.gain, self.level, self.episodes = length, 1, 0, 0

    def level_up(self, by):
        self.level += by

    def _observe(self, number):
        seen = (
            [act(value, number) for value, act in self.held],
            self.gain,
            self.level,
            self.episodes,
        )
        return np.array([zlib.crc32(repr(seen).encode()), self.seeded])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seeded, self.time = -1 if seed is None else seed, 0
        self.episodes += 1
        return self._observe(int(self.np_random.integers(100))), {}

    def step(self, action):
        self.time += 1
        return (
            self._observe(int(action)),
            self.np_random.random(),
            self.time == self.length,
            False,
            {},
        )
