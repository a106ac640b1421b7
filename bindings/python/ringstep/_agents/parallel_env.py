"""The PettingZoo face of a pool."""

import functools
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from ringstep._agents import extras
from ringstep._agents.adapter import (
    OBSERVED,
    PRESENT,
    STATUS,
    TERMINATED,
    TRUNCATED,
    ParallelAdapter,
    blank,
    on_parallel_env,
)
from ringstep._codec import space_tree
from ringstep._errors import BadState, BadType, BadValue
from ringstep._pool.factories import EnvFactory, check_factories
from ringstep._pool.options import EnvIds, PoolKeywords
from ringstep._pool.reset import Seeds
from ringstep._vector.vector_env import ShmVectorEnv

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

ByAgent = dict[Any, Any]


class ParallelVectorEnv:
    """Batches parallel envs: each value is a dict from agent to an array over envs.

    Each possible agent has a fixed place, with zeros while it is absent. An env's episode ends when
    it has no agent left. The pool's options are as for ShmVectorEnv.
    """

    def __init__(
        self,
        env_fns: Sequence[EnvFactory],
        *,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        **pool_options: Unpack[PoolKeywords],
    ) -> None:
        factories = check_factories(env_fns)
        adapters = {id(each): functools.partial(ParallelAdapter, each) for each in factories}
        self._envs = envs = ShmVectorEnv(
            [adapters[id(each)] for each in factories],
            autoreset_mode=autoreset_mode,
            **pool_options,
        )
        with envs._pool.close_on_error():
            agents = [list(each) for each in envs.get_attr("possible_agents")]
            for env, own in enumerate(agents):
                if own != agents[0]:
                    raise BadState(f"env {env}: its possible_agents are {own}, not {agents[0]}")
        self.possible_agents: list[Any] = agents[0]
        self.num_envs, self.autoreset_mode = envs.num_envs, envs.autoreset_mode
        self.metadata, self.render_mode = envs.metadata, envs.render_mode
        actions = space_tree.tree_of(envs.single_action_space, "action")
        self._no_actions = blank(actions, self.num_envs)
        shape = len(self.possible_agents), self.num_envs
        self._present = np.zeros(shape, bool)
        self._endings = np.zeros(shape, np.uint8)
        self._done = np.zeros(self.num_envs, bool)
        self._extras: extras.ByEnv = {}

    def single_observation_space(self, agent: Any) -> gym.Space[Any]:
        return self._space(self._envs.single_observation_space, agent)

    def single_action_space(self, agent: Any) -> gym.Space[Any]:
        return self._space(self._envs.single_action_space, agent)

    def observation_space(self, agent: Any) -> gym.Space[Any]:
        """The agent's space, batched over the envs."""
        return self._space(self._envs.observation_space, agent)

    def action_space(self, agent: Any) -> gym.Space[Any]:
        """The agent's space, batched over the envs."""
        return self._space(self._envs.action_space, agent)

    def _space(self, spaces: Any, agent: Any) -> gym.Space[Any]:
        self._require_agent(agent)
        space: gym.Space[Any] = spaces[agent]
        return space

    def _require_agent(self, agent: Any) -> None:
        if agent not in self._no_actions:
            raise BadValue(f"there is no agent {agent!r}; the envs have {self.possible_agents}")

    @property
    def agent_mask(self) -> dict[Any, NDArray[np.bool_]]:
        """For each agent, the envs in which it is present, and so acts in the next step."""
        return self._by_agent(self._present.copy())

    @property
    def env_done(self) -> NDArray[np.bool_]:
        """The envs whose episode ended in the last step, or that are parked."""
        return self._done.copy()

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Env i gets an int seed plus i. `options["reset_mask"]` picks envs."""

        def wait() -> tuple[ByAgent, ByAgent]:
            observations, _, _, _, infos = self._envs._wait("reset", None)
            picked = (options or {}).get("reset_mask", slice(None))
            present, done = self._present.copy(), self._done.copy()
            present[:, picked] = observations.pop(STATUS).T[:, picked] & PRESENT
            done[picked] = False
            latest = self._extras
            warnings: list[str] = []
            if extras.are_due(latest, infos):
                left_alone = np.ones(self.num_envs, bool)
                left_alone[picked] = False
                latest = extras.deliver(latest, observations, infos, left_alone, warnings)
            state = {"_present": present, "_done": done, "_extras": latest}
            handover = self._envs._handover.setting(self, **state)
            result = observations, self._with_every_agent(infos)
            return extras.hand_over(handover, result, warnings)

        return self._envs._pool.in_one(lambda: self._envs.reset_async(seed, options), wait)

    def step(self, actions: Mapping[Any, Any]) -> tuple[ByAgent, ...]:
        """An action is dropped where its agent is absent; one absent everywhere needs none."""
        self._envs._pool.copies.check()
        return self._results(self._envs._view.step(self._completed(actions)))

    def step_async(self, actions: Mapping[Any, Any]) -> None:
        self._envs.step_async(self._completed(actions))

    def step_wait(self, timeout: float | None = None) -> tuple[ByAgent, ...]:
        """After a timeout or Ctrl-C the step is still pending: wait again, or reset."""
        return self._results(self._envs._wait("step", timeout))

    def _completed(self, actions: Mapping[Any, Any]) -> Mapping[Any, Any]:
        if not isinstance(actions, Mapping):
            raise BadType(
                f"actions must be a dict from agent to a batch, not {reprlib.repr(actions)}"
            )
        if actions.keys() == self._no_actions.keys():
            return actions
        for agent in actions:
            self._require_agent(agent)
        for agent, present in self._by_agent(self._present).items():
            if agent not in actions and present.any():
                raise BadValue(f"env {present.argmax()}: {agent!r} is present and has no action")
        return {**self._no_actions, **actions}

    def _results(self, pending: tuple[Any, ...]) -> tuple[ByAgent, ...]:
        observations, rewards, terminated, truncated, infos = pending
        status = observations.pop(STATUS).T.copy()
        present, done = status & PRESENT != 0, terminated | truncated
        for env in done.nonzero()[0]:
            if self.autoreset_mode == AutoresetMode.SAME_STEP:
                final = infos["final_obs"][env]
                status[:, env] = final[STATUS]
                infos["final_obs"][env] = {
                    agent: final[agent]
                    for agent, flags in self._by_agent(final[STATUS]).items()
                    if flags & OBSERVED
                }
            else:
                present[:, env] = False
            if self.autoreset_mode == AutoresetMode.DISABLED and self._done[env]:
                status[:, env] = self._endings[:, env]
            elif (status[:, env] & PRESENT).any():
                # Only an episode that was lost with its worker ends with agents in it.
                status[:, env] = self._present[:, env] * TRUNCATED
        latest = self._extras
        warnings: list[str] = []
        if extras.are_due(latest, infos):
            parked = self._done & (self.autoreset_mode == AutoresetMode.DISABLED)
            latest = extras.deliver(latest, observations, infos, parked, warnings)
        if "final_info" in infos:
            self._with_every_agent(infos["final_info"])
        result = (
            observations,
            self._by_agent(rewards.T.copy()),
            self._by_agent(status & TERMINATED != 0),
            self._by_agent(status & TRUNCATED != 0),
            self._with_every_agent(infos),
        )
        handover = self._envs._handover.setting(
            self, _present=present, _endings=status, _done=done, _extras=latest
        )
        return extras.hand_over(handover, result, warnings)

    def _by_agent(self, rows: NDArray[Any]) -> ByAgent:
        return dict(zip(self.possible_agents, rows, strict=True))

    def _with_every_agent(self, infos: ByAgent) -> ByAgent:
        for agent in self.possible_agents:
            infos.setdefault(agent, {})
        return infos

    def as_sb3(self) -> "VecEnv":
        """The same envs as an SB3 VecEnv with a row for each agent of each, to share a policy.

        Reset it before stepping, and this one after.
        """
        from ringstep._agents.agent_rows import AgentRows

        return AgentRows(self._envs, self.possible_agents)

    def state(self) -> NDArray[Any]:
        """Each env's global state, stacked. It costs a round trip of its own."""
        return np.stack(self.call("state"))

    def render(self) -> tuple[Any, ...]:
        return self._envs.render()

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each env's attribute, from the outermost layer that has it; called, if callable."""
        return self._envs.call(name, *args, **kwargs)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self._envs.get_attr(name)

    def set_attr(self, name: str, values: Any) -> None:
        """A list or a tuple has a value for each env; anything else goes to all."""
        self._envs.set_attr(name, values)

    def apply(
        self, function: Callable[..., Any], /, *args: Any, env_ids: EnvIds = None, **kwargs: Any
    ) -> list[Any]:
        """Runs `function(env, *args, **kwargs)` in the workers, and returns its results."""
        return self._envs.apply(on_parallel_env, function, *args, env_ids=env_ids, **kwargs)

    @property
    def envs(self) -> Sequence[Any]:
        """A proxy for each env, which reads, writes and calls through to its worker."""
        return self._envs.envs

    @property
    def worker_pids(self) -> list[int]:
        return self._envs.worker_pids

    def stats(self) -> dict[str, Any]:
        return self._envs.stats()

    @property
    def closed(self) -> bool:
        return self._envs.closed

    def close(self, timeout: float | None = None) -> None:
        self._envs.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
