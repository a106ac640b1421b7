"""The Session, through which every vector class works."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, final

from gymnasium.vector import AutoresetMode

from ringstep import _core
from ringstep._codec.engine_errors import env_error_in
from ringstep._core import Format, Handover, Verb
from ringstep._errors import AlreadyPending, BadType, BadValue, Closed, NotPending, warn
from ringstep._pool.options import EnvIds, env_id_list, seconds, whole_number
from ringstep._pool.pool import WITHOUT_HOSTING, Pool
from ringstep._pool.reset import Seeds, reset_call, take_mask
from ringstep._session.converter import Converter, hand_over
from ringstep._session.overflow import OverflowMerger
from ringstep._session.proxy import refuse_stepping
from ringstep._session.results import Batch, Rollout
from ringstep._session.rollout_call import RolloutCall, overridden_step_method
from ringstep._session.snapshot import Keywords, Snapshot, require_snapshot
from ringstep._state import registry


@final
class Session:
    """One view of a pool, with all that a vector class can do through it.

    A method with results takes the vector class as `envs`, to convert them. The Session does not
    hold it, so that dropping the vector class closes the pool at once.

    A result is pending until `return handover[result]`: see "Calls that are cut short" in
    docs/architecture.md.

    `reset_drops_pending`: a reset or restore drops a pending step. Gymnasium would refuse.
    """

    def __init__(self, pool: Pool, mode: AutoresetMode, reset_drops_pending: bool = False) -> None:
        source, tree, merger = pool.source, pool.observation_tree, None
        if source.fixed_mode is not None and source.fixed_mode is not mode:
            raise BadValue(
                f"these envs reset themselves in {source.fixed_mode.value} mode, and {mode.value} "
                "is needed. If their vector env has a choice, give make_vec that autoreset_mode. "
                f"If not, {WITHOUT_HOSTING.lower()}"
            )
        if source.preserved is not None:
            merger = OverflowMerger(mode, pool.observation_space, source.preserved)
            tree = merger.tree
        self.pool, self.copies, self.mode = pool, pool.copies, mode
        self.view = _core.View(
            pool.core, _core.AutoresetMode[mode.name], tree, pool.action_tree, merger
        )
        self.handover = self.view.handover()
        self._reset_drops_pending = reset_drops_pending
        self._rollout: RolloutCall | None = None  # the latest, until the user has its result

    def ids(self, env_ids: Any) -> list[int]:
        return env_id_list(env_ids, self.pool.num_envs, negative=True)

    # What is pending

    @property
    def pending(self) -> str | None:
        """The name of the operation that has been started, and not waited for."""
        return "call" if self.pool.core.call_pending else self.view.pending

    def require_no_pending(self, operation: str) -> None:
        """Refuses while anything is pending, as Gymnasium does, unless its wait was interrupted."""
        self.pool.core.require_no_call()
        pending = self.view.pending
        if pending and not self.view.interrupted and not self.pool.core.closed:
            raise AlreadyPending(
                f"{operation} cannot start while a {pending} is pending: call {pending}_wait first",
                pending,
            )

    def _require_started(self, operation: str, started: bool) -> None:
        if self.pool.core.closed:
            raise Closed("the pool is closed")
        if not started:
            raise NotPending(f"{operation}_wait needs a {operation}_async first", operation)

    def close(self, timeout: Any) -> None:
        """Closes the pool. Like Gymnasium, it warns of an operation that is still pending."""
        pending = None if self.pool.core.closed else self.pending
        self.pool.close(seconds("timeout", timeout))
        if pending and self.pool.core.closed and not self.view.interrupted:
            warn(f"close() was called while a {pending} was pending")

    # Resets and steps

    def start_reset(self, seed: Seeds, options: Any) -> None:
        """With Gymnasium's arguments."""
        rest, mask = take_mask(options, self.pool.num_envs)
        self.start_reset_with(seed, {"seed": None, "options": rest}, mask)

    def start_reset_with(self, seed: Seeds, keywords: Any, mask: bytes = b"") -> None:
        """`seed` and `keywords` are as for `reset_call`."""
        call = reset_call(seed, keywords, range(self.pool.num_envs))
        call.mask = mask
        if not self._reset_drops_pending:
            self.require_no_pending("reset")
        self.copies.check()
        self.view.start_reset(self.pool.source.prepare_reset(self.pool, call))

    def wait_reset(
        self, envs: Converter, env_ids: Any, timeout: Any = None, handover: Handover | None = None
    ) -> Any:
        """`handover` is this Session's own, with further settings."""
        raw = self._wait(envs, "reset", envs._reset_format, timeout)
        return hand_over(
            handover or self.handover, envs, envs._convert_reset(raw, envs._tracked, env_ids, {})
        )

    def step(self, envs: Converter, actions: Any) -> Any:
        """For a class in Gymnasium's format."""
        if self.copies:
            self.copies.check()
        raw = self._read(envs, self.view.step, envs._convert_actions(actions))
        return hand_over(self.handover, envs, envs._convert_step(raw, envs._tracked))

    def start_step(self, envs: Converter, actions: Any) -> None:
        if self.copies:
            self.copies.check()
        self.view.start_step(envs._convert_actions(actions))

    def wait_step(self, envs: Converter, timeout: Any = None) -> Any:
        raw = self._wait(envs, "step", envs._step_format, timeout)
        return hand_over(self.handover, envs, envs._convert_step(raw, envs._tracked))

    def _wait(self, envs: Converter, operation: str, format: Format, timeout: Any) -> Any:
        self._require_started(operation, self.view.pending == operation)
        limit = seconds("timeout", timeout)
        return self._read(envs, self.view.wait, format, limit, envs._autoreset_infos)

    def _read(self, envs: Converter, wait: Callable[..., Any], *arguments: Any) -> Any:
        """If an env has failed, the other envs' results are in its EnvError, and not pending."""
        # Only agents' results need converting. For others that would just be a place for Ctrl-C.
        if not self.pool.source.has_agents:
            return wait(*arguments)
        try:
            return wait(*arguments)
        except BaseException as exception:
            if (error := env_error_in(exception)) is not None and error.batch is not None:
                env_ids, *raw = error.batch
                result, envs._tracked = envs._convert_rows(tuple(raw), envs._tracked, env_ids)
                error.batch = Batch(env_ids, *result)
            raise

    # First-ready stepping

    def send(self, actions: Any, env_ids: EnvIds) -> None:
        self.pool.require_single_envs("first-ready stepping")
        if self.copies:
            self.copies.check()
        self.view.send(env_ids, actions)

    def send_reset(self, env_ids: EnvIds, seed: Seeds, options: Any) -> None:
        self.pool.require_single_envs("first-ready stepping")
        if options is not None and "reset_mask" in options:
            raise BadValue("send_reset selects envs by env_ids, not by reset_mask")
        ids = env_id_list(env_ids, self.pool.num_envs)
        call = reset_call(seed, {"seed": None, "options": options}, ids)
        self.copies.check()
        self.view.send_reset(ids, call)

    def receive(self, envs: Converter, min_envs: Any, max_envs: Any, timeout: Any) -> Any:
        least, size = whole_number("min_envs", min_envs), self.pool.num_envs
        most = max(least, size) if max_envs is None else whole_number("max_envs", max_envs)
        limit = seconds("timeout", timeout)
        env_ids, raw = self._read(envs, self.view.receive, envs._step_format, least, most, limit)
        result, tracked = envs._convert_rows(raw, envs._tracked, env_ids)
        return hand_over(self.handover, envs, (Batch(env_ids, *result), tracked))

    # Calls, by Gymnasium's rules

    def call(self, name: str, args: Any, kwargs: Any) -> tuple[Any, ...]:
        refuse_stepping(name)
        self.require_no_pending("call")
        return self.pool.core.handover()[
            tuple(self.pool.call_without_handover(Verb.CALL, name, args, kwargs))
        ]

    def start_call(self, name: str, args: Any, kwargs: Any) -> None:
        refuse_stepping(name)
        self.require_no_pending("call")
        self.pool.start_call(Verb.CALL, name, args, kwargs)

    def wait_call(self, timeout: Any) -> tuple[Any, ...]:
        core = self.pool.core
        self._require_started("call", core.can_wait_for_call)
        return core.handover()[tuple(core.wait_call(seconds("timeout", timeout)))]

    def set_attr(self, name: str, values: Any) -> None:
        if not isinstance(values, list | tuple):
            values = [values] * self.pool.num_envs
        if len(values) != self.pool.num_envs:
            raise BadValue(f"{len(values)} values came for {self.pool.num_envs} envs")
        self.require_no_pending("set_attr")
        self.pool.set(name, values)

    def apply(self, function: Any, args: Any, kwargs: Any, env_ids: EnvIds) -> list[Any]:
        if not callable(function):
            raise BadType(f"apply needs a function that takes an env, not {function!r}")
        if self.pool.source.has_agents:
            from ringstep._worker.parallel_adapter import on_parallel_env  # It needs PettingZoo.

            function, args = on_parallel_env, (function, *args)
        self.require_no_pending("apply")
        return self.pool.call(Verb.APPLY, function, args, kwargs, env_ids=self.ids(env_ids))

    def set_autoreset(self, seed: Seeds, options: Any, env_ids: EnvIds, once: bool) -> None:
        self.pool.require_single_envs("set_autoreset")
        ids = self.ids(env_ids)
        keywords: dict[str, Any] | list[dict[str, Any]]
        if options is None or isinstance(options, Mapping):
            keywords = {} if options is None else {"options": options}
        elif not isinstance(options, list | tuple):
            raise BadType(f"options must be a dict or a list of dicts, not {options!r}")
        elif len(options) != len(ids):
            raise BadValue(f"{len(options)} options came for {len(ids)} envs")
        else:
            keywords = [{} if each is None else {"options": each} for each in options]
        call = reset_call(seed, keywords, ids)
        key = "once" if once else "standing"
        self.pool.send_setting(key, ids, lambda: self.view.set_autoreset(ids, call, once))

    # Snapshots and rollouts

    def _context(self, keywords: Keywords) -> Any:
        """Checks that the envs can be saved and restored. Gives what _worker/states.py needs."""
        self.pool.require_single_envs("snapshots")
        if keywords not in ("same", "saved"):
            raise BadValue(f'keywords must be "same" or "saved", not {keywords!r}')
        self.copies.check()
        registered = registry.registered()
        is_needed = self.pool.source.has_python_states and (registered or keywords == "saved")
        return {"registered": registered, "keywords": keywords} if is_needed else None

    def snapshot(self, envs: Converter, env_ids: EnvIds = None) -> Snapshot:
        context = self._context("same")
        ids = None if env_ids is None else self.ids(env_ids)
        snapshot = Snapshot._of(_core.Snapshot.take(self.view, ids, context))
        own = envs._save(ids or range(self.pool.num_envs))
        return snapshot if own is None else snapshot._with(**{envs._snapshot_key: own})

    def restore(
        self,
        envs: Converter,
        snapshot: Snapshot,
        env_ids: EnvIds = None,
        keywords: Keywords = "same",
    ) -> Any:
        if not self._reset_drops_pending:
            self.require_no_pending("restore")
        require_snapshot(snapshot)
        context = self._context(keywords)
        ids = None if env_ids is None else self.ids(env_ids)

        def wait() -> Any:
            raw = self._wait(envs, "restore", envs._reset_format, None)
            restored, saved = snapshot._targets(ids, self.pool.num_envs, envs._snapshot_key)
            return hand_over(
                self.handover, envs, envs._convert_reset(raw, envs._tracked, restored, saved)
            )

        start = functools.partial(snapshot._data.start_restore, self.view, ids, context)
        return self.pool.start_and_wait(start, wait)

    def send_restore(self, snapshot: Snapshot, env_ids: EnvIds, keywords: Keywords) -> None:
        require_snapshot(snapshot)
        snapshot._data.send_restore(self.view, self.ids(env_ids), self._context(keywords))

    def rollout(
        self, envs: Any, actions: Any, policy: Any, steps: Any, start: Any, infos: bool
    ) -> Rollout:
        if (actions is None) == (policy is None):
            raise BadType("a rollout takes either actions, or policy= and steps=")
        if self.copies:
            self.copies.check()
        if (method := overridden_step_method(type(envs))) is not None:  # type: ignore[arg-type]
            raise BadType(
                f"a rollout does not call {method}. Call step in a loop; or, if that method "
                "changes no result, give the class a rollout method that calls super().rollout"
            )
        call = RolloutCall(self.pool, self.view, self.mode, infos)
        if start is None:
            call.job.require_ready()
        else:
            require_snapshot(start)
        if policy is None:
            call.stage_actions(envs, actions, steps)
        else:
            call.stage_policy(policy, steps)
        if start is not None:
            envs.restore(start, range(self.pool.num_envs) if len(start) == 1 else None)
        self._rollout = call
        return self.pool.start_and_wait(lambda: call.start(envs), lambda: self._finish(call, envs))

    def wait_rollout(self, envs: Converter, timeout: Any) -> Rollout:
        call, limit = self._rollout, seconds("timeout", timeout)
        if self.pool.core.closed:
            raise Closed("the pool is closed")
        if call is None or not call.job.is_pending:
            raise NotPending("there is no rollout to wait for", "rollout")
        return self.pool.start_and_wait(lambda: None, lambda: self._finish(call, envs, limit))

    def _finish(self, call: RolloutCall, envs: Converter, timeout: float | None = None) -> Rollout:
        return call.finish(envs, timeout, self.handover.setting(self, _rollout=None))
