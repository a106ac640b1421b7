"""What every vector class offers beyond the interface that it replaces."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from ringstep import _core
from ringstep._api.single_env import SingleEnv
from ringstep._errors import AlreadyPending, BadType, BadValue
from ringstep._pool.options import EnvIds, env_id_list
from ringstep._pool.pool import Pool
from ringstep._pool.reset import Seeds, reset_call
from ringstep._session.proxy import EnvProxies
from ringstep._session.rollouts import Rollouts
from ringstep._session.snapshot import Snapshot, take_snapshot


class PoolAccess(Rollouts):
    # A method's result is pending until `return self._handover[result]`.

    def _open_view(self, pool: Pool, mode: AutoresetMode) -> None:
        self._pool, self._view = pool, pool.view(mode)
        self._handover = self._view.handover()
        self._reads_infos |= pool.results_in_infos

    @property
    def envs(self) -> Sequence[Any]:
        """A proxy for each env, which reads, assigns and calls through to its worker.

        `envs.envs[3].unwrapped.gravity = 3.7` changes env 3. What a proxy reads is
        [a copy](processes.md#proxies). It refuses `reset`, `step` and `close`.
        """
        return EnvProxies(self._pool)

    @functools.cached_property
    def reward_space(self) -> gym.Space[Any]:
        """The space of one env's rewards. It exists only if the envs have a `reward_space`."""
        ask = functools.partial(self._pool.call, env_ids=[0])
        if self._pool.core.closed or not ask(_core.Verb.HAS, "reward_space")[0]:
            raise AttributeError("the envs have no reward_space, or are closed")
        space: gym.Space[Any] = ask(_core.Verb.GET, "reward_space")[0]
        return space

    @property
    def num_workers(self) -> int:
        """How many workers the pool has."""
        return self._pool.core.num_workers

    @property
    def worker_pids(self) -> list[int]:
        """The workers' process ids."""
        return self._pool.core.worker_pids()

    def stats(self) -> dict[str, Any]:
        """[Counts and times](first-ready.md#statistics) since the pool opened."""
        return self._pool.core.stats()

    def apply(
        self, function: Callable[..., Any], /, *args: Any, env_ids: EnvIds = None, **kwargs: Any
    ) -> list[Any]:
        """Runs `function(env, *args, **kwargs)` in the workers, and returns its results."""
        if not callable(function):
            raise BadType(f"apply needs a function that takes an env, not {function!r}")
        self._require_no_pending("apply")
        return self._pool.call(_core.Verb.APPLY, function, args, kwargs, env_ids=self._ids(env_ids))

    def as_single(self, index: int) -> gym.Env[Any, Any]:
        """One env as a `gymnasium.Env`; see [conversions](semantics.md#conversions).

        Its `get_wrapper_attr` and `set_wrapper_attr` reach the env in its worker. Afterwards this
        vector env must reset that env before stepping it again.
        """
        self._pool.require_single_envs("as_single")
        return SingleEnv(self._pool, self._ids([index])[0])

    def set_autoreset(
        self,
        *,
        seed: Seeds = None,
        options: Mapping[str, Any] | Sequence[Mapping[str, Any] | None] | None = None,
        env_ids: EnvIds = None,
        once: bool = False,
    ) -> None:
        """Gives automatic resets a seed and options. Explicit resets are not affected.

        Each env has one setting for its next reset (`once=True`), and one for all its resets. A
        call replaces one of the two, and a call with no seed and no options clears it.

        Args:
            seed: An int, which env i gets plus i, or a list with a seed for each env. Unless
                `once` is set, every episode of an env then starts from the same state.
            options: One dict for all the envs, or a list with a dict for each.
            env_ids: The envs that it applies to. The default is all.
            once: Whether it applies only to each env's next automatic reset.

        Example:
            ```python
            envs.set_autoreset(options={"difficulty": 2})
            envs.set_autoreset(seed=[123], env_ids=[0], once=True)
            ```
        """
        self._pool.require_single_envs("set_autoreset")
        ids = self._ids(env_ids)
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
        self._pool.lasting(key, ids, lambda: self._view.plan(ids, call, bool(once)))

    def snapshot(self, env_ids: EnvIds = None) -> Snapshot:
        """The [states](snapshots.md) of these envs, or all, for `restore`. It changes nothing."""
        return take_snapshot(self._pool, self._view, env_ids)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()  # type: ignore[attr-defined]

    def _ids(self, env_ids: Any) -> list[int]:
        return env_id_list(env_ids, self._pool.num_envs, negative=True)

    def _require_no_pending(self, operation: str) -> None:
        """Refuses while anything is pending, as Gymnasium does, unless its wait was interrupted."""
        self._pool.core.require_no_call()
        pending = self._view.pending
        if pending and not self._view.interrupted and not self._pool.core.closed:
            raise AlreadyPending(
                f"{operation} cannot start while a {pending} is pending: call {pending}_wait first",
                pending,
            )
