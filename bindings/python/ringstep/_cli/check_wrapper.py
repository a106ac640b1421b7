"""A wrapper for `ringstep check`, which sees an env's results before ringstep converts them."""

import reprlib
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np


def _why_outside_box(value: Any, space: gym.spaces.Box) -> str:
    array = np.asarray(value)
    if array.shape != space.shape:
        return f"has shape {array.shape}; its space says {space.shape}"
    if not np.can_cast(array.dtype, space.dtype):
        return f"has dtype {array.dtype}; its space says {space.dtype}"
    at = tuple(np.argwhere(~((array >= space.low) & (array <= space.high)))[0].tolist())
    return f"has {array[at]} at {list(at)}; its space says [{space.low[at]}, {space.high[at]}]"


def why_outside(value: Any, space: gym.Space[Any], name: str = "observation") -> str | None:
    """Names the part of the value that is not in its space, if there is one."""
    if space.contains(value):
        return None
    parts: list[tuple[Any, gym.Space[Any]]] = []
    if isinstance(space, gym.spaces.Box):
        return f"{name} {_why_outside_box(value, space)}"
    if isinstance(space, gym.spaces.Dict) and isinstance(value, Mapping):
        parts = [(key, part) for key, part in space.spaces.items() if key in value]
    elif isinstance(space, gym.spaces.Tuple) and isinstance(value, tuple | list):
        parts = list(enumerate(space.spaces))[: len(value)]
    reasons = (why_outside(value[key], part, f"{name}[{key!r}]") for key, part in parts)
    return next(filter(None, reasons), f"{name} is {reprlib.repr(value)}; its space is {space}")


class CheckWrapper(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.check_notes: dict[str, Any] = {"outside": None, "reset": [], "step": []}

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._watch("reset", lambda: self.env.reset(seed=seed, options=options))

    def step(self, action: Any) -> Any:
        return self._watch("step", lambda: self.env.step(action))

    def _watch(self, operation: str, call: Callable[[], Any]) -> Any:
        notes = self.check_notes
        start = time.perf_counter()
        result = call()
        notes[operation].append(time.perf_counter() - start)
        # ringstep itself refuses a result that is not a tuple, with a better message.
        if notes["outside"] is None and isinstance(result, tuple) and result:
            with warnings.catch_warnings(action="ignore"):
                why = why_outside(result[0], self.observation_space)
            notes["outside"] = why and f"after {operation}, {why}"
        return result
