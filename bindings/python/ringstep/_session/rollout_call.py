"""One call of `rollout`, from its arguments to its result."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
from gymnasium.vector import AutoresetMode

from ringstep import _core
from ringstep._core import Format
from ringstep._errors import BadType, BadValue, Error
from ringstep._pool.options import whole_number
from ringstep._pool.pool import Pool
from ringstep._session import stacking
from ringstep._session.converter import Converter, Raw, hand_over, is_sb3
from ringstep._session.results import Rollout
from ringstep._system.interruptions import or_else

Policy = Callable[[Any, Any], Any]


class CallerPolicy:
    """The user's policy, as src/py_rollout.cpp runs it between the steps."""

    def __init__(self, act: Policy, envs: Converter, call: "RolloutCall") -> None:
        self.act, self.convert_actions = act, envs._convert_actions
        self.format, self.reset_infos = envs._step_format, envs._autoreset_infos
        self.convert_observations = envs._convert_observations
        if not call.infos_hold_results:
            self.format = Format.OBSERVATIONS
        self.env_ids = np.arange(getattr(envs, "num_envs", call.pool.num_envs))  # one for each row
        self.env_ids.flags.writeable = False
        self._envs, self._job, self._handover = envs, call.job, call.handover

    def observations_at(self, step: int) -> Any:
        """For the policy's first call, and for its first after an exception."""
        envs = self._envs
        raw = self._job.step(step, envs._reset_format, None)
        result, _ = envs._convert_reset(raw, envs._tracked, [], {})
        return envs._observations_and_infos(result, of_reset=True)[0]

    def observe(self, raw: Raw) -> Any:
        """For any other format than OBSERVATIONS. It hands the step over."""
        envs = self._envs
        result, tracked = envs._convert_step(raw, envs._tracked)
        return hand_over(self._handover, envs, (envs._observations_and_infos(result)[0], tracked))


class RolloutCall:
    """Until `start` it changes nothing. It must not hold `envs`, whose Session holds it."""

    def __init__(self, pool: Pool, view: _core.View, mode: AutoresetMode, infos: bool) -> None:
        self.pool, self.job, self.handover = pool, _core.Rollout(view), view.handover()
        self._mode, self._infos = mode, infos
        self.infos_hold_results = pool.source.has_agents or pool.source.preserved is not None
        self._sends_infos = infos or self.infos_hold_results
        self._policy: Policy | None = None
        self._actions: Any = None  # unless the engine or the policy's steps have them

    def stage_policy(self, policy: Any, steps: Any) -> None:
        if not callable(policy):
            raise BadType(f"policy must be a function of (observations, env_ids), not {policy!r}")
        if steps is None:
            raise BadType("a rollout with a policy needs steps=")
        self.job.stage_policy(whole_number("steps", steps), self._sends_infos)
        self._policy = policy

    def stage_actions(self, envs: Converter, actions: Any, steps: Any) -> None:
        if callable(actions):
            raise BadType("give a policy by its keyword: rollout(policy=..., steps=...)")
        tree = self.pool.action_tree
        count, batch_of = stacking.steps_of(tree, actions)
        if steps is not None and whole_number("steps", steps) != count:
            raise BadValue(f"steps is {steps}, and the actions are for {count}")
        self._sends_infos |= is_sb3(envs)  # for its reset_infos
        nested = stacking.is_nest(tree, actions)
        if isinstance(actions, Mapping):
            envs._convert_actions(actions, for_rollout=True)  # It checks the keys.
        if nested and self.job.stage_arrays(count, actions, self._sends_infos):
            if not self.job.holds_actions:
                self._actions = tree.map(lambda _, part: part.copy(), actions)
            return
        current = 0

        def actions_of(step: int) -> Any:
            nonlocal current
            current, batch = step, batch_of(step)
            return (
                batch
                if nested and tree.children
                else envs._convert_actions(batch, for_rollout=True)
            )

        try:
            pieces = self.job.stage_steps(count, actions_of, self._sends_infos)
        except (BadType, BadValue) as error:
            axes = "whose actions have the axes (steps, envs, ...)"
            error.args = (f"{error} (at step {current} of a rollout, {axes})",)
            raise
        self._actions = stacking.join_actions(tree, pieces, count, self.pool.num_envs)

    def start(self, envs: Converter) -> None:
        self._tracked_at_start = envs._tracked
        self.job.start()

    def finish(self, envs: Converter, timeout: float | None, handover: _core.Handover) -> Rollout:
        job = self.job
        try:
            job.wait(
                timeout, None if self._policy is None else CallerPolicy(self._policy, envs, self)
            )
        except Error as error:
            if self._policy is not None:
                error.add_note(f"at step {job.steps_made} of a rollout")
            raise
        result, tracked = or_else(lambda: self._read(envs), self._give_up)
        handover = handover.setting(envs, _tracked=tracked)
        if job.failed:
            job.raise_error(result, handover)
        return handover[result]

    def _give_up(self, error: Exception) -> NoReturn:
        self.job.drop()  # It can never be read, and the pool must go on.
        if self.job.failed:
            self.job.raise_error(None, _core.Handover())
        raise error

    def _read(self, envs: Converter) -> tuple[Rollout, Any]:
        """Also gives the class's new `_tracked`."""
        job, pool, actions = self.job, self.pool, self._actions
        observations, *numbers = job.arrays()
        count = len(numbers[0])
        if self._policy is not None:
            actions = stacking.join_actions(
                pool.action_tree, job.chosen(), count, pool.num_envs, is_own=True
            )
        elif actions is None:
            actions = job.actions()
        raws, first, steps, tracked = [], None, [], envs._tracked
        if self._infos or self.infos_hold_results or not job.is_plain:
            raws = [job.step(0, envs._reset_format, None)]
            first, tracked = envs._convert_reset(raws[0], self._tracked_at_start, [], {})
            for step in range(1, count + 1):
                raws.append(job.step(step, envs._step_format, envs._autoreset_infos))
                result, tracked = envs._convert_step(raws[-1], tracked)
                steps.append(result)
        elif self._sends_infos:
            for step in range(count + 1):
                job.step(step, Format.OBSERVATIONS, envs._autoreset_infos)
        if not job.is_plain:
            observations = stacking.stack(pool.observation_tree, [raw[0] for raw in raws])
            for place in range(1 if is_sb3(envs) else 3):
                column = [raw[1 + place] for raw in raws[1:]]
                numbers[place] = stacking.stack_numbers(column, numbers[place])
        finals: dict[tuple[int, int], Any] = {}
        if self._mode is AutoresetMode.SAME_STEP:
            ended = numbers[1] | numbers[2]
            finals = job.final_observations() if job.is_plain else finals_in(raws[1:], ended)
        infos = [envs._observations_and_infos(each)[1] for each in steps] if self._infos else None
        rewards, terminated, truncated = numbers
        rollout = Rollout(
            observations, actions, rewards, terminated, truncated, finals, infos, job.valid()
        )
        return envs._convert_rollout(rollout, first, steps), tracked


def finals_in(steps: list[Any], ended: Any) -> dict[tuple[int, int], Any]:
    """From the infos of steps in SameStep mode. Only SB3's steps need the flags `ended`."""
    if steps and len(steps[0]) == 4:
        places = np.argwhere(ended).tolist()
        return {(step, env): steps[step][3][env]["terminal_observation"] for step, env in places}
    return {
        (step, env): infos["final_obs"][env]
        for step, (*_, infos) in enumerate(steps)
        for env in np.flatnonzero(infos.get("_final_obs", ())).tolist()
    }


@functools.lru_cache(64)
def overridden_step_method(cls: type) -> str | None:
    """A method of stepping that a user's subclass has replaced, unless it has its own rollout."""
    for base in cls.__mro__:
        if base.__module__.partition(".")[0] == "ringstep" or "rollout" in vars(base):
            break
        for name in vars(base).keys() & {"step", "step_async", "step_wait"}:
            return f"{base.__name__}.{name}"
    return None
