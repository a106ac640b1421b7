"""A rollout of a Python policy: the caller's own loop, which can go on after an interruption."""

import copy
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ringstep import _core
from ringstep._errors import Error, WorkerTimeout
from ringstep._pool.pool import Pool
from ringstep._session import stacking
from ringstep._session.conventions import Convention
from ringstep._session.rollout import Rollout, finals_in, sb3_finals_in


def _copy(observations: Any) -> Any:
    is_numbers = type(observations) is np.ndarray and not observations.dtype.hasobject
    return observations.copy() if is_numbers else copy.deepcopy(observations)


class CallersLoop:
    """`job` counts the steps and keeps their rows. Unless it `is_plain`, results are kept here."""

    job: _core.Rollout | None = None  # once it has begun

    def __init__(
        self, pool: Pool, policy: Callable[[Any, Any], Any], convention: Convention, steps: int
    ) -> None:
        self._policy, self._convention, self._steps = policy, convention, steps
        self._tree, self._action_tree = pool.observation_tree, pool.action_tree
        self._env_ids = np.arange(pool.num_envs)
        self._env_ids.flags.writeable = False
        self._chosen: tuple[int, Any] = -1, None  # the latest step that the policy has answered
        self._kept: list[tuple[Any, ...]] = []

    def begin(self, job: _core.Rollout, empty: Rollout, handover: _core.Handover) -> None:
        """`empty` is the result of `job`, which had no steps: it shows where the envs are."""
        self._empty, self._is_plain = empty, job.is_plain
        job.begin_steps(self._steps)
        handover.setting(self, job=job)[None]

    def run(
        self,
        job: _core.Rollout,
        envs: Any,
        step_wait: Callable[[Any], Any],
        actions_of: Callable[[Any], Any],
        timeout: float | None,
    ) -> None:
        """Makes the remaining steps, up to one in which an env fails.

        `step_wait` is the method of the class of `envs`, and `actions_of` turns the policy's
        actions into the view's.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        policy, env_ids, is_stepping = self._policy, self._env_ids, job.is_stepping
        keeps = not self._is_plain or self._empty.infos is not None
        if keeps and len(self._kept) < job.steps_made:
            self._keep(job.latest)
        observations = _copy(self._latest_observations(job))
        for step in range(job.steps_made, job.steps):
            try:
                if not is_stepping:
                    if self._chosen[0] != step:  # A policy with a state must not be asked twice.
                        self._chosen = step, policy(observations, env_ids)
                    job.start_step(step, actions_of(self._chosen[1]))
                if deadline is not None:
                    timeout = max(deadline - time.monotonic(), 0)
                result: Any = job.wait_step(step_wait, envs, timeout)
            except Error as error:
                error.add_note(f"at step {step} of a rollout")
                raise
            if keeps and result is not None:
                self._keep(result)
            if job.failed:
                return
            if timeout == 0 and step + 1 < self._steps:
                raise WorkerTimeout("the rollout has not finished in time; it is still pending")
            observations, is_stepping = result[0], False

    def _keep(self, result: Any) -> None:
        """The policy gets the step's own observations, and may edit them."""
        kept = result[-1:] if self._is_plain else (_copy(result[0]), *result[1:])
        self._kept.append(kept)

    def _latest_observations(self, job: _core.Rollout) -> Any:
        if self._is_plain:
            return self._convention.observations(job.observations(job.steps_made))
        if self._kept:
            return self._kept[-1][0]
        return stacking.first_step(self._tree, self._empty.observations)

    def result(self, job: _core.Rollout, same_step: bool) -> Rollout:
        """It changes nothing."""
        observations, *numbers = job.arrays()
        empty, steps = self._empty, self._kept
        infos = [each[-1] for each in steps]
        finals = {}
        if self._is_plain:
            numbers[0] = numbers[0].astype(empty.rewards.dtype, copy=False)
            finals = job.final_observations()
        else:
            first = stacking.first_step(self._tree, empty.observations)
            observations = stacking.stack(self._tree, [first, *(each[0] for each in steps)])
            is_sb3 = bool(steps) and len(steps[0]) == 4  # Its `dones` stand for both flags.
            for place, like in enumerate([empty.rewards, empty.terminated, empty.truncated]):
                if place == 0 or not is_sb3:
                    numbers[place] = stacking.stack_numbers([s[1 + place] for s in steps], like)
            if same_step:
                finals = sb3_finals_in(infos, *numbers[1:]) if is_sb3 else finals_in(infos)
        return Rollout(
            self._convention.observations(observations),
            stacking.join_actions(self._action_tree, job.chosen(), job.steps, len(self._env_ids)),
            numbers[0],
            numbers[1],
            numbers[2],
            finals,
            None if empty.infos is None else infos,
            job.valid(),
        )
