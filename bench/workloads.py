"""Python envs that exist to be measured."""

import functools
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np


class Nothing(gym.Env[Any, Any]):
    """Does nothing and never ends, so that only the vectorizer's cost is left."""

    def __init__(self, image: bool = False, scalars: bool = False) -> None:
        shape, dtype = ((4, 84, 84), np.uint8) if image else ((4,), np.float32)
        self.observation_space = gym.spaces.Box(0, 255, shape, dtype)
        self.action_space = gym.spaces.Discrete(2)
        self._observation = np.ones(shape, dtype)
        self._scalars = scalars

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self._observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        info = {"x": 0.5, "y": 1.5, "lives": 3, "hit": False} if self._scalars else {}
        return self._observation, 0.0, False, False, info


class BigInfo(Nothing):
    """Reports 50 numbers, a list and 64 KB of array at every step."""

    def __init__(self) -> None:
        super().__init__()
        self._info: dict[str, Any] = {f"metric_{i}": float(i) for i in range(50)}
        self._info |= {"history": list(range(100)), "map": np.ones((128, 128), np.float32)}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._observation, 0.0, False, False, dict(self._info)


class Straggler(Nothing):
    """Sleeps 1 ms a step, and 20 ms on one step in 20, chosen at random."""

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        time.sleep(0.020 if self.np_random.random() < 1 / 20 else 0.001)
        return super().step(action)


class Sleeper(Nothing):
    """Sleeps 20 ms a step, as if it waited for a server."""

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        time.sleep(0.020)
        return super().step(action)


class Waiter(Nothing):
    """Sleeps 200 µs a step, about the time of a small policy."""

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        time.sleep(200e-6)
        return super().step(action)


class Drawer(Nothing):
    """Computes for 50 µs a step, and draws its reward from NumPy's global generator."""

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        end = time.perf_counter() + 50e-6
        reward = np.random.normal()
        while time.perf_counter() < end:
            pass
        return self._observation, reward, False, False, {}


class OverTable(Nothing):
    """Reads from every page of an array or a data frame at each reset."""

    def __init__(self, table: Any) -> None:
        super().__init__()
        self._table = table

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        total = np.asarray(self._table).ravel("K")[::512].sum()
        return super().reset(seed=seed)[0], {"total": total}


def _with_continuous_actions(cls: type[Nothing]) -> Nothing:
    env = cls()
    env.action_space = gym.spaces.Box(-1, 1, (6,))
    return env


_OWN: dict[str, Callable[[], gym.Env[Any, Any]]] = {
    "nothing": Nothing,
    "scalars": functools.partial(Nothing, scalars=True),
    "images": functools.partial(Nothing, image=True),
    "big-info": BigInfo,
    "drawer": Drawer,
    "straggler": Straggler,
    "sleeper": Sleeper,
    "waiter": functools.partial(_with_continuous_actions, Waiter),
    "continuous-straggler": functools.partial(_with_continuous_actions, Straggler),
}


def factory(name: str) -> Callable[[], gym.Env[Any, Any]]:
    """What makes one of the envs above, or a Gymnasium env by its id."""
    return _OWN.get(name) or functools.partial(gym.make, name)
