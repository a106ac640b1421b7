"""The drop-in for Gymnasium's AsyncVectorEnv."""

import multiprocessing
import warnings
from collections.abc import Sequence
from typing import Any, Unpack, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from ringstep._api.vector_base import with_assignable_members
from ringstep._api.vector_env import ShmVectorEnv, Step, refuse_worker
from ringstep._codec import space_tree
from ringstep._codec.passthrough import Preserved
from ringstep._core import NodeKind, Verb
from ringstep._errors import BadType, BadValue, WorkerTimeout
from ringstep._pool.factories import EnvFactory
from ringstep._pool.launchers.processes import ProcessLauncher
from ringstep._pool.opening import ObservationMode, check_observation_mode, pool_of
from ringstep._pool.options import PoolKeywords, autoreset_mode_of, seconds
from ringstep._pool.reset import Seeds
from ringstep._pool.sources.drop_in import DropInSource, drop_in_keywords
from ringstep._pool.sources.source import Description
from ringstep._session.converter import Converted, Raw
from ringstep._worker.envs import check_env
from ringstep._worker.verbs import VERBS


def _write_into(leaf: space_tree.Node, target: Any, values: Any) -> Any:
    if leaf.kind == NodeKind.VALUE:
        return values
    target[...] = values
    return target


def _describe_here(
    factories: Sequence[EnvFactory], mode: ObservationMode
) -> tuple[Description, list[Any]]:
    """Builds the envs that Gymnasium builds in the caller. Programs rely on their side effects,
    and forks inherit their imports. Also gives the observation spaces of those envs."""
    env = factories[0]()
    try:
        check_env(env)
    except BadType as error:
        raise BadType(f"env 0: {error}") from None
    first, spaces = Description(*VERBS[Verb.DESCRIBE](env)), [env.observation_space]
    if mode == "different":
        spaces = [factory().observation_space for factory in factories]
    if hasattr(env, "close"):
        env.close()
    return first, spaces


@with_assignable_members
class AsyncVectorEnv(ShmVectorEnv, gym.vector.AsyncVectorEnv):  # type: ignore[misc]
    """A drop-in for Gymnasium's `AsyncVectorEnv`: it has the same arguments and the same results.

    Each env has a process of its own, which `multiprocessing` starts. The class is a subclass of
    the original, whose members [keep their meaning](migration.md#how-the-drop-ins-differ). It is
    also a subclass of `ShmVectorEnv`, and has its further members. `worker` must be `None`.

    Three [pool options](api.md#pool-options) have other defaults: `num_workers` is one for each
    env, `seed_globals` is `False` and `opaque_info` is `"copy"`.

    Like Gymnasium's class, it first builds and closes one env in your process, and its
    `close(timeout)` limits only the wait for a pending call. With `fork`, a replacement for a
    worker inherits your process as it is by then.
    """

    def __init__(
        self,
        env_fns: Sequence[EnvFactory],
        shared_memory: bool = True,
        copy: bool = True,
        context: str | None = None,
        daemon: bool = True,
        worker: None = None,
        observation_mode: ObservationMode = "same",
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        max_concurrency: int | None = None,
        **pool_options: Unpack[PoolKeywords],
    ) -> None:
        refuse_worker(worker)
        if max_concurrency is not None and not (
            isinstance(max_concurrency, int | np.integer) and max_concurrency > 0
        ):
            raise BadValue(f"max_concurrency must be a positive integer, not {max_concurrency!r}")
        check_observation_mode(observation_mode)
        mode = autoreset_mode_of(autoreset_mode)
        preserved = Preserved(types=False, final=mode == AutoresetMode.SAME_STEP)
        source = DropInSource(env_fns, preserved, int(max_concurrency or 0))
        keywords = drop_in_keywords(pool_options, source.num_envs)
        name = f"Worker<{type(self).__name__}>"
        launcher = ProcessLauncher(multiprocessing.get_context(context), daemon, name)
        first, spaces = _describe_here(source.factories, observation_mode)
        pool = pool_of(source, keywords, observation_mode, launcher)
        with pool.close_on_error():
            super().__init__(pool, observation_mode=observation_mode, autoreset_mode=mode)
            self._set_spaces(spaces, first.action_space)
            self._session.view.step_in_any_state()
            self.observations = pool.observation_tree.blank(self.num_envs)
        self.env_fns, self.shared_memory, self.copy = env_fns, shared_memory, copy
        self.context, self.daemon, self.max_concurrency = context, daemon, max_concurrency
        self.metadata, self.render_mode = (
            first.metadata | {"autoreset_mode": mode},
            first.render_mode,
        )

    def _convert_step(self, raw: Raw, tracked: Any) -> Converted:
        """Gymnasium has one buffer, `observations`, which it returns itself without `copy`."""
        tree = self._session.pool.observation_tree
        if tree.kind == NodeKind.TENSOR:
            self.observations[...] = raw[0]
        else:
            self.observations = tree.map(_write_into, self.observations, raw[0])
        return raw if self.copy else (self.observations, *raw[1:]), tracked

    def _convert_reset(self, raw: Raw, tracked: Any, env_ids: Any, saved: Any) -> Converted:
        return super()._convert_reset(*self._convert_step(raw, tracked), env_ids, saved)

    def reset_async(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> None:
        super().reset_async(seed, options)
        if isinstance(options, dict):
            options.pop("reset_mask", None)

    def step(self, actions: Any) -> Step:
        if type(self).step_async is not _STEP_ASYNC or type(self).step_wait is not _STEP_WAIT:
            # A subclass expects to be called, as by the original.
            return self._session.pool.start_and_wait(
                lambda: self.step_async(actions), self.step_wait
            )
        return self._session.step(self, actions)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        return self._session.pool.start_and_wait(
            lambda: self.call_async(name, *args, **kwargs), self.call_wait
        )

    def close_extras(self, timeout: float | None = None, terminate: bool = False) -> None:
        """As in Gymnasium, the timeout is for what is pending, and not for the envs' close."""
        pending = self._session.pending
        if pending and not self._session.view.interrupted:
            warnings.warn(f"close() was called while a {pending} was pending", stacklevel=4)
        if pending and not terminate and seconds("timeout", timeout) is not None:
            try:
                getattr(self, f"{pending}_wait")(timeout)
            except Exception as error:  # Any other result is dropped, as by every close.
                terminate = isinstance(error, WorkerTimeout)
        if terminate:
            cast(ProcessLauncher, self._session.pool.launcher).terminate()
        self._session.pool.close(0.0 if terminate else None)


_STEP_ASYNC, _STEP_WAIT = AsyncVectorEnv.step_async, AsyncVectorEnv.step_wait
