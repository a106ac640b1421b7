"""The env of the Ray tests."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


@dataclass
class Opaque:
    value: int


class Varied(gym.Env):
    """Has every kind of leaf, and infos whose keys and types differ between envs and steps.

    At its next step it does as `fate` says: "raise", "die", or wait until that file exists.
    """

    observation_space = spaces.Dict(
        place=spaces.Box(-9, 9, (2,)),
        more=spaces.Tuple([spaces.Discrete(99), spaces.Text(30)]),
    )
    action_space = spaces.Dict(push=spaces.Box(-1, 1, (2,)), gear=spaces.Discrete(3))
    fate = doomed = None  # `doomed`: the process that the fate is for, if not for any
    gravity = 1.0
    farewell = None

    def __init__(self, index):
        self.index = index

    def _observe(self, note):
        return {"place": self._place.astype(np.float32), "more": (self._time, note)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._time, self._place = 0, self.np_random.uniform(-1, 1, 2)
        return self._observe("new"), {"options": str(options)}

    def step(self, action):
        fate, self.fate = self.fate, None
        if self.doomed not in (None, os.getpid()):
            fate = None
        if fate == "raise":
            raise KeyError("env 0 is no name of mine")
        if fate == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        while isinstance(fate, Path) and not fate.exists():
            time.sleep(0.01)
        self._time += 1
        self._place += action["push"] * action["gear"] / 9
        luck = self.np_random.random()
        info = {"time": self._time, "mixed": luck if self.index > 2 else self._time}
        if luck < 0.5:
            info |= {"deep": {"array": self._place.copy(), "flag": np.True_, "plain": True}}
            info |= {"ragged": np.arange(self.index), "object": Opaque(self._time), "text": "hi"}
        reward = luck * self.gravity
        return self._observe(str(action["push"].dtype)), reward, luck < 0.2, self._time > 4, info

    def close(self):
        if self.farewell is not None:
            self.farewell.touch()
