"""The PettingZoo face of a pool."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from ringstep import _core
from ringstep._api.agents.convention import AgentsConvention, completed, require_agent
from ringstep._api.agents.results import ByAgent as ByAgent
from ringstep._api.agents.results import Results
from ringstep._api.vector_env import Batch, ShmVectorEnv
from ringstep._errors import BadState, env_error_in
from ringstep._pool.factories import EnvFactory, check_factories
from ringstep._pool.options import EnvIds, PoolKeywords, env_id_list
from ringstep._pool.reset import Seeds
from ringstep._session.rollout import Rollout
from ringstep._session.rollouts import Rollouts
from ringstep._session.snapshot import Keywords, Snapshot, restored_envs
from ringstep._worker import extras
from ringstep._worker.parallel_adapter import ParallelAdapter, blank, on_parallel_env

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


class ParallelVectorEnv(Rollouts):
    """Batches [parallel envs](pettingzoo.md). Each value maps agents to arrays over envs.

    Each possible agent has a fixed place, with zeros while it is absent. An env's episode ends when
    it has no agent left. The class has the attributes `num_envs`, `possible_agents`, `metadata`,
    `render_mode`, `autoreset_mode` and `closed`. Its `step_async`, `render`, `stats`, `worker_pids`
    and `close` are as in `ShmVectorEnv`.

    Args:
        env_fns: For each env, a function that makes it.
        autoreset_mode: What happens [after the last agent leaves](pettingzoo.md#episodes).
        **pool_options: The [pool options](api.md#pool-options).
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
        self._no_actions = blank(envs._pool.action_tree, self.num_envs)
        self._results = Results(self.possible_agents, self.autoreset_mode)
        self._seen = self._results.nothing_seen(self.num_envs)
        self._pool, self._view, self._handover = envs._pool, envs._view, envs._handover
        self._convention = AgentsConvention(envs.single_action_space)

    def single_observation_space(self, agent: Any) -> gym.Space[Any]:
        """The agent's observation space in one env."""
        return self._space(self._envs.single_observation_space, agent)

    def single_action_space(self, agent: Any) -> gym.Space[Any]:
        """The agent's action space in one env."""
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
        """Returns `observations, infos`.

        Env i gets an int seed plus i. `options["reset_mask"]` selects the envs to reset.
        """
        return self._pool.in_one(
            lambda: self._envs.reset_async(seed, options),
            lambda: self._begin("reset", (options or {}).get("reset_mask", slice(None))),
        )

    def snapshot(self, env_ids: EnvIds = None) -> Snapshot:
        """The states of all envs, or of these, for `restore`. It changes nothing."""
        snapshot = self._envs.snapshot(env_ids)
        done = self._seen.done[snapshot.env_ids]
        # In the other modes, the envs themselves know that they have just ended.
        is_needed = self.autoreset_mode is AutoresetMode.SAME_STEP and done.any()
        return snapshot._with(env_done=done) if is_needed else snapshot

    def restore(
        self, snapshot: Snapshot, env_ids: EnvIds = None, *, keywords: Keywords = "same"
    ) -> tuple[ByAgent, ByAgent]:
        """As in ShmVectorEnv. It returns what `reset` does."""
        given = env_ids if env_ids is None else self._envs._ids(env_ids)
        picked = restored_envs(self._pool, snapshot, given)
        return self._pool.in_one(
            lambda: self._envs._start_restore(snapshot, given, keywords),
            lambda: self._begin("restore", picked, snapshot._by_env("env_done", picked)),
        )

    def _begin(
        self, operation: str, picked: Any, done: dict[int, bool] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        pending = self._wait(self._envs._wait, operation, None)
        result, seen = self._results.of_reset(self._seen, pending, picked)
        if done and self.autoreset_mode is AutoresetMode.SAME_STEP:
            seen.done[list(done)] = list(done.values())
        return self._handover.setting(self, _seen=seen)[result]

    def step(self, actions: Mapping[Any, Any]) -> tuple[ByAgent, ...]:
        """Returns `observations, rewards, terminated, truncated, infos`.

        An action is dropped where its agent is absent. One absent everywhere needs none.
        """
        self._envs._pool.copies.check()
        return self._stepped(self._wait(self._view.step, self._actions_for_step(actions)))

    def step_async(self, actions: Mapping[Any, Any]) -> None:
        self._envs.step_async(self._actions_for_step(actions))

    def step_wait(self, timeout: float | None = None) -> tuple[ByAgent, ...]:
        """After a timeout or Ctrl-C the step is still pending: wait again, or reset."""
        return self._stepped(self._wait(self._envs._wait, "step", timeout))

    def _wait(self, wait: Callable[..., Any], *arguments: Any) -> Any:
        """If an env fails, the other envs' results go by agent too, and count as seen."""
        try:
            return wait(*arguments)
        except BaseException as exception:
            error = env_error_in(exception)
            if error is not None and error.batch is not None:
                env_ids, *pending = error.batch
                result, self._seen = self._results.of_rows(self._seen, env_ids, tuple(pending))
                error.batch = Batch(env_ids, *cast(Any, result))
            raise

    def _actions_for_step(self, actions: Mapping[Any, Any]) -> Mapping[Any, Any]:
        if isinstance(actions, Mapping) and actions.keys() == self._no_actions.keys():
            return actions
        return completed(actions, self._no_actions, self.agent_mask)

    def _stepped(self, pending: tuple[Any, ...]) -> tuple[ByAgent, ...]:
        result, seen = self._results.of_step(self._seen, pending)
        return self._handover.setting(self, _seen=seen)[result]

    def send(self, actions: Mapping[Any, Any], env_ids: EnvIds = None) -> None:
        """Starts a step of these envs, or of all, and returns at once. `recv` gives the results.

        Each agent's actions have a row for each of `env_ids`. An agent that is absent from all of
        those envs needs none.
        """
        ids = env_id_list(env_ids, self.num_envs)
        if not (isinstance(actions, Mapping) and actions.keys() == self._no_actions.keys()):
            named = np.zeros(self.num_envs, bool)
            named[ids] = True
            present = self._results.by_agent(self._seen.present & named)
            actions = completed(actions, blank(self._pool.action_tree, len(ids)), present)
        self._envs.send(actions, ids)
        self._forget_extras([env for env in ids if not self._seen.done[env]])

    def send_reset(
        self, env_ids: EnvIds = None, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> None:
        """Starts a reset of these envs, or of all. `recv` gives their rows, with reward 0."""
        ids = env_id_list(env_ids, self.num_envs)
        self._envs.send_reset(ids, seed=seed, options=options)
        self._forget_extras(ids)

    def _forget_extras(self, env_ids: list[int]) -> None:
        """If these envs' results are dropped, a masked reset must not repeat their older extras."""
        if self._seen.extras:
            self._seen = self._seen._replace(extras=extras.without(self._seen.extras, env_ids))

    def recv(
        self, min_envs: int = 1, max_envs: int | None = None, timeout: float | None = None
    ) -> Batch:
        """As `ShmVectorEnv.recv`, but each field other than `env_ids` is a dict by agent.

        It updates `agent_mask` and `env_done` for the envs that it gives.
        """
        env_ids, pending = self._wait(self._envs._receive, min_envs, max_envs, timeout)
        result, seen = self._results.of_rows(self._seen, env_ids, pending)
        batch = Batch(env_ids, *cast(Any, result))
        return self._handover.setting(self, _seen=seen)[batch]

    def _read_rollout(self, done: _core.Rollout, infos: bool) -> tuple[Rollout, _core.Handover]:
        tree = self._pool.observation_tree
        result, seen = self._results.of_rollout(self._seen, done, tree)
        return result, self._handover.setting(self, _seen=seen)

    def as_sb3(self, *, absent: Literal["raise", "pad"] = "raise") -> "VecEnv":
        """The same envs as an SB3 VecEnv with a row for each agent of each, to share a policy.

        Reset it before stepping, and this one after.

        Args:
            absent: SB3 learns from every row, so by default a reset or step raises if it leaves an
                agent absent. With `"pad"`, that agent's row has zeros and reward 0.
        """
        from ringstep._api.agents.agent_rows import AgentRows

        return AgentRows(self._envs, self.possible_agents, absent)

    def state(self) -> NDArray[Any]:
        """Each env's global state, stacked. It costs a round trip of its own."""
        return np.stack(self.call("state"))

    def render(self) -> tuple[Any, ...]:
        return self._envs.render()

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each env's attribute, from the outermost layer that has it; called, if callable."""
        return self._envs.call(name, *args, **kwargs)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The same as `call(name)`."""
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
