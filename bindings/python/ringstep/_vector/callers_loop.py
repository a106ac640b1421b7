"""A rollout with a policy that runs in the caller, for native envs and hosted vector envs."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ringstep import _core, _pickling
from ringstep._codec.conventions import Convention
from ringstep._errors import Error, WorkerTimeout
from ringstep._pool.pool import Pool
from ringstep._vector.rollout import Rollout
from ringstep._vector.stacking import join_actions


class CallersLoop:
    """Steps a view, and gathers the results. After an interruption, `run` goes on."""

    def __init__(
        self, pool: Pool, policy: Callable[[Any, Any], Any], convention: Convention, steps: int
    ) -> None:
        # A copy, as a worker would have: the user's own object never changes.
        self._policy = _pickling.loads(_pickling.Pickler(_pickling.Everything()).dumps(policy))
        self._tree, self._action_tree = pool.observation_tree, pool.action_tree
        self._convention, self._steps = convention, steps
        self._env_ids = np.arange(pool.num_envs)
        self._env_ids.flags.writeable = False
        self._actions: list[list[Any]] = [[]] * steps
        self._step = 0
        self._moves: int | None = None  # the pool's count of them at the start

    def begin(
        self, empty: Rollout, handover: _core.Handover, moves: int, rests: bool, ended: Any
    ) -> None:
        """`empty` has no steps, and gives the first observations and every array's type.

        `rests`: the step after an episode's end is no transition. `ended`: the envs at one.
        """
        self._rests, self._ended = rests, ended

        def rows(like: Any, steps: int = self._steps) -> Any:
            return np.empty((steps, *like.shape[1:]), like.dtype)

        observations = self._tree.map(
            lambda _, like: rows(like, self._steps + 1), empty.observations
        )
        numbers = rows(empty.rewards), rows(empty.terminated), rows(empty.truncated)
        infos = None if empty.infos is None else [None] * self._steps
        self._whole = Rollout(self._as_given(observations), None, *numbers, {}, infos)
        self._whole.valid = np.ones((self._steps, len(self._env_ids)), bool)
        self._store(0, self._tree.map(lambda _, each: each[0], empty.observations))
        handover.setting(self, _moves=moves)[None]

    def can_go_on(self, view: _core.View, moves: int) -> bool:
        """Whether nothing else has stepped or reset the envs since it stopped."""
        return self._moves == moves - self._step - (view.pending == "step")

    def run(
        self, view: _core.View, own_infos: Callable[[Any], Any], timeout: float | None
    ) -> Rollout:
        """`own_infos` gives the pending step's infos in the class's form, for Gymnasium's."""
        deadline = None if timeout is None else time.monotonic() + timeout
        whole, handover, pending = self._whole, view.handover(), view.pending == "step"
        for step in range(self._step, self._steps):
            try:
                if deadline is not None and (timeout := deadline - time.monotonic()) <= 0:
                    raise WorkerTimeout("the rollout has not finished in time; it is still pending")
                if not pending:
                    view.start_step(self._choose(step))
                result = view.wait(timeout)
            except Error as error:
                error.add_note(f"at step {step} of a rollout")
                raise
            observations, whole.rewards[step], whole.terminated[step], whole.truncated[step] = (
                result[:4]
            )
            self._store(step + 1, observations)
            if "final_obs" in (infos := result[4]):
                for env in infos["_final_obs"].nonzero()[0].tolist():
                    whole.final_observations[step, env] = infos["final_obs"][env]
            if "restarted" in infos:
                whole.valid[step] = ~infos["_restarted"]
            infos = own_infos(infos)
            if whole.infos is not None:
                whole.infos[step] = infos
            pending = handover.setting(self, _step=step + 1)[False]
        if self._rests:
            whole.valid &= ~np.vstack([self._ended, whole.terminated | whole.truncated])[:-1]
        whole.actions = join_actions(
            self._action_tree, self._actions, self._steps, len(self._env_ids)
        )
        return whole

    def _as_given(self, observations: Any) -> Any:
        return self._convention.observations(observations, None, ())

    def _store(self, row: int, observations: Any) -> None:
        if not self._tree.children:
            self._whole.observations[row] = observations
            return
        self._tree.map(
            lambda _, rows, part: rows.__setitem__(row, part),
            self._whole.observations,
            observations,
        )

    def _choose(self, step: int) -> Any:
        batch = self._tree.map(lambda _, rows: rows[step].copy(), self._whole.observations)
        actions = self._convention.actions(self._policy(self._as_given(batch), self._env_ids))
        tree, ids = self._action_tree, self._env_ids
        parts = self._actions[step] = []
        if type(actions) is np.ndarray and not tree.children:
            parts.append(actions.copy())
        else:
            nest, _ = tree.take_apart(actions, len(ids))
            tree.map(lambda leaf, part: parts.append(leaf.rows_of(part, ids, False)), nest)
        return actions
