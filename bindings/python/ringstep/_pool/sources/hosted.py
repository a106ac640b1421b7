"""Hosted envs: each worker has one vector env for all its rows."""

import functools
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from ringstep._codec import space_tree
from ringstep._core import Verb
from ringstep._errors import BadValue, warn
from ringstep._pool.pool import RUNS_CODE, WITHOUT_HOSTING, Pool
from ringstep._pool.reset import ResetCall
from ringstep._pool.sources.python_envs import PythonSource
from ringstep._pool.sources.source import Call, Description, Ids
from ringstep._worker.hosted_envs import HostedEnvs
from ringstep._worker.vector_entry_point import make_vector_env


class _Batched(space_tree.Node):
    """A vector env takes its actions as arrays, so none travels as a list of values."""

    def rows_of(self, batch: Any, env_ids: list[int], uncast: bool) -> Any:
        return super().rows_of(batch, env_ids, False)


class HostedSource(PythonSource):
    """`env`, `keywords` and `mode` are as for make_vector_env."""

    envs_class = HostedEnvs
    has_python_states = has_single_envs = False

    def __init__(
        self, env: Any, num_envs: int, keywords: dict[str, Any], mode: AutoresetMode | None
    ) -> None:
        super().__init__([functools.partial(make_vector_env, env, keywords, mode)] * num_envs)
        self._keywords = keywords

    def open(self, pool: Pool) -> Description:
        description = super().open(pool)
        self.fixed_mode = description.metadata["autoreset_mode"]
        [self._takes_mask] = pool.call(Verb.GET, "takes_mask", env_ids=[0])
        _refuse_batches(pool, self._keywords)
        return description

    def action_tree(self, space: gym.Space[Any]) -> space_tree.Node:
        return space_tree.tree_of(space, "action", _Batched)

    def prepare_reset(self, pool: Pool, call: ResetCall) -> ResetCall:
        """Each row gets the whole call, and the first in each worker takes its share."""
        each = call.each or [call.keywords]
        if any(own.get("options") is not each[0].get("options") for own in each):
            pool.require_single_envs("options for each env")
        mask = np.frombuffer(call.mask, bool) if call.mask else None
        if mask is not None and not mask.all() and not self._takes_mask:
            raise BadValue(
                f"this vector env would ignore reset_mask, and reset all. {WITHOUT_HOSTING}"
            )
        _refuse_batches(pool, each[0].get("options"))
        seeds = [
            each[env % len(each)].get("seed") if seed is None else seed
            for env, seed in enumerate(call.seeds)
        ]
        whole = {
            "seed": _as_one_number(seeds, mask is None) if seeds else call.seed,
            "options": each[0].get("options"),
            "mask": mask,
        }
        return ResetCall(whole, None, call.seed, call.seeds, call.mask)

    def prepare_call(self, pool: Pool, verb: Verb, arguments: Any, ids: Ids) -> Call:
        is_for_all = ids is None or list(ids) == list(range(pool.num_envs))
        if verb in (Verb.SET, *RUNS_CODE) and not is_for_all:
            pool.require_single_envs("calls for only some of its envs")
        if verb == Verb.SET:
            name, values = arguments
            if any(each is not values[0] for each in values):
                pool.require_single_envs("attributes for each env")
            _refuse_batches(pool, {name: values[0]})
        elif verb in RUNS_CODE:
            _, args, kwargs = arguments
            _refuse_batches(
                pool, {f"argument {n}": each for n, each in enumerate(args, 1)} | kwargs
            )
        return verb, arguments


def _refuse_batches(pool: Pool, values: Any) -> None:
    """Only the user knows whether such a value is one for each env, so it cannot be split."""
    if pool.core.num_workers < 2 or not isinstance(values, Mapping):
        return
    for name, value in values.items():
        _refuse_batches(pool, value)
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        if not isinstance(shape, tuple) or shape[:1] != (pool.num_envs,):
            continue
        text = (
            f"{name!r} has {pool.num_envs} items, and each worker's vector env gets them all. "
            "If they are one for each env, pass num_workers=1"
        )
        if pool.options.num_workers is None:
            raise BadValue(f"{text}; if not, num_workers={pool.core.num_workers}")
        warn(text)


def _as_one_number(seeds: list[Any], unmasked: bool) -> Any:
    """Where that means the same, since many vector envs take no list."""
    if all(each is None for each in seeds):
        return None
    seeds = [each.item() if isinstance(each, np.generic) else each for each in seeds]
    first = seeds[0]
    counts_up = type(first) is int and seeds == list(range(first, first + len(seeds)))
    return first if counts_up and unmasked else seeds
