"""Vector envs for workers to host."""

import functools

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

from on_system import crash


class Walk(gym.Env):
    """Nested spaces, infos that only some envs have, and episodes of random lengths."""

    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012
    render_mode = "ansi"
    observation_space = spaces.Dict(
        place=spaces.Box(-np.inf, np.inf, (2,), np.float64),
        more=spaces.Tuple([spaces.Discrete(100), spaces.MultiBinary(3)]),
    )
    action_space = spaces.Dict(push=spaces.Box(-1, 1, (2,)), turn=spaces.Discrete(3))

    def _observe(self):
        bits = self.np_random.integers(0, 2, 3, np.int8)
        return {"more": (self.steps, bits), "place": self.place.copy()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.random(2) + (options or {}).get("shift", 0), 0
        return self._observe(), {"start": self.place.copy()}

    def step(self, action):
        self.place += action["push"] * (action["turn"] - 0.5)
        self.steps += 1
        info = {"odd": True, "deep": {"steps": self.steps}} if self.steps % 2 else {"name": "even"}
        ends = self.np_random.random() < 0.15
        return self._observe(), float(self.place.sum()), ends, self.steps == 6, info

    def render(self):
        return repr(self.place)


def walks(num_envs, autoreset_mode="NextStep"):
    return SyncVectorEnv([Walk] * num_envs, autoreset_mode=autoreset_mode)


class Foreign:
    """An array as PyTorch and JAX have them."""

    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def __array__(self, dtype=None, copy=None):
        return self.values


class Odd(gym.vector.VectorEnv):
    """Counts its steps, and does what `flaw` says. Each episode has two steps."""

    metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}  # noqa: RUF012
    single_observation_space = spaces.Box(0, 100, (2,))
    single_action_space = spaces.Discrete(2)

    def __init__(self, num_envs, flaw=None, num_threads=8):
        self.num_envs, self.flaw, self.num_threads, self.calls = num_envs, flaw, num_threads, 0
        if flaw == "text":
            self.single_observation_space = spaces.Text(3)
        if flaw == "part":
            self.batch_size = 1
        if flaw == "no finals":
            self.metadata = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}

    def count(self):
        self.calls += 1
        return self.calls

    def reset(self, *, seed=None, options=None):
        if options:
            raise KeyError(*options)
        self.steps = 0
        return np.zeros((self.num_envs, 2), np.float32), {}

    def step(self, actions):
        if actions.any() and self.flaw == "raise":
            raise ZeroDivisionError("the solver diverged")
        if actions.any() and self.flaw == "crash":
            crash()
        self.steps = (self.steps + 1) % 3
        full = functools.partial(np.full, self.num_envs)
        rows = self.num_envs + (self.flaw == "rows")
        reward = 1 if self.flaw == "rewards resets" else self.steps
        infos = {"dtype": actions.dtype.name}
        if self.flaw == "foreign infos":
            infos["action"] = Foreign(actions)
        return [[self.steps] * 2] * rows, full(reward), full(self.steps == 2), full(0), infos
