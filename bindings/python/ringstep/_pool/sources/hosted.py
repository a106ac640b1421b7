"""A pool in which each worker has one vector env for all its rows."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ringstep import _core
from ringstep._codec import space_tree
from ringstep._core import Verb
from ringstep._errors import BadType, BadValue, warn
from ringstep._pool.caller_hooks import CallerHooks
from ringstep._pool.launchers.launcher import MakeProgram, Site
from ringstep._pool.options import PoolOptions
from ringstep._pool.reset import ResetCall
from ringstep._pool.sources.python_envs import PythonPool
from ringstep._worker.hosted_envs import HostedEnvs
from ringstep._worker.vector_entry_point import make_vector_env

_REMEDY = "Leave out vectorization_mode, and each worker steps single envs"


class _Batched(space_tree.Node):
    """A vector env takes its actions as arrays, so none travels as a list of values."""

    def rows_of(self, batch: Any, env_ids: list[int], uncast: bool) -> Any:
        return super().rows_of(batch, env_ids, False)


class HostedPool(PythonPool):
    envs_class = HostedEnvs
    saves_python_envs = False

    def __init__(
        self,
        env: Any,
        num_envs: int,
        keywords: dict[str, Any],
        mode: AutoresetMode | None,
        options: PoolOptions,
    ) -> None:
        """The first three are as for make_vector_env."""
        factory: Any = functools.partial(make_vector_env, env, keywords, mode)
        self._chose_workers = options.num_workers is not None
        super().__init__([factory] * num_envs, options, for_sb3=False)
        self.mode: AutoresetMode = self.metadata["autoreset_mode"]
        with self.close_on_error():
            [self._takes_mask] = self.call(Verb.GET, "takes_mask", env_ids=[0])
            self._refuse_batches(keywords)

    def _start(
        self,
        site: Site,
        make_program: MakeProgram,
        config: Callable[[int, int], dict[str, Any]],
        hooks: CallerHooks,
        options: PoolOptions,
    ) -> None:
        numbers: dict[int, int] = {}  # of the workers, by their first envs

        def numbered(first: int, count: int) -> dict[str, Any]:
            return config(first, count) | {"worker": numbers.setdefault(first, len(numbers))}

        super()._start(site, make_program, numbered, hooks, options)

    def _refuse_batches(self, values: Any) -> None:
        """Only the user knows whether such a value is one for each env, so it cannot be split."""
        if self.core.num_workers < 2 or not isinstance(values, Mapping):
            return
        for name, value in values.items():
            self._refuse_batches(value)
            shape = (
                (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
            )
            if not isinstance(shape, tuple) or shape[:1] != (self.num_envs,):
                continue
            text = (
                f"{name!r} has {self.num_envs} items, and each worker's vector env gets them all. "
                "If they are one for each env, pass num_workers=1"
            )
            if not self._chose_workers:
                raise BadValue(f"{text}; if not, num_workers={self.core.num_workers}")
            warn(text)

    @functools.cached_property
    def action_tree(self) -> space_tree.Node:
        return space_tree.tree_of(self.action_space, "action", _Batched)

    def view(self, mode: AutoresetMode) -> _core.View:
        if mode is not self.mode:
            raise BadValue(
                f"these envs reset themselves in {self.mode.value} mode, and {mode.value} is "
                "needed. If their vector env has a choice, give make_vec that autoreset_mode. If "
                f"not, {_REMEDY.lower()}"
            )
        return super().view(mode)

    def require_single_envs(self, feature: str) -> None:
        raise BadType(f"a vector env in a worker has no {feature}. {_REMEDY}")

    def for_workers(self, call: ResetCall) -> ResetCall:
        """Each row gets the whole call, and the first in each worker takes its share."""
        each = call.each or [call.keywords]
        if any(own.get("options") is not each[0].get("options") for own in each):
            self.require_single_envs("options for each env")
        mask = np.frombuffer(call.mask, bool) if call.mask else None
        if mask is not None and not mask.all() and not self._takes_mask:
            raise BadValue(f"this vector env would ignore reset_mask, and reset all. {_REMEDY}")
        self._refuse_batches(each[0].get("options"))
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

    def ask(self, verb: Verb, *arguments: Any, env_ids: Sequence[int] | None = None) -> list[Any]:
        if verb in (Verb.CALL, Verb.INVOKE, Verb.APPLY):
            self._check_call(arguments, env_ids)
        return super().ask(verb, *arguments, env_ids=env_ids)

    def start_call(self, verb: Verb, *arguments: Any) -> None:
        self._check_call(arguments, None)
        super().start_call(verb, *arguments)

    def _check_call(self, arguments: tuple[Any, ...], env_ids: Sequence[int] | None) -> None:
        self._require_all(env_ids)
        _, args, kwargs = arguments
        self._refuse_batches({f"argument {n}": each for n, each in enumerate(args, 1)} | kwargs)

    def set(
        self,
        name: str,
        values: Sequence[Any],
        env_ids: Sequence[int] | None = None,
        path: tuple[str, ...] = (),
    ) -> None:
        self._require_all(env_ids)
        if any(each is not values[0] for each in values):
            self.require_single_envs("attributes for each env")
        self._refuse_batches({name: values[0]})
        super().set(name, values, env_ids, path)

    def _require_all(self, env_ids: Sequence[int] | None) -> None:
        if env_ids is not None and list(env_ids) != list(range(self.num_envs)):
            self.require_single_envs("calls for only some of its envs")


def _as_one_number(seeds: list[Any], unmasked: bool) -> Any:
    """Where that means the same, since many vector envs take no list."""
    if all(each is None for each in seeds):
        return None
    seeds = [each.item() if isinstance(each, np.generic) else each for each in seeds]
    first = seeds[0]
    counts_up = type(first) is int and seeds == list(range(first, first + len(seeds)))
    return first if counts_up and unmasked else seeds
