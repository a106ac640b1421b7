"""Envs for the SB3 tests. Nothing here imports SB3, so that their workers start quickly."""

import copy
import threading
from collections import OrderedDict
from functools import partial

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def random_leaf(rng):
    shape = tuple(int(n) for n in rng.integers(1, 4, rng.integers(0, 4)))
    match rng.integers(7):
        case 0:
            return spaces.Discrete(int(rng.integers(1, 9)), start=int(rng.integers(-3, 3)))
        case 1:
            return spaces.MultiDiscrete(rng.integers(1, 5, shape or 2))
        case 2:
            return spaces.MultiBinary(shape or 3)
        case 3:
            return spaces.Box(0, 255, (128, 128, 3), np.uint8)  # Large enough to be leased.
        case 4:
            return spaces.Box(0, 100, shape or (1,), np.int16)
    return spaces.Box(0, 100, shape, rng.choice([np.float16, np.float32, np.float64]))


def random_flat_space(rng):
    """One of the spaces that DummyVecEnv takes: a leaf, or one level of Dict or Tuple."""
    leaves = [random_leaf(rng) for _ in range(rng.integers(1, 4))]
    keyed = OrderedDict(zip(["z", "a [V]", "m/n"], leaves, strict=False))
    return [leaves[0], spaces.Dict(keyed), spaces.Tuple(leaves)][rng.integers(3)]


def random_value(rng, depth=0):
    number = rng.normal()
    values = [None, True, int(number * 1e6), number, "text", b"bytes", np.float32(number)]
    values += [np.bool_(number > 0), rng.integers(9, size=(2, 3), dtype=np.uint8)]
    if depth < 2 and rng.random() < 0.3:
        items = [random_value(rng, depth + 1) for _ in range(rng.integers(3))]
        values = [items, tuple(items), dict(enumerate(items))]
    return values[rng.integers(len(values))]


class Scripted(gym.Env):
    """Draws its results from its seed, and tells in its infos exactly how it was called."""

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 7}  # noqa: RUF012

    def __init__(self, index=0, observations=None, actions=None, render_mode=None, length=None):
        self.index, self.render_mode, self.length = index, render_mode, length
        self.observation_space = copy.deepcopy(observations or spaces.Box(-1, 1, (2,)))
        self.source = copy.deepcopy(self.observation_space)  # VecNormalize edits the public one.
        self.action_space = actions or spaces.Discrete(2)
        self.np_random = np.random.default_rng(index)
        self.scale, self.steps = 1.0, 0
        self.lock = threading.Lock()  # It cannot be pickled.

    def reset(self, **keywords):
        super().reset(seed=keywords.get("seed"))
        self.steps = 0
        return self._observe(), self._info(keywords=keywords)

    def step(self, action):
        self.steps += 1
        rng = self.np_random
        reward = [int, float, np.float32, np.float64][rng.integers(4)](self.scale * rng.normal())
        terminated, truncated = (rng.random(2) < 0.15).tolist()
        if self.length is not None:
            terminated, truncated = self.steps == self.length, False
        return self._observe(), reward, terminated, truncated, self._info(action=action)

    def _observe(self):
        self.source.seed(int(self.np_random.integers(2**31)))
        return self.source.sample()

    def _info(self, **always):
        rng = self.np_random
        return always | {key: random_value(rng) for key in "abc" if rng.random() < 0.5}

    def render(self):
        if self.render_mode == "ansi":
            return f"env {self.index}"
        return np.full((16, 16, 3), 40 * self.index + self.steps, np.uint8)

    def echo(self, *args, **kwargs):
        return self.index, args, kwargs


def scripted(count=3, **keywords):
    return [partial(Scripted, index, **keywords) for index in range(count)]


class Tagged(gym.Wrapper):
    tag = "outer"


class SubTagged(Tagged):
    pass


def wrapped(factory, wrapper=SubTagged):
    return lambda: gym.Wrapper(wrapper(factory()))


class Thrifty(gym.Env):
    """Reuses one float64 buffer and one info, and counts to 2."""

    observation_space = spaces.Box(0, 9, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self):
        self.buffer, self.info = np.zeros(1), {}

    def reset(self, *, seed=None, options=None):
        self.buffer[:] = 0
        return self.buffer, {}

    def step(self, action):
        if action == 1:
            raise ZeroDivisionError("action 1")
        self.buffer += 1
        return self.buffer, 1, bool(self.buffer[0] == 2), False, self.info


class Reach(gym.Env):
    """A point that must reach a goal. HER's rewards depend on the stored infos."""

    point = spaces.Box(-2, 2, (2,))
    observation_space = spaces.Dict(observation=point, achieved_goal=point, desired_goal=point)
    action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)
        self.steps = 0
        return self._observe(), {}

    def step(self, action):
        self.position = self.position + action / 10
        self.steps += 1
        info = {"effort": float(np.abs(action).sum())}
        [reward] = self.compute_reward(self.position[None], self.goal[None], [info])
        return self._observe(), reward, False, self.steps == 8, info

    def _observe(self):
        keys = "observation", "achieved_goal", "desired_goal"
        return dict(zip(keys, (self.position, self.position, self.goal), strict=True))

    def compute_reward(self, achieved, desired, infos):
        efforts = np.array([info["effort"] for info in infos], np.float32)
        return -np.linalg.norm(achieved - desired, axis=-1) - efforts / 100
