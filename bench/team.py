"""A PettingZoo env that exists to be measured."""

from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv


class Team(ParallelEnv):
    """Three agents that do nothing, in episodes of about 25 steps."""

    metadata = {"name": "team"}  # noqa: RUF012
    possible_agents = ("a", "b", "c")
    render_mode, speed = None, 1.0

    def __init__(self) -> None:
        self._observation = np.ones(4, np.float32)
        self._spaces = gym.spaces.Box(0, 1, (4,)), gym.spaces.Discrete(2)
        self._random = np.random.default_rng()

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self._spaces[0]

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self._spaces[1]

    def _for_each(self, *values: Any) -> tuple[dict[str, Any], ...]:
        return tuple(dict.fromkeys(self.possible_agents, value) for value in values)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], ...]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.agents, self._left = list(self.possible_agents), int(self._random.integers(10, 40))
        return self._for_each(self._observation, {})

    def step(self, actions: Any) -> tuple[dict[str, Any], ...]:
        self._left -= 1
        if self._left == 0:
            self.agents = []
        return self._for_each(self._observation, 0.0, self._left == 0, False, {})
