"""A PettingZoo parallel env in the shape of one Gymnasium env. It runs in a worker.

The observation has a place for each possible agent, and under `STATUS` a byte of flags for each.
The reward has an element for each. The episode ends when no agent is left.
"""

import inspect
import reprlib
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from ringstep._codec import space_tree
from ringstep._errors import BadType, BadValue
from ringstep._worker.extras import EXTRAS, KINDS

STATUS = "ringstep.status"
# PRESENT: it acts in the next step. OBSERVED: its place holds an observation from the env.
PRESENT, OBSERVED, TERMINATED, TRUNCATED = 1, 2, 4, 8


def _check(env: Any) -> None:
    if isinstance(env, AECEnv):
        raise BadType(
            "its factory returned a turn-based (AEC) env. Use the module's parallel_env(). "
            "If it has none, wrap the env in pettingzoo.utils.turn_based_aec_to_parallel."
        )
    if not isinstance(env, ParallelEnv):
        raise BadType(f"its factory returned {reprlib.repr(env)}, which is no ParallelEnv")
    if not getattr(env, "possible_agents", None):
        raise BadValue("it has no possible_agents, and each agent needs a fixed place in a batch")


class ParallelAdapter(gym.Env[Any, Any]):
    def __init__(self, factory: Callable[[], Any]) -> None:
        self.env = env = factory()
        _check(env)
        self._places = {agent: place for place, agent in enumerate(env.possible_agents)}
        count = len(self._places)
        observations = [(agent, env.observation_space(agent)) for agent in self._places]
        status = gym.spaces.Box(0, 255, (count,), np.uint8)
        self.observation_space = gym.spaces.Dict([*observations, (STATUS, status)])
        self.action_space = gym.spaces.Dict(
            [(each, env.action_space(each)) for each in self._places]
        )
        self.metadata = dict(getattr(env, "metadata", {}))
        self.render_mode = getattr(self._owner("render_mode"), "render_mode", None)
        self._blanks = space_tree.tree_of(self.observation_space, "observation").blank()
        self._present: list[Any] = []
        self._agents = frozenset(self._places)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        observations, infos = self.env.reset(seed=seed, options=options)
        self._present = []
        return self._observe(observations, {}, {}), self._info(infos, observations, {})

    def step(self, actions: Any) -> tuple[Any, Any, bool, bool, Any]:
        observations, rewards, terminated, truncated, infos = self.env.step(
            {agent: actions[agent] for agent in self._present}
        )
        observation = self._observe(observations, terminated, truncated)
        over = not self._present
        cut_short = over and bool((observation[STATUS] & TRUNCATED).any())
        reward = np.array([rewards.get(agent, 0.0) for agent in self._places])
        info = self._info(infos, observations, self._of_no_agent(rewards, terminated, truncated))
        return observation, reward, over and not cut_short, cut_short, info

    def _observe(self, observations: Any, terminated: Any, truncated: Any) -> dict[Any, Any]:
        status = [
            (OBSERVED if agent in observations else 0)
            | (TERMINATED if terminated.get(agent) else 0)
            | (TRUNCATED if truncated.get(agent) else 0)
            for agent in self._places
        ]
        before, self._present = self._present, []
        for agent in self.env.agents:
            if agent not in self._places:
                raise BadValue(f"its agent {agent!r} is not one of its possible_agents")
            place = self._places[agent]
            if status[place] == 0:
                raise BadValue(f"its agent {agent!r} is present but has no observation")
            if status[place] == OBSERVED:
                status[place] |= PRESENT
                self._present.append(agent)
        for agent in before:
            # Whoever leaves without a flag has ended all the same.
            if not status[self._places[agent]] & (PRESENT | TRUNCATED):
                status[self._places[agent]] |= TERMINATED
        return {**self._blanks, **observations, STATUS: np.array(status, np.uint8)}

    def _of_no_agent(self, *results: Any) -> dict[str, Any]:
        """`results`: the rewards and both flags."""
        if all(map(self._agents.issuperset, results)):
            return {}
        return {
            kind: own
            for kind, given in zip(KINDS, results, strict=True)
            if (own := {key: each for key, each in given.items() if key not in self._agents})
        }

    def _info(self, infos: Any, observations: Any, others: dict[str, Any]) -> dict[Any, Any]:
        agents = self._agents
        # Most envs give each agent an empty dict, which is not worth its trip.
        info = {
            key: each
            for key, each in infos.items()
            if type(each) is not dict or each or key not in agents
        }
        if others or not agents.issuperset(observations):
            extras = {key: each for key, each in observations.items() if key not in agents}
            info[EXTRAS] = extras, others
        return info

    def close(self) -> None:
        self.env.close()

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    def _owner(self, name: str) -> Any:
        """The outermost layer with the name. PettingZoo's wrappers pass on no writes."""
        layer = self.env
        while isinstance(layer, ParallelEnv | AECEnv):
            if inspect.getattr_static(layer, name, self) is not self:
                return layer
            layer = vars(layer).get("env") or vars(layer).get("aec_env")
        return self.env

    def get_wrapper_attr(self, name: str) -> Any:
        if name == "reward_space":
            return gym.spaces.Box(-np.inf, np.inf, (len(self._places),), np.float64)
        if name == "render_mode":
            return self.render_mode
        return getattr(self._owner(name), name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        setattr(self._owner(name), name, value)
        return True


def on_parallel_env(
    adapter: ParallelAdapter, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    return function(adapter.env, *args, **kwargs)
