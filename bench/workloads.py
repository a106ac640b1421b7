"""Python envs that exist to be measured."""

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
