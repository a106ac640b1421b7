"""Parallel envs as an SB3 VecEnv, with a row for each agent of each env."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnv,
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from ringstep._api.agents.results import Results
from ringstep._api.sb3_env import as_sb3, refuse_passing_wrappers
from ringstep._api.vector_env import Batch, ShmVectorEnv
from ringstep._codec import space_tree
from ringstep._core import Handover, NodeKind
from ringstep._errors import BadState, BadValue, env_error_in
from ringstep._pool.options import EnvIds, env_id_list
from ringstep._session.snapshot import Keywords, Snapshot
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


class AgentRows(VecEnv):
    """Row `env * len(agents) + place` is done exactly when its agent leaves."""

    def __init__(self, envs: ShmVectorEnv, agents: list[Any], absent: str) -> None:
        if absent not in ("raise", "pad"):
            raise BadValue(f'absent must be "raise" or "pad", not {absent!r}')
        self._pads, self._refusal = absent == "pad", ""
        observation_space = _shared_space(envs.single_observation_space, agents, "observation")
        action_space = _shared_space(envs.single_action_space, agents, "action")
        self._venv, self._agents = as_sb3(envs), agents
        self._observation = space_tree.tree_of(observation_space, "observation")
        self._action = space_tree.tree_of(action_space, "action")
        self.num_envs = envs.num_envs * len(agents)
        self._present = np.zeros(self.num_envs, bool)
        self._usual_keys = {*agents, "TimeLimit.truncated", "terminal_observation", "restarted"}
        super().__init__(self.num_envs, observation_space, action_space)
        self.metadata = self._venv.metadata

    @property
    def agent_mask(self) -> NDArray[np.bool_]:
        """The rows whose agent is present, and so acts in the next step."""
        return self._present.copy()

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Env i gets the seed plus i."""
        return [each for each in self._venv.seed(seed) for _ in self._agents]

    def reset(self) -> VecEnvObs:
        self._venv.set_options(self._options[:: len(self._agents)])
        observations, self._venv.reset_infos[:], handover = self._wait(self._venv._reset)
        plain: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        return self._begin(observations, handover.setting(self, _options=plain))

    def snapshot(self, env_ids: EnvIds = None) -> Snapshot:
        """`env_ids` are of envs and not of rows, here and in `restore`."""
        self._venv.set_options(self._options[:: len(self._agents)])
        return self._venv.snapshot(env_ids)

    def getattr_depth_check(self, name: str, already_found: bool) -> str | None:
        if name not in ("snapshot", "restore"):
            return super().getattr_depth_check(name, already_found)
        refuse_passing_wrappers(name, already_found)
        return None

    def restore(
        self, snapshot: Snapshot, env_ids: EnvIds = None, *, keywords: Keywords = "same"
    ) -> VecEnvObs:
        restore = functools.partial(self._venv._restore, snapshot, env_ids, keywords)
        observations, self._venv.reset_infos[:] = self._wait(restore)
        if any(self._venv._options):
            self._options = [each for each in self._venv._options for _ in self._agents]
        return self._begin(observations, self._venv._handover)

    def _wait(self, wait: Callable[[], Any]) -> Any:
        """If an env fails, the other envs' results go by agent, as in ParallelVectorEnv."""
        try:
            return wait()
        except BaseException as exception:
            error = env_error_in(exception)
            if error is not None and error.batch is not None:
                results = Results(self._agents, AutoresetMode.SAME_STEP)
                seen = results.nothing_seen(self._venv.num_envs)
                seen.present[:] = self._present.reshape(-1, len(self._agents)).T
                env_ids, *pending = error.batch
                result, _ = results.of_rows(seen, env_ids, tuple(pending))
                error.batch = Batch(env_ids, *cast(Any, result))
            raise

    def _begin(self, observations: Any, handover: Handover) -> VecEnvObs:
        for env in range(self._venv.num_envs):
            self._take_reset_infos(env)
        rows, present = self._rows(observations)
        return self._handover_with(handover, present)[rows]

    def _handover_with(self, handover: Handover, present: NDArray[np.bool_]) -> Handover:
        """Raises in place of a result that has a made-up row, and that result is dropped."""
        refusal = ""
        if not (self._pads or present.all()):
            env, place = divmod(int(present.argmin()), len(self._agents))
            refusal = (
                f"env {env}: its agent {self._agents[place]!r} is absent, and SB3 would learn from "
                'a made-up row. To have rows of zeros for absent agents, use as_sb3(absent="pad")'
            )
        handover = handover.setting(self, _present=present, _refusal=refusal)
        if refusal:
            raise BadState(handover[refusal])
        return handover

    def step_async(self, actions: np.ndarray) -> None:
        if self._refusal:
            raise BadState(self._refusal)
        if len(actions) != self.num_envs:
            raise BadValue(f"{len(actions)} actions came for {self.num_envs} rows")
        count = len(self._agents)
        by_agent: Any = {agent: actions[place::count] for place, agent in enumerate(self._agents)}
        if self._action.children:
            by_agent = {
                agent: self._action.map(lambda _, *values: list(values), *rows)
                for agent, rows in by_agent.items()
            }
        self._venv.step_async(by_agent)

    def step_wait(self) -> VecEnvStepReturn:
        observations: Any
        observations, rewards, env_dones, env_infos = self._wait(self._venv._wait_for_step)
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
                status[env] = self._present.reshape(-1, count)[env] * TRUNCATED
                for info in infos[env * count : (env + 1) * count]:
                    info["restarted"] = True
        # Some envs go on flagging an agent that has left.
        dones = (status.ravel() & (TERMINATED | TRUNCATED) != 0) & self._present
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
        handover = self._handover_with(self._venv._handover, present)
        return handover[rows, rewards.ravel(), dones, infos]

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
        """Also gives which rows' agents are present."""
        present = observations[STATUS].ravel() & PRESENT != 0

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

    def close(self) -> None:
        self._venv.close()
