"""The members that every vector class has. The Session does their work."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

import gymnasium as gym

from ringstep._api.single_env import SingleEnv
from ringstep._core import Verb
from ringstep._errors import BadType
from ringstep._pool.options import EnvIds
from ringstep._pool.reset import Seeds
from ringstep._session.converter import Converter
from ringstep._session.proxy import EnvProxies
from ringstep._session.results import Rollout
from ringstep._session.rollout_call import Policy
from ringstep._session.session import Session
from ringstep._session.snapshot import Keywords, Snapshot

Class = TypeVar("Class", bound=type[Any])


class VectorBase(Converter):
    _session: Session

    @property
    def envs(self) -> Sequence[Any]:
        """A proxy for each env, which reads, assigns and calls through to its worker.

        `envs.envs[3].unwrapped.gravity = 3.7` changes env 3. What a proxy reads is
        [a copy](processes.md#proxies). It refuses `reset`, `step` and `close`.
        """
        return EnvProxies(self._session.pool)

    @functools.cached_property
    def reward_space(self) -> gym.Space[Any]:
        """The space of one env's rewards. It exists only if the envs have a `reward_space`."""
        pool = self._session.pool
        ask = functools.partial(pool.call, env_ids=[0])
        if pool.core.closed or pool.source.has_agents or not ask(Verb.HAS, "reward_space")[0]:
            raise AttributeError("the envs have no reward_space, or are closed")
        space: gym.Space[Any] = ask(Verb.GET, "reward_space")[0]
        return space

    @property
    def num_workers(self) -> int:
        """How many workers the pool has."""
        return self._session.pool.core.num_workers

    @property
    def worker_pids(self) -> list[int]:
        """The workers' process ids."""
        return self._session.pool.core.worker_pids()

    def stats(self) -> dict[str, Any]:
        """[Counts and times](first-ready.md#statistics) since the pool opened."""
        return self._session.pool.core.stats()

    def apply(
        self, function: Callable[..., Any], /, *args: Any, env_ids: EnvIds = None, **kwargs: Any
    ) -> list[Any]:
        """Runs `function(env, *args, **kwargs)` in the workers, and returns its results."""
        return self._session.apply(function, args, kwargs, env_ids)

    def as_single(self, index: int) -> gym.Env[Any, Any]:
        """One env as a `gymnasium.Env`; see [conversions](semantics.md#conversions).

        Its `get_wrapper_attr` and `set_wrapper_attr` reach the env in its worker. Afterwards this
        vector env must reset that env before stepping it again.
        """
        pool = self._session.pool
        pool.require_single_envs("as_single")
        if pool.source.has_agents:
            raise BadType(f"as_single gives no parallel env; reach one through envs[{index}]")
        return SingleEnv(pool, self._session.ids([index])[0])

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
        self._session.set_autoreset(seed, options, env_ids, bool(once))

    def snapshot(self, env_ids: EnvIds = None) -> Snapshot:
        """The [states](snapshots.md) of these envs, or all, for `restore`. It changes nothing."""
        return self._session.snapshot(self, env_ids)

    def restore(
        self, snapshot: Snapshot, env_ids: EnvIds = None, *, keywords: Keywords = "same"
    ) -> Any:
        """Puts the envs into saved states, and returns what `reset` does, for all envs.

        From then on, the same actions give the same results as they did after the snapshot. An env
        whose episode had ended has `episode_ended` in its info.

        Args:
            snapshot: From `snapshot` or from `Snapshot.load`.
            env_ids: The envs that get the states. By default each state goes back to the env that
                it came from. [Snapshots](snapshots.md#taking-and-restoring) has the other cases.
            keywords: With `"same"`, envs that were made with other keywords than the saved ones
                refuse the snapshot. With `"saved"`, Python envs go on with the saved ones.
        """
        return self._session.restore(self, snapshot, env_ids, keywords)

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
        return self._session.rollout(self, actions, policy, steps, start, bool(infos))

    def rollout_wait(self, timeout: float | None = None) -> Rollout:
        """After a timeout or Ctrl-C a rollout is still pending: wait for it with this, or reset.

        It also goes on with a rollout whose policy has raised.
        """
        return self._session.wait_rollout(self, timeout)

    def close(self) -> None:
        """Closes the envs and ends the workers, for every view of the pool."""
        self._session.pool.close(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Default:
    """A property that gives way to an instance's own attribute."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self._read(instance)


def with_assignable_members(cls: Class) -> Class:
    """For a drop-in. A program may assign these names on the original, so it may here too."""
    for name in ("envs", "num_workers", "worker_pids"):
        setattr(cls, name, _Default(getattr(cls, name).fget))
    cls.processes = _Default(lambda envs: envs._session.pool.launcher.processes)
    return cls
