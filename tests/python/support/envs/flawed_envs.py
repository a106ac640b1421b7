"""An env with one flaw at a time, for the command line's tests."""

import os
import random
import tempfile
import threading
import time

import gymnasium as gym
import numpy as np


class Flawed(gym.Env):
    observation_space = gym.spaces.Dict(position=gym.spaces.Box(0, 1, (2,)))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, flaw=None):
        print("an env that prints")
        self.flaw, self.resets = flaw, 0
        if flaw == "unsaved":
            self.ticks = (each for each in range(9))
        if flaw == "file":
            self.folder = tempfile.TemporaryDirectory()

    def tally(self):
        return os.path.join(self.folder.name, "tally")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=None if self.flaw == "unseeded" else seed)
        if self.flaw == "slow-reset":
            time.sleep(0.05)
        if self.flaw == "file":
            open(self.tally(), "w").close()
        self.steps, self.resets = 0, self.resets + 1
        return {"position": self.np_random.random(2, np.float32)}, {}

    def step(self, action):
        self.steps += 1
        position, reward, info = self.np_random.random(2, np.float32), 0.0, {"steps": self.steps}
        match self.flaw:
            case "opaque":
                info["solver"] = [threading.Lock()]
            case "big-array":
                info["map"] = np.zeros(10_000)
            case "many-values":
                info["history"] = list(range(1000))
            case "summary" if self.steps == 15:
                info["map"] = np.zeros(10_000)
            case "bounds" if self.steps == 7:
                position[1] = 1.5
            case "nan":
                position[0] = np.nan
            case "dtype":
                position = position.astype(np.float64)
            case "shape":
                position = np.zeros(3, np.float32)
            case "numpy":
                reward = np.random.normal()
            case "random":
                reward = random.random()
            case "file":  # The file has the count, and the env only its name.
                with open(self.tally(), "a") as file:
                    reward = file.write(".") + file.tell()
            case "leak" if self.steps == 3:
                reward = self.resets
            case "pid":
                reward = os.getpid()
            case "raise":
                raise OSError("the solver diverged")
            case "exit":
                os._exit(3)
        return {"position": position}, reward, self.steps == 15, False, info
