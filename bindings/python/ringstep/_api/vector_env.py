"""The Gymnasium face of a pool."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_differing_spaces, batch_space
from numpy.typing import NDArray

from ringstep import _core
from ringstep._core import Verb
from ringstep._errors import BadType, BadValue, Closed, NotPending
from ringstep._pool.factories import EnvFactory, check_factories
from ringstep._pool.launchers.launcher import HERE, Site
from ringstep._pool.options import (
    EnvIds,
    PoolKeywords,
    PoolOptions,
    autoreset_mode_of,
    env_id_list,
    seconds,
    whole_number,
)
from ringstep._pool.pool import Pool
from ringstep._pool.reset import Seeds, reset_call, take_mask
from ringstep._pool.sources.native import NativeName, NativePool
from ringstep._pool.sources.python_envs import PythonPool
from ringstep._session.proxy import refuse_stepping
from ringstep._session.rollout import Rollout, read_gymnasium
from ringstep._session.session import PoolAccess
from ringstep._session.snapshot import Keywords, Snapshot, start_restore

ObservationMode = str | tuple[gym.Space[Any], gym.Space[Any]]
Step = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]


class Batch(NamedTuple):
    """What `recv` returns, or an `EnvError` holds. Row `k` of each field is of env `env_ids[k]`.

    The other fields are what `step` returns: `obs`, `rewards`, `terminated`, `truncated` and
    `infos`. The row of a reset has reward 0 and neither flag.
    """

    env_ids: NDArray[np.int64]
    obs: Any
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    infos: dict[str, Any]


def check_observation_mode(mode: Any) -> None:
    if isinstance(mode, tuple) and len(mode) == 2:
        if not all(isinstance(space, gym.Space) for space in mode):
            raise BadType(f"observation_mode must hold two spaces (batched, single), not {mode!r}")
    elif mode not in ("same", "different"):
        raise BadValue(
            f'observation_mode must be "same", "different" or (batched, single), not {mode!r}'
        )


def check_spaces(pool: Pool, mode: ObservationMode) -> None:
    single = mode[1] if isinstance(mode, tuple) else pool.observation_space
    pool.check_spaces(single, exactly=mode == "same")


class ShmVectorEnv(PoolAccess, VectorEnv[Any, Any, Any]):
    """The fast replacement for Gymnasium's `AsyncVectorEnv` and `SyncVectorEnv`.

    Its envs share worker processes. It has the attributes of Gymnasium's `VectorEnv`: `num_envs`,
    the four spaces, `metadata`, `render_mode`, `spec` and `closed`.

    Pass all but `env_fns` by keyword. `shared_memory`, `copy`, `context`, `daemon` and
    `max_concurrency` are [accepted](migration.md#arguments) and have no effect. `worker` must be
    `None`.

    Args:
        env_fns: For each env, a function that makes it.
        observation_mode: `"same"` if the envs' spaces are equal, `"different"` if only their shapes
            and dtypes are, or a pair of spaces, `(batched, single)`.
        autoreset_mode: [`"NextStep"`, `"SameStep"` or `"Disabled"`](semantics.md#the-three-modes),
            or Gymnasium's enum.
        **pool_options: The [pool options](api.md#pool-options).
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
        if worker is not None:
            raise BadValue("a custom worker= cannot run in ringstep's loop; wrap the env instead")
        if isinstance(context, AutoresetMode) or not isinstance(copy, bool | int | np.bool_):
            raise BadType("pass observation_mode and autoreset_mode by keyword")
        check_observation_mode(observation_mode)
        mode = autoreset_mode_of(autoreset_mode)
        options = PoolOptions.from_keywords(pool_options)
        self.env_fns: Sequence[EnvFactory] = check_factories(env_fns)
        self.shared_memory, self.copy, self.context = shared_memory, copy, context
        self.daemon, self.worker, self.max_concurrency = daemon, worker, max_concurrency
        pool = PythonPool(self.env_fns, options, for_sb3=False)
        with pool.close_on_error():
            check_spaces(pool, observation_mode)
            self._adopt(pool, mode, observation_mode)

    @classmethod
    def _of_pool(cls, pool: Pool, mode: AutoresetMode, observation_mode: ObservationMode) -> Self:
        envs = cls.__new__(cls)
        envs._adopt(pool, mode, observation_mode)
        return envs

    @classmethod
    def _of_native(
        cls,
        env: NativeName,
        num_envs: int,
        config: dict[str, Any],
        observation_mode: ObservationMode,
        autoreset_mode: str | AutoresetMode,
        **keywords: Any,
    ) -> Self:
        check_observation_mode(observation_mode)
        mode = autoreset_mode_of(autoreset_mode)
        options, site = cls._options_and_site(num_envs, keywords)
        pool = NativePool(env, num_envs, config, options, site)
        with pool.close_on_error():
            check_spaces(pool, observation_mode)
            return cls._of_pool(pool, mode, observation_mode)

    @staticmethod
    def _options_and_site(num_envs: int, keywords: Any) -> tuple[PoolOptions, Site]:
        return PoolOptions.from_keywords(keywords), HERE

    def _adopt(self, pool: Pool, mode: AutoresetMode, observation_mode: ObservationMode) -> None:
        self._open_view(pool, mode)
        self.num_envs = pool.num_envs
        self.observation_mode, self.autoreset_mode = observation_mode, mode
        self.metadata = {**pool.metadata, "autoreset_mode": mode}
        self.render_mode = pool.render_mode
        single = pool.observation_space
        if isinstance(observation_mode, tuple):
            batched, single = observation_mode
        elif observation_mode == "same":
            batched = batch_space(single, self.num_envs)
        else:
            batched = batch_differing_spaces(pool.call(Verb.GET, "observation_space"))
        self.observation_space, self.single_observation_space = batched, single
        self.single_action_space = pool.action_space
        self.action_space = batch_space(pool.action_space, self.num_envs)

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Resets the envs, and returns `obs, infos`.

        Args:
            seed: An int, which env i gets plus i, or a list with a seed for each env.
            options: They go to each env's `reset`, except for `options["reset_mask"]`. That is an
                array of bools, which selects the envs to reset.
        """
        return self._pool.in_one(lambda: self.reset_async(seed, options), self.reset_wait)

    def reset_async(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> None:
        """Starts a reset and returns. `reset_wait` finishes it.

        Anything that was sent, timed out or interrupted is first waited for, and dropped.
        """
        options, mask = take_mask(options, self.num_envs)
        call = reset_call(seed, {"seed": None, "options": options}, range(self.num_envs))
        call.mask = mask
        self._require_no_pending("reset")
        self._pool.copies.check()
        self._view.start_reset(self._pool.for_workers(call))

    def reset_wait(self, timeout: float | None = None) -> tuple[Any, dict[str, Any]]:
        """Returns what `reset` does. After a `WorkerTimeout`, you can call it again."""
        observations, _, _, _, infos = self._wait("reset", timeout)
        return self._handover[observations, infos]

    def restore(
        self, snapshot: Snapshot, env_ids: EnvIds = None, *, keywords: Keywords = "same"
    ) -> tuple[Any, dict[str, Any]]:
        """Puts the envs into saved states, and returns what `reset` does, for all envs.

        From then on, the same actions give the same results as they did after the snapshot. An env
        whose episode had ended has `episode_ended` in the infos.

        Args:
            snapshot: From `snapshot` or from `Snapshot.load`.
            env_ids: The envs that get the states. By default each state goes back to the env that
                it came from. [Snapshots](snapshots.md#taking-and-restoring) has the other cases.
            keywords: With `"same"`, envs that were made with other keywords than the saved ones
                refuse the snapshot. With `"saved"`, Python envs go on with the saved ones.
        """

        def wait() -> tuple[Any, dict[str, Any]]:
            observations, _, _, _, infos = self._wait("restore", None)
            return self._handover[observations, infos]

        return self._pool.in_one(lambda: self._start_restore(snapshot, env_ids, keywords), wait)

    def _start_restore(self, snapshot: Snapshot, env_ids: EnvIds, keywords: Keywords) -> None:
        self._require_no_pending("restore")
        start_restore(self._pool, self._view, snapshot, env_ids, keywords)

    def _read_rollout(self, done: _core.Rollout, infos: bool) -> tuple[Rollout, _core.Handover]:
        same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        return read_gymnasium(done, self._pool.observation_tree, same_step, infos), self._handover

    def step(self, actions: Any) -> Step:
        """Steps every env, and returns `obs, rewards, terminated, truncated, infos`."""
        if self._pool.copies:
            self._pool.copies.check()
        return self._handover[self._view.step(actions)]

    def step_async(self, actions: Any) -> None:
        """Starts a step and returns. `step_wait` finishes it."""
        if self._pool.copies:
            self._pool.copies.check()
        self._view.start_step(actions)

    def step_wait(self, timeout: float | None = None) -> Step:
        """Returns what `step` does.

        After a `WorkerTimeout` or Ctrl-C the step is still pending: wait again, or reset.
        """
        return self._handover[self._wait("step", timeout)]

    def _wait(self, operation: str, timeout: float | None) -> Step:
        self._require_started(operation, self._view.pending == operation)
        return self._view.wait(seconds("timeout", timeout))

    def _require_started(self, operation: str, started: bool) -> None:
        if self.closed:
            raise Closed("the pool is closed")
        if not started:
            raise NotPending(f"{operation}_wait needs a {operation}_async first", operation)

    def send(self, actions: Any, env_ids: EnvIds = None) -> None:
        """Starts a step of these envs, or of all, and returns at once. `recv` gives the results.

        `actions` has a row for each of `env_ids`. See [first-ready stepping](first-ready.md).
        """
        self._pool.require_single_envs("first-ready stepping")
        if self._pool.copies:
            self._pool.copies.check()
        self._view.send(None if env_ids is None else env_id_list(env_ids, self.num_envs), actions)

    def send_reset(
        self, env_ids: EnvIds = None, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> None:
        """Starts a reset of these envs, or of all, and returns at once. `recv` gives their rows.

        Env i gets an int seed plus i. A list has a seed for each of `env_ids`.
        """
        self._pool.require_single_envs("first-ready stepping")
        if options is not None and "reset_mask" in options:
            raise BadValue("send_reset selects envs by env_ids, not by reset_mask")
        ids = env_id_list(env_ids, self.num_envs)
        call = reset_call(seed, {"seed": None, "options": options}, ids)
        self._pool.copies.check()
        self._view.send_reset(ids, call)

    def recv(
        self, min_envs: int = 1, max_envs: int | None = None, timeout: float | None = None
    ) -> Batch:
        """Waits until `min_envs` of the envs that were sent are ready, and gives up to `max_envs`.

        After `timeout` seconds it gives those that are ready, which may be none.
        """
        env_ids, results = self._receive(min_envs, max_envs, timeout)
        return self._handover[Batch(env_ids, *results)]

    def _receive(
        self, min_envs: int, max_envs: int | None, timeout: float | None
    ) -> tuple[NDArray[np.int64], Step]:
        least = whole_number("min_envs", min_envs)
        most = max(least, self.num_envs) if max_envs is None else whole_number("max_envs", max_envs)
        env_ids, results = self._view.receive(least, most, seconds("timeout", timeout))
        return env_ids, results

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each env's attribute, from the outermost layer that has it. A method is called."""
        self._check_call(name)
        return self._pool.core.handover()[tuple(self._pool.ask(Verb.CALL, name, args, kwargs))]

    def call_async(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        """Starts a `call` and returns. `call_wait` finishes it."""
        self._check_call(name)
        self._pool.start_call(Verb.CALL, name, args, kwargs)

    def call_wait(self, timeout: float | None = None) -> tuple[Any, ...]:
        """Returns what `call` does.

        After a `WorkerTimeout`, wait again, or do something else and so drop the call.
        """
        self._require_started("call", self._pool.core.can_wait_for_call)
        core = self._pool.core
        return core.handover()[tuple(core.wait_call(seconds("timeout", timeout)))]

    def _check_call(self, name: str) -> None:
        refuse_stepping(name)
        self._require_no_pending("call")

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The same as `call(name)`."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of each env, in the outermost wrapper or env that has it.

        A list or tuple has a value for each env, and any other value goes to all. As in Gymnasium,
        a Python env that lacks the name gains it, with no error. A native env refuses it.
        """
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise BadValue(f"{len(values)} values came for {self.num_envs} envs")
        self._require_no_pending("set_attr")
        self._pool.set(name, values)

    def render(self) -> tuple[Any, ...]:
        """Each env's frame."""
        return self.call("render")

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        """A copy of each env's random generator."""
        return self.get_attr("np_random")

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        """The seed of each env's random generator."""
        return self.get_attr("np_random_seed")

    @property
    def closed(self) -> bool:
        return self._pool.core.closed

    @closed.setter
    def closed(self, value: bool) -> None:
        """Gymnasium assigns this after closing; the pool knows by itself."""

    def close(self, timeout: float | None = None, terminate: bool = False, **kwargs: Any) -> None:
        """Closes the envs and ends the workers, for every view of the pool.

        Args:
            timeout: Workers that are still busy after this many seconds are killed. Without it, an
                env has [`close_timeout`](processes.md#closing) for its `close`, and 5 s for a step
                that is under way.
            terminate: Whether to kill them without waiting.
            **kwargs: Gymnasium passes them to a subclass's `close_extras`.
        """
        super().close(timeout=timeout, terminate=terminate, **kwargs)

    def __del__(self) -> None:
        """Gymnasium 1.2 would close the pool here, though other views may be using it."""

    def close_extras(self, timeout: float | None = None, terminate: bool = False) -> None:
        pending = "call" if self._pool.core.call_pending else self._view.pending
        self._pool.close(0.0 if terminate else seconds("timeout", timeout))
        if pending and self.closed and not self._view.interrupted:
            warnings.warn(f"close() was called while a {pending} was pending", stacklevel=4)
