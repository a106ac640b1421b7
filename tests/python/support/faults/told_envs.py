"""An env that ends or raises when its action says so."""

import functools

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import faulty
from interrupting import Solver

GO, END, RAISE, END_THEN_RAISE = range(4)


class Told(gym.Env):
    """Its action says what it does. `sound`: it goes on where it would raise."""

    action_space = spaces.Discrete(4)

    def __init__(self, index, text=False, sound=False, opaque=False):
        self.index, self.text, self.sound, self.opaque = index, text, sound, opaque
        box = spaces.Box(0, 99, (2,))
        self.observation_space = spaces.Dict(box=box, text=spaces.Text(9)) if text else box
        self.time, self.doomed = 0, False

    def _observe(self):
        box = np.array([self.index, self.time], np.float32)
        return {"box": box, "text": f"at{self.time}"} if self.text else box

    def reset(self, *, seed=None, options=None):
        doomed, self.doomed = self.doomed, False
        if doomed and not self.sound:
            raise faulty.Boom
        self.time = 0
        return self._observe(), {"began": self.index}

    def step(self, action):
        if action == RAISE and not self.sound:
            raise faulty.Boom
        self.time, self.doomed = self.time + 1, action == END_THEN_RAISE
        info = {"solver": Solver(self.index)} if self.opaque else {"time": self.time}
        ended = action in (END, END_THEN_RAISE)
        return self._observe(), 10.0 * self.index + self.time, ended, False, info


def told(count, **keywords):
    return [functools.partial(Told, index, **keywords) for index in range(count)]
