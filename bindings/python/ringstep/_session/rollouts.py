"""`rollout` and `rollout_wait`, for every vector class."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from gymnasium.vector import AutoresetMode

from ringstep import _core
from ringstep._errors import BadType, BadValue, NotPending
from ringstep._pool.options import EnvIds, seconds, whole_number
from ringstep._pool.pool import Pool
from ringstep._session import stacking
from ringstep._session.callers_loop import CallersLoop
from ringstep._session.conventions import Convention
from ringstep._session.rollout import Rollout
from ringstep._session.snapshot import Snapshot, require_snapshot
from ringstep._system.interruptions import result_or_error

Policy = Callable[[Any, Any], Any]


_IN_ROLLOUT = object()  # for actions that need no copy, since the result has them


class _Plan(NamedTuple):
    """What the view keeps of a rollout while it is pending."""

    steps: int
    infos: bool
    actions: Any
    is_start: bool = False  # whether it only finds the first observations for a CallersLoop


class Rollouts:
    autoreset_mode: AutoresetMode
    _pool: Pool
    _view: _core.View
    _handover: _core.Handover
    _convention = Convention()
    _reads_infos = False  # whether `_read_rollout` needs them, even if the user does not
    _callers_loop: CallersLoop | None = None  # the latest, until its result is handed over

    def restore(self, snapshot: Snapshot, env_ids: EnvIds = None) -> Any:
        raise NotImplementedError

    def _read_rollout(self, done: _core.Rollout, infos: bool) -> tuple[Rollout, _core.Handover]:
        """It must change nothing, except through the handover."""
        raise NotImplementedError

    def _actions_for_step(self, actions: Any) -> Any:
        """What the view takes, for what the class's `step` does."""
        return self._convention.actions(actions)

    def rollout(
        self,
        actions: Any = None,
        *,
        policy: Policy | None = None,
        steps: int | None = None,
        start: Snapshot | None = None,
        infos: bool = False,
    ) -> Rollout:
        """Makes [many steps in one call](snapshots.md#rollouts), with the results of `step`.

        Episodes end and reset on the way, as in `step`.

        Args:
            actions: The actions of all steps, with the axes (steps, envs, ...).
            policy: In place of `actions`: `policy(observations, env_ids)` is called in your
                process before each step, with all the envs.
            steps: How many steps the policy makes.
            start: A snapshot that is restored first, as by `restore`. A single state goes to all
                the envs.
            infos: Whether the result has each step's infos.
        """
        if (actions is None) == (policy is None):
            raise BadType("a rollout takes either actions, or policy= and steps=")
        if self._pool.copies:
            self._pool.copies.check()
        if (method := _own_step_of(type(self))) is not None:  # type: ignore[arg-type]
            raise BadType(
                f"a rollout does not call {method}. Call step in a loop; or, if that method "
                "changes no result, give the class a rollout method that calls super().rollout"
            )
        job = _core.Rollout(self._view)
        if start is None:
            job.require_ready()
        else:
            require_snapshot(start)
        loop = None
        if policy is None:
            plan = self._stage_actions(job, actions, steps, bool(infos))
        else:
            loop = self._make_loop(job, policy, steps)
            plan = self._stage_actions(job, [], None, bool(infos))._replace(is_start=True)
        if start is not None:
            self.restore(start, range(self._pool.num_envs) if len(start) == 1 else None)
        self._callers_loop = loop
        return self._pool.in_one(lambda: job.start(plan), lambda: self._finish(job, plan, None))

    def rollout_wait(self, timeout: float | None = None) -> Rollout:
        """After a timeout or Ctrl-C a rollout is still pending: wait for it with this, or reset.

        It also goes on with a rollout whose policy has raised.
        """
        job = _core.Rollout(self._view)
        plan: Any = job.pending_plan
        limit = seconds("timeout", timeout)
        if plan is not None:
            return self._pool.in_one(lambda: None, lambda: self._finish(job, plan, limit))
        loop = self._callers_loop
        if self._pool.core.closed:
            job.require_ready()  # It says so.
        if loop is not None and loop.job is not None and loop.job.can_go_on():
            return self._pool.in_one(lambda: None, lambda: self._run_loop(loop, limit))
        raise NotPending("there is no rollout to wait for", "rollout")

    def _stage_actions(self, job: _core.Rollout, actions: Any, steps: Any, infos: bool) -> _Plan:
        if callable(actions):
            raise BadType("give a policy by its keyword: rollout(policy=..., steps=...)")
        tree = self._pool.action_tree
        count, batch_of = stacking.steps_of(tree, actions)
        if steps is not None and whole_number("steps", steps) != count:
            raise BadValue(f"steps is {steps}, and the actions are for {count}")
        sent = infos or self._reads_infos
        nested = stacking.is_nest(tree, actions)
        if nested and tree.children:
            self._convention.check_nest(actions)
        if nested and job.stage_arrays(count, actions, sent):
            if job.holds_actions:
                return _Plan(count, infos, _IN_ROLLOUT)
            copied = (
                tree.map(lambda _, part: part.copy(), actions) if tree.children else actions.copy()
            )
            return _Plan(count, infos, copied)
        current = 0

        def actions_of(step: int) -> Any:
            nonlocal current
            current = step
            return (
                batch_of(step)
                if nested and tree.children
                else self._convention.actions(batch_of(step))
            )

        try:
            pieces = job.stage_steps(count, actions_of, sent)
        except (BadType, BadValue) as error:
            if "of a rollout" not in str(error):
                axes = "whose actions have the axes (steps, envs, ...)"
                error.args = (f"{error} (at step {current} of a rollout, {axes})",)
            raise
        return _Plan(count, infos, stacking.join_actions(tree, pieces, count, self._pool.num_envs))

    def _make_loop(self, job: _core.Rollout, policy: Any, steps: Any) -> CallersLoop:
        if not callable(policy):
            raise BadType(f"policy must be a function of (observations, env_ids), not {policy!r}")
        if steps is None:
            raise BadType("a rollout with a policy needs steps=")
        count = whole_number("steps", steps)
        job.require_room(count)
        return CallersLoop(self._pool, policy, self._convention, count)

    def _finish(self, job: _core.Rollout, plan: _Plan, timeout: float | None) -> Rollout:
        result, handover = self._wait_for_rollout(job, plan, timeout)
        if job.failed:
            job.raise_error(result, handover)
        if not plan.is_start or (loop := self._callers_loop) is None:
            return handover[result]
        loop.begin(job, result, handover)
        return self._run_loop(loop, timeout)

    def _wait_for_rollout(
        self, job: _core.Rollout, plan: _Plan, timeout: float | None
    ) -> tuple[Rollout, _core.Handover]:
        job.wait(timeout)
        outcome = result_or_error(lambda: self._read_rollout(job, plan.infos))
        if isinstance(outcome, Exception):
            if not isinstance(outcome, MemoryError):
                job.drop()  # It can never be read, and the pool must go on.
                if job.failed:
                    job.raise_error(None, _core.Handover())
            raise outcome
        result, handover = outcome
        result.actions = job.actions() if plan.actions is _IN_ROLLOUT else plan.actions
        result.infos, result.valid = result.infos if plan.infos else None, job.valid()
        return result, handover

    def _run_loop(self, loop: CallersLoop, timeout: float | None) -> Rollout:
        job = loop.job
        assert job is not None
        own: Any = next(filter(_is_ringsteps, type(self).__mro__))
        loop.run(job, self, own.step_wait, self._actions_for_step, timeout)
        result = loop.result(job, self.autoreset_mode is AutoresetMode.SAME_STEP)
        handover = _core.Handover().setting(self, _callers_loop=None)
        if job.failed:
            job.raise_error(result, handover)
        return handover[result]


def _is_ringsteps(cls: type) -> bool:
    return cls.__module__.partition(".")[0] == "ringstep"


@functools.lru_cache(64)
def _own_step_of(cls: type) -> str | None:
    """A method of stepping that a user's subclass has replaced, unless it has its own rollout."""
    for base in cls.__mro__:
        if _is_ringsteps(base) or "rollout" in vars(base):
            break
        for name in vars(base).keys() & {"step", "step_async", "step_wait"}:
            return f"{base.__name__}.{name}"
    return None
