"""The vector class for Gymnasium."""

from typing import Any, Unpack

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_differing_spaces, batch_space
from numpy.typing import NDArray

from ringstep._api.vector_base import VectorBase
from ringstep._core import Verb
from ringstep._errors import BadType, BadValue
from ringstep._pool.opening import Envs, ObservationMode, check_observation_mode, pool_of
from ringstep._pool.options import EnvIds, PoolKeywords, autoreset_mode_of
from ringstep._pool.reset import Seeds
from ringstep._session.results import Batch
from ringstep._session.session import Session
from ringstep._session.snapshot import Keywords, Snapshot

Step = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]


def refuse_worker(worker: object) -> None:
    if worker is not None:
        raise BadValue("a custom worker= cannot run in ringstep's loop; wrap the env instead")


class ShmVectorEnv(VectorBase, VectorEnv[Any, Any, Any]):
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
        env_fns: Envs,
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
        if isinstance(context, AutoresetMode) or not isinstance(copy, bool | int | np.bool_):
            raise BadType("pass observation_mode and autoreset_mode by keyword")
        check_observation_mode(observation_mode)
        mode = autoreset_mode_of(autoreset_mode)
        pool = pool_of(env_fns, pool_options, observation_mode)
        self._session = Session(pool, mode)
        self.env_fns, self.num_envs = pool.source.factories, pool.num_envs
        self.shared_memory, self.copy, self.context = shared_memory, copy, context
        self.daemon, self.worker, self.max_concurrency = daemon, worker, max_concurrency
        self.observation_mode, self.autoreset_mode = observation_mode, mode
        self.metadata = {**pool.metadata, "autoreset_mode": mode}
        self.render_mode = pool.render_mode
        each = [pool.observation_space]
        if observation_mode == "different":
            with pool.close_on_error():
                each = pool.call(Verb.GET, "observation_space")
        self._set_spaces(each, pool.action_space)

    def _set_spaces(self, observations: list[Any], action: Any) -> None:
        """`observations` has the first env's space, or with "different" that of each env."""
        mode, single = self.observation_mode, observations[0]
        if isinstance(mode, tuple):
            batched, single = mode
        elif mode == "same":
            batched = batch_space(single, self.num_envs)
        else:
            batched = batch_differing_spaces(observations)
        self.observation_space, self.single_observation_space = batched, single
        self.action_space, self.single_action_space = batch_space(action, self.num_envs), action

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Resets the envs, and returns `obs, infos`.

        Args:
            seed: An int, which env i gets plus i, or a list with a seed for each env.
            options: They go to each env's `reset`, except for `options["reset_mask"]`. That is an
                array of bools, which selects the envs to reset.
        """
        return self._session.pool.start_and_wait(
            lambda: self.reset_async(seed, options), self.reset_wait
        )

    def reset_async(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> None:
        """Starts a reset and returns. `reset_wait` finishes it.

        Anything that was sent, timed out or interrupted is first waited for, and dropped.
        """
        self._session.start_reset(seed, options)

    def reset_wait(self, timeout: float | None = None) -> tuple[Any, dict[str, Any]]:
        """Returns what `reset` does. After a `WorkerTimeout`, you can call it again."""
        return self._session.wait_reset(self, None, timeout)

    def step(self, actions: Any) -> Step:
        """Steps every env, and returns `obs, rewards, terminated, truncated, infos`."""
        session = self._session  # This is Session.step, without its calls of the conversions.
        if session.copies:
            session.copies.check()
        return session.handover[session.view.step(actions)]

    def step_async(self, actions: Any) -> None:
        """Starts a step and returns. `step_wait` finishes it."""
        self._session.start_step(self, actions)

    def step_wait(self, timeout: float | None = None) -> Step:
        """Returns what `step` does.

        After a `WorkerTimeout` or Ctrl-C the step is still pending: wait again, or reset.
        """
        return self._session.wait_step(self, timeout)

    def send(self, actions: Any, env_ids: EnvIds = None) -> None:
        """Starts a step of these envs, or of all, and returns at once. `recv` gives the results.

        `actions` has a row for each of `env_ids`. See [first-ready stepping](first-ready.md).
        """
        self._session.send(actions, env_ids)

    def send_reset(
        self, env_ids: EnvIds = None, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> None:
        """Starts a reset of these envs, or of all, and returns at once. `recv` gives their rows.

        Env i gets an int seed plus i. A list has a seed for each of `env_ids`.
        """
        self._session.send_reset(env_ids, seed, options)

    def send_restore(
        self, snapshot: Snapshot, env_ids: EnvIds, *, keywords: Keywords = "same"
    ) -> None:
        """Starts a `restore` of these envs. `recv` gives their rows, and no others.

        So its cost does not grow with the pool. As for `send`, they must have no result pending.
        It returns once they have said that they can take the states.
        """
        self._session.send_restore(snapshot, env_ids, keywords)

    def recv(
        self, min_envs: int = 1, max_envs: int | None = None, timeout: float | None = None
    ) -> Batch:
        """Waits until `min_envs` of the envs that were sent are ready, and gives up to `max_envs`.

        After `timeout` seconds it gives those that are ready, which may be none.
        """
        return self._session.receive(self, min_envs, max_envs, timeout)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each env's attribute, from the outermost layer that has it. A method is called."""
        return self._session.call(name, args, kwargs)

    def call_async(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        """Starts a `call` and returns. `call_wait` finishes it."""
        self._session.start_call(name, args, kwargs)

    def call_wait(self, timeout: float | None = None) -> tuple[Any, ...]:
        """Returns what `call` does.

        After a `WorkerTimeout`, wait again, or do something else and so drop the call.
        """
        return self._session.wait_call(timeout)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The same as `call(name)`."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of each env, in the outermost wrapper or env that has it.

        A list or tuple has a value for each env, and any other value goes to all. As in Gymnasium,
        a Python env that lacks the name gains it, with no error. A native env refuses it.
        """
        self._session.set_attr(name, values)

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
        return self._session.pool.core.closed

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
        super(VectorBase, self).close(timeout=timeout, terminate=terminate, **kwargs)

    def __del__(self) -> None:
        """Gymnasium 1.2 would close the pool here, though other views may be using it."""

    def close_extras(self, timeout: float | None = None, terminate: bool = False) -> None:
        self._session.close(0.0 if terminate else timeout)
