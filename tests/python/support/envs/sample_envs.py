"""Small envs for tests of the Gymnasium side."""

import copy
import enum
import os
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Phase(enum.Enum):
    EARLY = 1
    LATE = 2


class Opaque:
    """No plain data. Counts its living instances and its picklings, in its process."""

    alive = 0
    pickled = 0

    def __init__(self, payload=None):
        Opaque.alive += 1
        self.payload = payload

    def __del__(self):
        Opaque.alive -= 1

    def __reduce__(self):
        Opaque.pickled += 1
        return Opaque, (self.payload,)


class Counting(gym.Env):
    """Observes [episode, step], ends after `length` steps, and remembers how it was called."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}
    observation_space = spaces.Box(0, 1e6, (2,), np.float32)

    def __init__(self, length=3, info=None, action_space=None, render_mode=None):
        self.length, self.info, self.render_mode = length, info, render_mode
        self.action_space = spaces.Discrete(2) if action_space is None else action_space
        self.resets, self.actions = [], []
        self.gain = 1.0
        self.buffer = np.zeros(2, np.float32)  # reused, as many envs do

    def reset(self, **keywords):
        super().reset(seed=keywords.get("seed"))
        self.resets.append(keywords)
        self.buffer[:] = len(self.resets), 0
        return self.buffer, {}

    def step(self, action):
        self.actions.append(action)
        self.buffer[1] += 1
        info = self.info(self) if callable(self.info) else self.info or {}
        return self.buffer, self.gain, bool(self.buffer[1] >= self.length), False, info

    def render(self):
        return np.full((16, 16, 3), self.buffer[1], np.uint8)

    def scaled(self, number, plus=0):
        return self.gain * number + plus

    def pid(self):
        return os.getpid()


class Sampling(gym.Env):
    """Random observations, endings and infos, all following from the seed and the actions."""

    def __init__(self, observation_space, action_space):
        self.observation_space = copy.deepcopy(observation_space)
        self.action_space = action_space
        self.gain = 1.0

    def _result(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        draw = self.np_random.random()
        choices = {
            "count": int(draw * 100),
            "ratio": draw,
            "flag": draw > 0.5,
            "single": np.float32(draw),
            "numpy_flag": np.bool_(draw > 0.5),
            "array": np.full((2, 3), int(draw * 100), np.int16),
            "text": f"{draw:.2f}",
            "list": [draw, None],
            "nothing": None,
            "phase": Phase(1 + (draw > 0.5)),
            "nested": {"deep": {"x": draw}, f"k{int(draw * 3)}": 1},
            7: draw,
        }
        keys = self.np_random.permutation(len(choices))[: self.np_random.integers(5)]
        items = list(choices.items())
        return self.observation_space.sample(), dict(items[key] for key in keys)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        observation, info = self._result()
        return observation, {**info, **(options or {})}

    def step(self, action):
        observation, info = self._result()
        flat = spaces.flatten(self.action_space, action)
        terminated, truncated = self.np_random.random(2) < 0.15
        return observation, self.gain * float(flat.sum()), terminated, bool(truncated), info


class Frames(gym.Env):
    """Each pixel is the number of steps. A batch does not end at the end of a page."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (101, 99), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.frame = np.zeros((101, 99), np.float32)
        return self.frame, {}

    def step(self, action):
        self.frame = self.frame + 1
        return self.frame, 0.0, False, False, {}
