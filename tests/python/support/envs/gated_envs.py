"""Envs whose steps end when a test says so."""

import time
from pathlib import Path

import gymnasium as gym
import numpy as np

PATIENCE = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


class Gated(gym.Env):
    """Observes its count of steps. Action 1 waits for the file `gate`, and action 2 raises.

    A reset with the option "wait" waits too. Whatever waits first creates `gate`.reached.
    """

    observation_space = gym.spaces.Box(0, np.inf, (1,))
    action_space = gym.spaces.Discrete(3)

    def __init__(self, gate):
        self.gate = Path(gate)

    def _wait(self):
        self.gate.with_suffix(".reached").touch()
        wait_until(self.gate.exists)

    def reset(self, *, seed=None, options=None):
        if options and options["wait"]:
            self._wait()
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        if action == 1:
            self._wait()
        if action == 2:
            raise KeyError("told to")
        self.steps += 1
        return np.full(1, self.steps, np.float32), 1.0, False, False, {"steps": self.steps}


class Sleepy(gym.Env):
    """Sleeps for as many seconds as its action says, and adds up how long that took."""

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Box(0, 1, (), np.float64)
    slept = 0.0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        start = time.monotonic()
        time.sleep(float(action))
        self.slept += time.monotonic() - start
        return 0, 0.0, False, False, {}
