"""The PettingZoo face of a pool."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from ringstep import _core
from ringstep._agents import extras
from ringstep._agents.adapter import ParallelAdapter, blank, on_parallel_env
from ringstep._agents.convention import AgentsConvention, completed, require_agent
from ringstep._agents.results import ByAgent as ByAgent
from ringstep._agents.results import Results
from ringstep._codec import space_tree
from ringstep._errors import BadState, warn
from ringstep._pool.factories import EnvFactory, check_factories
from ringstep._pool.options import EnvIds, PoolKeywords
from ringstep._pool.reset import Seeds
from ringstep._vector.rollout import Rollout
from ringstep._vector.rollouts import Rollouts
from ringstep._vector.snapshot import Snapshot, restored_envs
from ringstep._vector.vector_env import ShmVectorEnv

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


class ParallelVectorEnv(Rollouts):
    """Batches parallel envs: each value is a dict from agent to an array over envs.

    Each possible agent has a fixed place, with zeros while it is absent. An env's episode ends when
    it has no agent left. The pool's options are as for ShmVectorEnv.
    """

    _reads_infos = True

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
        self._results = Results(self.possible_agents, self.autoreset_mode)
        self._seen = self._results.nothing_seen(self.num_envs)
        self._pool, self._view, self._handover = envs._pool, envs._view, envs._handover
        self._convention = AgentsConvention(self.possible_agents, envs.single_action_space)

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
        require_agent(agent, self._no_actions)
        space: gym.Space[Any] = spaces[agent]
        return space

    @property
    def agent_mask(self) -> dict[Any, NDArray[np.bool_]]:
        """For each agent, the envs in which it is present, and so acts in the next step."""
        return self._results.by_agent(self._seen.present.copy())

    @property
    def env_done(self) -> NDArray[np.bool_]:
        """The envs whose episode ended in the last step, or that are parked."""
        return self._seen.done.copy()

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Env i gets an int seed plus i. `options["reset_mask"]` picks envs."""
        return self._pool.in_one(
            lambda: self._envs.reset_async(seed, options),
            lambda: self._begin("reset", (options or {}).get("reset_mask", slice(None))),
        )

    def snapshot(self, env_ids: EnvIds = None) -> Snapshot:
        """The states of all envs, or of these, for `restore`. It changes nothing."""
        return self._envs.snapshot(env_ids)

    def restore(self, snapshot: Snapshot, env_ids: EnvIds = None) -> tuple[ByAgent, ByAgent]:
        """As in ShmVectorEnv. It returns what `reset` does."""
        given = env_ids if env_ids is None else self._envs._ids(env_ids)
        picked = restored_envs(self._pool, snapshot, given)
        return self._pool.in_one(
            lambda: self._envs._start_restore(snapshot, given),
            lambda: self._begin("restore", picked),
        )

    def _begin(self, operation: str, picked: Any) -> tuple[ByAgent, ByAgent]:
        warnings: list[str] = []
        pending = self._envs._wait(operation, None)
        result, seen = self._results.of_reset(self._seen, pending, picked, warnings)
        return extras.hand_over(self._handover.setting(self, _seen=seen), result, warnings)

    def step(self, actions: Mapping[Any, Any]) -> tuple[ByAgent, ...]:
        """An action is dropped where its agent is absent; one absent everywhere needs none."""
        self._envs._pool.copies.check()
        return self._stepped(self._envs._view.step(self._completed(actions)))

    def step_async(self, actions: Mapping[Any, Any]) -> None:
        self._envs.step_async(self._completed(actions))

    def step_wait(self, timeout: float | None = None) -> tuple[ByAgent, ...]:
        """After a timeout or Ctrl-C the step is still pending: wait again, or reset."""
        return self._stepped(self._envs._wait("step", timeout))

    def _completed(self, actions: Mapping[Any, Any]) -> Mapping[Any, Any]:
        if isinstance(actions, Mapping) and actions.keys() == self._no_actions.keys():
            return actions
        return completed(actions, self._no_actions, self.agent_mask)

    def _stepped(self, pending: tuple[Any, ...]) -> tuple[ByAgent, ...]:
        warnings: list[str] = []
        result, seen = self._results.of_step(self._seen, pending, warnings)
        return extras.hand_over(self._handover.setting(self, _seen=seen), result, warnings)

    def _read_rollout(self, done: _core.Rollout, infos: bool) -> tuple[Rollout, _core.Handover]:
        warnings: list[str] = []
        tree = self._pool.observation_tree
        result, seen = self._results.of_rollout(self._seen, done, tree, warnings)
        for message in dict.fromkeys(warnings):
            warn(message)
        return result, self._handover.setting(self, _seen=seen)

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
