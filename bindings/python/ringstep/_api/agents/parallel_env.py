"""The vector class for PettingZoo's parallel envs."""

import functools
import reprlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ringstep._api.agents.by_agent import ByAgent, Results, Seen
from ringstep._api.vector_base import VectorBase
from ringstep._errors import BadState, BadType, BadValue
from ringstep._pool.factories import EnvFactory, check_factories
from ringstep._pool.opening import pool_of
from ringstep._pool.options import EnvIds, PoolKeywords, autoreset_mode_of, env_id_list
from ringstep._pool.reset import Seeds
from ringstep._pool.sources.python_envs import PythonSource
from ringstep._session.converter import Converted, Raw
from ringstep._session.results import Batch, Rollout
from ringstep._session.session import Session
from ringstep._session.snapshot import Keywords, Snapshot
from ringstep._session.stacking import stack_numbers
from ringstep._worker import extras
from ringstep._worker.parallel_adapter import ParallelAdapter

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv


class ParallelVectorEnv(VectorBase):
    """Batches [parallel envs](pettingzoo.md). Each value maps agents to arrays over envs.

    Each possible agent has a fixed place, with zeros while it is absent. An env's episode ends when
    it has no agent left. The class has the attributes `num_envs`, `possible_agents`, `metadata`,
    `render_mode`, `autoreset_mode` and `closed`. Its `step_async`, `render` and `close` are as in
    `ShmVectorEnv`, and it has the [members of all classes](api.md#members-of-all-vector-classes).

    Args:
        env_fns: For each env, a function that makes it.
        autoreset_mode: What happens [after the last agent leaves](pettingzoo.md#episodes).
        **pool_options: The [pool options](api.md#pool-options).
    """

    _tracked: Seen
    _snapshot_key = "env_done"

    def __init__(
        self,
        env_fns: Sequence[EnvFactory],
        *,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        **pool_options: Unpack[PoolKeywords],
    ) -> None:
        factories = check_factories(env_fns)
        adapters = {id(each): functools.partial(ParallelAdapter, each) for each in factories}
        source = PythonSource([adapters[id(each)] for each in factories], has_agents=True)
        self.autoreset_mode = mode = autoreset_mode_of(autoreset_mode)
        pool = pool_of(source, pool_options, "same")
        self._session = Session(pool, mode)
        with pool.close_on_error():
            agents = [list(each) for each in self.get_attr("possible_agents")]
            for env, own in enumerate(agents):
                if own != agents[0]:
                    raise BadState(f"env {env}: its possible_agents are {own}, not {agents[0]}")
        self.possible_agents: list[Any] = agents[0]
        self.num_envs, self.render_mode = pool.num_envs, pool.render_mode
        self.metadata = {**pool.metadata, "autoreset_mode": mode}
        self._observation_spaces = batch_space(pool.observation_space, self.num_envs)
        self._action_spaces = batch_space(pool.action_space, self.num_envs)
        self._no_actions = pool.action_tree.blank(self.num_envs)
        self._results = Results(self.possible_agents, mode)
        self._tracked = self._results.nothing_seen(self.num_envs)

    def single_observation_space(self, agent: Any) -> gym.Space[Any]:
        """The agent's observation space in one env."""
        return self._space(self._session.pool.observation_space, agent)

    def single_action_space(self, agent: Any) -> gym.Space[Any]:
        """The agent's action space in one env."""
        return self._space(self._session.pool.action_space, agent)

    def observation_space(self, agent: Any) -> gym.Space[Any]:
        """The agent's space, batched over the envs."""
        return self._space(self._observation_spaces, agent)

    def action_space(self, agent: Any) -> gym.Space[Any]:
        """The agent's space, batched over the envs."""
        return self._space(self._action_spaces, agent)

    def _space(self, spaces: Any, agent: Any) -> gym.Space[Any]:
        self._require_agent(agent)
        space: gym.Space[Any] = spaces[agent]
        return space

    def _require_agent(self, agent: Any) -> None:
        if agent not in self._no_actions:
            raise BadValue(f"there is no agent {agent!r}; the envs have {list(self._no_actions)}")

    @property
    def agent_mask(self) -> dict[Any, NDArray[np.bool_]]:
        """For each agent, the envs in which it is present, and so acts in the next step."""
        return self._results.by_agent(self._tracked.present.copy())

    @property
    def env_done(self) -> NDArray[np.bool_]:
        """The envs whose episode ended in the last step, or that are parked."""
        return self._tracked.done.copy()

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Returns `observations, infos`.

        Env i gets an int seed plus i. `options["reset_mask"]` selects the envs to reset.
        """
        session, env_ids = self._session, (options or {}).get("reset_mask", slice(None))
        return session.pool.start_and_wait(
            lambda: session.start_reset(seed, options), lambda: session.wait_reset(self, env_ids)
        )

    def step(self, actions: Mapping[Any, Any]) -> tuple[ByAgent, ...]:
        """Returns `observations, rewards, terminated, truncated, infos`.

        An action is dropped where its agent is absent. One absent everywhere needs none.
        """
        return self._session.step(self, actions)

    def step_async(self, actions: Mapping[Any, Any]) -> None:
        self._session.start_step(self, actions)

    def step_wait(self, timeout: float | None = None) -> tuple[ByAgent, ...]:
        """After a timeout or Ctrl-C the step is still pending: wait again, or reset."""
        return self._session.wait_step(self, timeout)

    def send(self, actions: Mapping[Any, Any], env_ids: EnvIds = None) -> None:
        """Starts a step of these envs, or of all, and returns at once. `recv` gives the results.

        Each agent's actions have a row for each of `env_ids`. An agent that is absent from all of
        those envs needs none.
        """
        ids = env_id_list(env_ids, self.num_envs)
        self._session.send(self._completed(actions, ids), ids)
        self._forget_extras([env for env in ids if not self._tracked.done[env]])

    def send_reset(
        self, env_ids: EnvIds = None, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> None:
        """Starts a reset of these envs, or of all. `recv` gives their rows, with reward 0."""
        ids = env_id_list(env_ids, self.num_envs)
        self._session.send_reset(ids, seed, options)
        self._forget_extras(ids)

    def send_restore(
        self, snapshot: Snapshot, env_ids: EnvIds, *, keywords: Keywords = "same"
    ) -> None:
        """As `ShmVectorEnv.send_restore`. `env_done` will be true if the saved env was parked,
        or was due to be reset."""
        ids = self._session.ids(env_ids)
        self._session.send_restore(snapshot, ids, keywords)
        self._forget_extras(ids)

    def _forget_extras(self, env_ids: list[int]) -> None:
        """If these envs' results are dropped, a masked reset must not repeat their older extras."""
        if self._tracked.extras:
            self._tracked = self._tracked._replace(
                extras=extras.without(self._tracked.extras, env_ids)
            )

    def recv(
        self, min_envs: int = 1, max_envs: int | None = None, timeout: float | None = None
    ) -> Batch:
        """As `ShmVectorEnv.recv`, but each field other than `env_ids` is a dict by agent.

        It updates `agent_mask` and `env_done` for the envs that it gives.
        """
        return self._session.receive(self, min_envs, max_envs, timeout)

    def _convert_actions(self, actions: Any, for_rollout: bool = False) -> Any:
        if not for_rollout:
            return self._completed(actions, None)
        # Nobody knows yet who will be absent, so the view refuses actions that leave an agent out.
        for agent in actions if isinstance(actions, Mapping) else ():
            self._require_agent(agent)
        return actions

    def _completed(self, actions: Any, env_ids: list[int] | None) -> Any:
        """`actions` for these envs, with blanks for the agents that are present in none of them."""
        if not isinstance(actions, Mapping):
            raise BadType(
                f"actions must be a dict from agent to a batch, not {reprlib.repr(actions)}"
            )
        if actions.keys() == self._no_actions.keys():
            return actions
        for agent in actions:
            self._require_agent(agent)
        blanks, present = self._no_actions, self._tracked.present
        if env_ids is not None:
            blanks = self._session.pool.action_tree.blank(len(env_ids))
            present = present & np.isin(np.arange(self.num_envs), env_ids)
        for agent, envs in self._results.by_agent(present).items():
            if agent not in actions and envs.any():
                raise BadValue(f"env {envs.argmax()}: {agent!r} is present and has no action")
        return {**blanks, **actions}

    def _convert_reset(self, raw: Raw, tracked: Seen, env_ids: Any, saved: Any) -> Converted:
        result, seen = self._results.of_reset(tracked, raw, env_ids)
        if saved and self.autoreset_mode is AutoresetMode.SAME_STEP:
            seen.done[list(saved)] = list(saved.values())
        return result, seen

    def _convert_step(self, raw: Raw, tracked: Seen) -> Converted:
        return self._results.of_step(tracked, raw)

    def _convert_rows(self, raw: Raw, tracked: Seen, env_ids: Any) -> Converted:
        return self._results.of_rows(tracked, env_ids, raw)

    def _convert_rollout(self, rollout: Rollout, first: Any, steps: Sequence[Any]) -> Rollout:
        """The observations are by agent already, since Results edits them in place."""
        shape = len(self.possible_agents), 0, self.num_envs
        rollout.rewards, rollout.terminated, rollout.truncated = (
            stack_numbers(
                [each[place] for each in steps], self._results.by_agent(np.zeros(shape, dtype))
            )
            for place, dtype in ((1, np.float64), (2, bool), (3, bool))
        )
        return rollout

    def _save(self, env_ids: Sequence[int]) -> Any:
        done = self._tracked.done[env_ids]
        # In the other modes, the envs themselves know that they have just ended.
        return done if self.autoreset_mode is AutoresetMode.SAME_STEP and done.any() else None

    def as_sb3(self, *, absent: Literal["raise", "pad"] = "raise") -> "VecEnv":
        """The same envs as an SB3 VecEnv with a row for each agent of each, to share a policy.

        Reset it before stepping, and this one after.

        Args:
            absent: SB3 learns from every row, so by default a reset or step raises if it leaves an
                agent absent. With `"pad"`, that agent's row has zeros and reward 0.
        """
        from ringstep._api.agents.agent_rows import AgentRows

        return AgentRows(self._session.pool, self.possible_agents, absent)

    def state(self) -> NDArray[Any]:
        """Each env's global state, stacked. It costs a round trip of its own."""
        return np.stack(self.call("state"))

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each env's attribute, from the outermost layer that has it; called, if callable."""
        return self._session.call(name, args, kwargs)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The same as `call(name)`."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """A list or a tuple has a value for each env; anything else goes to all."""
        self._session.set_attr(name, values)

    @property
    def closed(self) -> bool:
        return self._session.pool.core.closed

    def close(self, timeout: float | None = None) -> None:
        self._session.close(timeout)
