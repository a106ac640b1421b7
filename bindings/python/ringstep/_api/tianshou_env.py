"""The vector class for Tianshou. Importing this module imports Tianshou and PyTorch."""

import copy
import itertools
import operator
from collections.abc import Sequence
from typing import Any, Unpack, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import NDArray
from tianshou.env import BaseVectorEnv

from ringstep._api.by_env import ActionsByEnv
from ringstep._api.vector_base import VectorBase
from ringstep._api.vector_env import ShmVectorEnv
from ringstep._codec.engine_errors import env_error_in
from ringstep._core import Format, Verb
from ringstep._errors import BadState, BadType, BadValue
from ringstep._pool.factories import check_factories
from ringstep._pool.opening import Envs, pool_of
from ringstep._pool.options import EnvIds, PoolKeywords, env_id_array, seconds, whole_number
from ringstep._pool.pool import Pool
from ringstep._pool.reset import reset_call
from ringstep._session.converter import Converted, Raw
from ringstep._session.results import Batch
from ringstep._session.session import Session

Array = NDArray[Any]


def _stack(items: Sequence[Any]) -> Array:
    """An array of objects, unless the items are numbers or arrays of one shape."""
    numeric = all(isinstance(each, np.ndarray | np.generic | str) for each in items)
    if numeric and len({np.shape(each) for each in items}) == 1:
        return np.stack(items)
    return np.fromiter(items, object, len(items))


def _checked_wait(wait_num: Any, timeout: Any, count: int) -> tuple[int, float | None]:
    least = whole_number("wait_num", wait_num or count, least=1)
    if least > count:
        raise BadValue(f"wait_num is {least}, and there are only {count} envs")
    limit = seconds("timeout", timeout)
    if limit is not None and not limit > 0:
        raise BadValue(f"timeout must be above 0 or None, not {timeout}")
    return least, limit


class TianshouVectorEnv(VectorBase, BaseVectorEnv):  # type: ignore[misc]
    """The fast replacement for Tianshou's `DummyVectorEnv`, `SubprocVectorEnv` and
    `ShmemVectorEnv`. It has their methods, and like them it never resets an env by itself.
    It also has the [members of all vector classes](api.md#members-of-all-vector-classes).

    Args:
        env_fns: For each env, a function that makes it.
        wait_num: For `AsyncCollector`: `step` returns once this many envs have finished.
        timeout: For `AsyncCollector`: after this many seconds, `step` returns once any env has.
        **pool_options: The [pool options](api.md#pool-options). `opaque_info` is `"copy"` by
            default, since Tianshou keeps infos in its buffer.
    """

    _step_format, _reset_format = Format.TIANSHOU, Format.LISTED

    def __init__(
        self,
        env_fns: Envs,
        wait_num: int | None = None,
        timeout: float | None = None,
        **pool_options: Unpack[PoolKeywords],
    ) -> None:
        # BaseVectorEnv's constructor would start Tianshou's own workers.
        envs = env_fns if isinstance(env_fns, Pool) else check_factories(env_fns)
        self.env_num = envs.num_envs if isinstance(envs, Pool) else len(envs)
        self.wait_num, self.timeout = _checked_wait(wait_num, timeout, self.env_num)
        self.is_async = self.wait_num != self.env_num or self.timeout is not None
        pool = pool_of(envs, {"opaque_info": "copy", **pool_options}, None)
        if isinstance(pool.observation_space, gym.spaces.Tuple):
            if pool is not env_fns:
                pool.close(None)
            raise BadType("Tianshou takes no Tuple observation space; use a Dict")
        self._session = Session(pool, AutoresetMode.DISABLED, reset_drops_pending=True)
        self._session.view.step_past_endings()
        self._actions = ActionsByEnv(pool.action_tree)
        # Collectors sample their random actions from these, so seed() must reach them.
        self._action_spaces = [copy.deepcopy(each) for each in pool.call(Verb.GET, "action_space")]

    @property
    def is_closed(self) -> bool:
        return self._session.pool.core.closed

    @property
    def waiting_id(self) -> list[int]:
        """The envs whose step has begun, and has not been returned."""
        return list(self._session.view.queued())

    @property
    def ready_id(self) -> list[int]:
        return sorted(set(range(self.env_num)) - set(self.waiting_id))

    def _convert_observations(self, batch: Any, count: int | None = None) -> Array:
        if isinstance(batch, np.ndarray):
            return batch
        rows = self.env_num if count is None else count
        return _stack(list(iterate(batch_space(self._session.pool.observation_space, rows), batch)))

    def _convert_actions(self, actions: Any, for_rollout: bool = False) -> Any:
        return self._actions.convert(actions)

    def _convert_reset(self, raw: Raw, tracked: Any, env_ids: Any, saved: Any) -> Converted:
        return (self._convert_observations(raw[0]), _stack(raw[4])), tracked

    def _convert_step(self, raw: Raw, tracked: Any) -> Converted:
        """Only for rollouts. `step` takes any of the envs, so it works by send and receive."""
        return self._as_arrays(raw), tracked

    def _as_arrays(self, raw: Raw) -> tuple[Array, ...]:
        infos = raw[4] if isinstance(raw[4], np.ndarray) else _stack(raw[4])
        return self._convert_observations(raw[0], len(infos)), *raw[1:4], infos

    def _receive(self, format: Format, least: int, timeout: float | None) -> tuple[Array, Any]:
        """The ids of all the envs that are ready, and their results."""
        ids: Any = ()
        while len(ids) == 0:
            ids, raw = self._session.view.receive(format, least, self.env_num, timeout)
            least, timeout = 1, None
        return ids, self._as_arrays(raw)

    def _receive_in_order(self, format: Format, env_ids: Array) -> tuple[Array, ...]:
        """Only these envs may be waiting."""
        try:
            came, results = self._receive(format, len(env_ids), None)
        except Exception as exception:
            if (error := env_error_in(exception)) is not None:
                error.batch = self._receive_others(exception)
            raise
        if came.tobytes() == env_ids.tobytes():
            return tuple(results)
        rows = np.empty(self.env_num, int)
        rows[came] = np.arange(len(came))
        order = rows[env_ids]
        return tuple(each.take(order, axis=0) for each in results)

    def _receive_others(self, first: Exception) -> Batch:
        """A failure comes at once, and alone. This waits for the rest of its step or reset."""
        while True:
            try:
                env_ids, results = self._session.view.receive(
                    Format.GYMNASIUM, self._session.view.queued_count, self.env_num, None
                )
                return self._session.handover[Batch(env_ids, *results)]
            except Exception as exception:
                if (error := env_error_in(exception)) is None:
                    raise
                first.add_note(f"another env failed too: {error}")

    def reset(self, env_id: EnvIds = None, **kwargs: Any) -> tuple[Array, Array]:
        """Calls `reset(**kwargs)` of these envs, or of all: each gets the same seed, if any."""
        ids = self._session.ids(env_id)
        return self._reset(ids, [kwargs.get("seed")] * len(ids), kwargs)

    def _reset(self, ids: list[int], seeds: list[Any], keywords: Any) -> tuple[Array, Array]:
        session = self._session
        if len(ids) == self.env_num and ids == list(
            range(self.env_num)
        ):  # This drops any step that is under way.
            session.start_reset_with(seeds, keywords)
            return session.wait_reset(self, ids)
        session.copies.check()
        if ids and not session.view.queued_count:
            session.view.send_reset(ids, reset_call(seeds, keywords, ids))
            results = self._receive_in_order(Format.LISTED, np.array(ids, np.int64))
            return session.handover[results[0], results[-1]]
        # One by one, so that the steps of the other envs stay where `step` will find them.
        singles = [
            session.handover[session.view.reset_single(env, reset_call([seed], keywords, [env]))]
            for env, seed in zip(ids, seeds, strict=True)
        ]
        return _stack([each[0] for each in singles]), _stack([each[-1] for each in singles])

    def step(self, action: Any, id: EnvIds = None) -> tuple[Array, ...]:
        """Steps these envs, or all. Each info has its env's index under `"env_id"`.

        With `wait_num` or `timeout`, the results are those of the envs that have finished, and an
        action of `None` only waits for more.
        """
        session, ids = self._session, env_id_array(id, self.env_num)
        if not self.is_async and session.view.queued_count:
            raise BadState(f"a step of env {self.waiting_id[0]} was cut short, so reset all envs")
        if action is not None or not self.is_async:
            session.send(self._actions.convert(action), ids)
        if not (waiting := session.view.queued_count):
            raise BadValue("no env is stepping: give step an action for at least one")
        if not self.is_async:
            return session.handover[self._receive_in_order(Format.TIANSHOU, ids)]
        least = min(self.wait_num, waiting)
        return session.handover[self._receive(Format.TIANSHOU, least, self.timeout)[1]]

    def seed(self, seed: int | Sequence[int | None] | None = None) -> list[Any]:
        """Seeds the envs and their action spaces. Env i gets an int plus i.

        As in Tianshou, an env that has no `seed` method is reset with its seed.
        """
        ids = self._session.ids(None)
        if np.iterable(seed):
            seeds = [each if each is None else operator.index(each) for each in cast(Any, seed)]
        else:
            seeds = [seed if seed is None else operator.index(seed) + i for i in ids]
        if len(seeds) != len(ids):
            raise BadValue(f"{len(seeds)} seeds came for {len(ids)} envs")
        for space, each in zip(self._action_spaces, seeds, strict=True):
            space.seed(each)
        pool, results = self._session.pool, {}
        if not pool.source.is_native:
            for env in itertools.compress(ids, pool.call(Verb.APPLY, hasattr, ("seed",), {})):
                [results[env]] = pool.call(Verb.INVOKE, ("seed",), (seeds[env],), {}, env_ids=[env])
        if rest := [env for env in ids if env not in results]:
            self._reset(rest, [seeds[env] for env in rest], {"seed": None})
        return [results.get(env, [seeds[env]]) for env in ids]

    def get_env_attr(self, key: str, id: EnvIds = None) -> list[Any]:
        """A copy of each env's attribute, from the outermost layer that has it."""
        if key == "action_space":
            return [self._action_spaces[env] for env in self._session.ids(id)]
        return self._session.pool.call(Verb.GET, key, env_ids=self._session.ids(id))

    def set_env_attr(self, key: str, value: Any, id: EnvIds = None) -> None:
        """Sets the attribute of `env.unwrapped`, as Tianshou does."""
        ids = self._session.ids(id)
        self._session.pool.set(key, [value] * len(ids), ids, ("unwrapped",))

    def render(self, **kwargs: Any) -> list[Any]:
        return self._session.pool.call(Verb.CALL, "render", (), kwargs)


def as_tianshou(
    envs: ShmVectorEnv, wait_num: int | None = None, timeout: float | None = None
) -> TianshouVectorEnv:
    """The envs of a `ShmVectorEnv` as a `TianshouVectorEnv`. Reset the result before stepping it.

    This is how Tianshou trains on native envs, or on several machines. No env is built or copied.
    `wait_num` and `timeout` are as for `TianshouVectorEnv`.
    """
    if not isinstance(envs, ShmVectorEnv) or envs._session.pool.source.preserved is not None:
        raise BadType(
            f"as_tianshou needs a ShmVectorEnv that is no drop-in and has no vector wrapper, not "
            f"{envs!r}. For a process for each env, pass num_workers."
        )
    envs._session.pool.require_single_envs("as_tianshou")
    return TianshouVectorEnv(envs._session.pool, wait_num, timeout)
