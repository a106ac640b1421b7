"""Parallel envs as an SB3 VecEnv, with a row for each agent of each env."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from ringstep._api.agents.by_agent import Results
from ringstep._api.sb3_env import Sb3Base, ShmVecEnv
from ringstep._codec import space_tree
from ringstep._core import NodeKind
from ringstep._errors import BadState, BadValue
from ringstep._pool.options import env_id_list
from ringstep._pool.pool import Pool
from ringstep._session.converter import Converted, Raw
from ringstep._session.results import Rollout
from ringstep._session.rollout_call import finals_in
from ringstep._session.stacking import stack
from ringstep._worker.extras import EXTRAS
from ringstep._worker.parallel_adapter import PRESENT, STATUS, TERMINATED, TRUNCATED


def _shared_space(spaces: Any, agents: list[Any], role: str) -> Any:
    first = spaces[agents[0]]
    for agent in agents:
        if spaces[agent] != first:
            raise BadValue(
                f"agents need one {role} space to share a policy, but {agents[0]!r} has {first} "
                f"and {agent!r} has {spaces[agent]}. Pad them in the factory, as SuperSuit's "
                "pad_observations_v0 and pad_action_space_v0 do."
            )

    def require_fixed(leaf: space_tree.Node) -> None:
        if leaf.kind == NodeKind.VALUE:
            raise BadValue(f"SB3 needs fixed shapes, and {leaf.label} is a {leaf.space}")

    space_tree.tree_of(first, role).map(require_fixed)
    return first


class AgentRows(Sb3Base):
    """Row `env * len(agents) + place` is done exactly when its agent leaves.

    SB3's `indices` count rows. The `env_ids` of ringstep's own methods count envs.
    """

    _tracked: NDArray[np.bool_] | None  # which rows' agents are present, once it has been reset

    def __init__(self, pool: Pool, agents: list[Any], absent: str) -> None:
        if absent not in ("raise", "pad"):
            raise BadValue(f'absent must be "raise" or "pad", not {absent!r}')
        self._pads = absent == "pad"
        observation_space = _shared_space(pool.observation_space, agents, "observation")
        action_space = _shared_space(pool.action_space, agents, "action")
        self._venv, self._agents = ShmVecEnv(pool), agents  # It has a row for each env.
        self._session, self._autoreset_infos = self._venv._session, self._venv.reset_infos
        self._observation = space_tree.tree_of(observation_space, "observation")
        self._action = space_tree.tree_of(action_space, "action")
        self.num_envs = pool.num_envs * len(agents)
        self._usual_keys = {*agents, "TimeLimit.truncated", "terminal_observation", "restarted"}
        super().__init__(self.num_envs, observation_space, action_space)
        self.metadata = self._venv.metadata

    @property
    def agent_mask(self) -> NDArray[np.bool_]:
        """The rows whose agent is present, and so acts in the next step."""
        return np.zeros(self.num_envs, bool) if self._tracked is None else self._tracked.copy()

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Env i gets the seed plus i."""
        return [each for each in self._venv.seed(seed) for _ in self._agents]

    def reset(self) -> VecEnvObs:
        self._venv.set_options(self._options[:: len(self._agents)])
        handover = self._session.handover.setting(self, _options=[{} for _ in self._options])
        return self._venv._reset(self, handover)

    def step_async(self, actions: np.ndarray) -> None:
        self._session.start_step(self, actions)

    def step_wait(self) -> VecEnvStepReturn:
        return self._session.wait_step(self)

    def _save(self, env_ids: Sequence[int]) -> Any:
        self._venv.set_options(self._options[:: len(self._agents)])
        return self._venv._save(env_ids)

    def _convert_reset(self, raw: Raw, tracked: Any, env_ids: Any, saved: Any) -> Converted:
        self._venv._convert_reset(raw, None, env_ids, saved)
        if saved:
            self._options = [each for each in self._venv._options for _ in self._agents]
        for env in env_ids:
            self._take_reset_infos(env)
        return self._rows(raw[0])

    def _convert_rows(self, raw: Raw, tracked: Any, env_ids: Any) -> Converted:
        """If an env fails, the other envs' results go by agent, as in ParallelVectorEnv."""
        results = Results(self._agents, AutoresetMode.SAME_STEP)
        seen = results.nothing_seen(self._venv.num_envs)
        seen.present[:] = self.agent_mask.reshape(-1, len(self._agents)).T
        return results.of_rows(seen, env_ids, raw)[0], tracked

    def _convert_rollout(self, rollout: Rollout, first: Any, steps: Sequence[Any]) -> Rollout:
        shape = len(steps), self.num_envs
        dones = np.array([each[2] for each in steps], bool).reshape(shape)
        cut = [info["TimeLimit.truncated"] for each in steps for info in each[3]]
        truncated = np.array(cut, bool).reshape(shape)
        present = rollout.observations[STATUS][:-1].reshape(shape) & PRESENT != 0

        def interleave(leaf: space_tree.Node, *parts: NDArray[Any]) -> NDArray[Any]:
            return np.stack(parts, axis=2).reshape(*shape, *leaf.space.shape)

        return Rollout(
            stack(self._observation, [first, *(each[0] for each in steps)]),
            self._action.map(interleave, *(rollout.actions[agent] for agent in self._agents)),
            rollout.rewards.astype(np.float32).reshape(shape),
            dones & ~truncated,
            truncated,
            finals_in(list(steps), dones),
            rollout.infos,
            rollout.valid.repeat(len(self._agents), axis=1) & present,
        )

    def _absence(self, present: NDArray[np.bool_] | None) -> BadState | None:
        """The refusal of a result that would have a made-up row."""
        if self._pads or present is None or present.all():
            return None
        env, place = divmod(int(present.argmin()), len(self._agents))
        return BadState(
            f"env {env}: its agent {self._agents[place]!r} is absent, and SB3 would learn from "
            'a made-up row. To have rows of zeros for absent agents, use as_sb3(absent="pad")'
        )

    def _convert_actions(self, actions: Any, for_rollout: bool = False) -> Any:
        if not for_rollout and (refusal := self._absence(self._tracked)):
            raise refusal
        if len(actions) != self.num_envs:
            raise BadValue(f"{len(actions)} actions came for {self.num_envs} rows")
        count = len(self._agents)
        by_agent: Any = {agent: actions[place::count] for place, agent in enumerate(self._agents)}
        if self._action.children:
            by_agent = {
                agent: self._action.map(lambda _, *values: list(values), *rows)
                for agent, rows in by_agent.items()
            }
        return by_agent

    def _convert_step(self, raw: Raw, tracked: Any) -> Converted:
        observations, rewards, env_dones, env_infos = raw
        count = len(self._agents)
        status = observations[STATUS].copy()
        infos = [
            {**info.get(agent, {}), "TimeLimit.truncated": False}
            for info in env_infos
            for agent in self._agents
        ]
        if not all(map(self._usual_keys.issuperset, env_infos)):
            for env, info in enumerate(env_infos):
                self._share(info, infos[env * count : (env + 1) * count])
        for env in env_dones.nonzero()[0].tolist():
            self._take_reset_infos(env)
            status[env] = env_infos[env]["terminal_observation"][STATUS]
            if env_infos[env].get("restarted"):
                status[env] = tracked.reshape(-1, count)[env] * TRUNCATED
                for info in infos[env * count : (env + 1) * count]:
                    info["restarted"] = True
        # Some envs go on flagging an agent that has left.
        dones = (status.ravel() & (TERMINATED | TRUNCATED) != 0) & tracked
        for row in dones.nonzero()[0].tolist():
            env, place = divmod(row, count)
            agent = self._agents[place]
            infos[row]["TimeLimit.truncated"] = not status[env, place] & TERMINATED
            infos[row]["terminal_observation"] = (
                env_infos[env]["terminal_observation"][agent]
                if env_dones[env]
                else self._observation.row(observations[agent], env)
            )
        rows, present = self._rows(observations)
        return (rows, rewards.ravel(), dones, infos), present

    def _take_reset_infos(self, env: int) -> None:
        info, count = self._venv.reset_infos[env], len(self._agents)
        rows = [dict(info.get(agent, {})) for agent in self._agents]
        self._share(info, rows)
        self.reset_infos[env * count : (env + 1) * count] = rows

    def _share(self, info: dict[Any, Any], rows: list[dict[Any, Any]]) -> None:
        """Gives each of an env's rows what its info has under keys that are no agent's."""
        observations, others = info.get(EXTRAS) or ({}, {})
        shared = {key: info[key] for key in info if key not in self._usual_keys and key != EXTRAS}
        for row in rows:
            hidden = {
                key: each for key, each in shared.items() if row.setdefault(key, each) is not each
            }
            # A stored snapshot's info may have a tuple for `others`, which holds no results.
            parts = {"observations": observations, "infos": hidden}
            parts |= others if isinstance(others, dict) else {}
            if extras := {kind: dict(part) for kind, part in parts.items() if part}:
                row[EXTRAS] = extras

    def _rows(self, observations: Any) -> tuple[VecEnvObs, NDArray[np.bool_]]:
        """Also gives which rows' agents are present. A result that is refused is dropped."""
        present = observations[STATUS].ravel() & PRESENT != 0
        if refusal := self._absence(present):
            raise self._session.handover.setting(self, _tracked=present)[refusal]

        def interleave(leaf: space_tree.Node, *batches: NDArray[Any]) -> NDArray[Any]:
            rows = np.stack(batches, axis=1).reshape(self.num_envs, *leaf.space.shape)
            rows[~present] = 0
            return rows

        batches = [observations[agent] for agent in self._agents]
        return cast(VecEnvObs, self._observation.map(interleave, *batches)), present

    def _per_env(self, indices: VecEnvIndices, ask: Callable[[list[int]], list[Any]]) -> list[Any]:
        """Asks the env of these rows once, however many of its rows are named."""
        rows = env_id_list(indices, self.num_envs, negative=True)
        envs = [row // len(self._agents) for row in rows]
        asked = list(dict.fromkeys(envs))
        answers = dict(zip(asked, ask(asked), strict=True))
        return [answers[env] for env in envs]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._per_env(indices, lambda envs: self._venv.get_attr(attr_name, envs))

    def has_attr(self, attr_name: str) -> bool:
        return self._venv.has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        rows = env_id_list(indices, self.num_envs, negative=True)
        self._venv.set_attr(attr_name, value, {row // len(self._agents) for row in rows})

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._per_env(
            indices, lambda envs: self._venv.env_method(method_name, *args, indices=envs, **kwargs)
        )

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        """A Gymnasium wrapper cannot be around a parallel env."""
        return [False] * len(env_id_list(indices, self.num_envs, negative=True))

    def get_images(self) -> Sequence[np.ndarray | None]:
        """One for each env."""
        return self._venv.get_images()
