"""Makes a vector env for one worker's share of a pool, and knows how to seed that share."""

import dataclasses
import inspect
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs import registration
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from ringstep._codec.objects import lineage
from ringstep._errors import BadValue
from ringstep._system.interruptions import unless_it_fails
from ringstep._worker.script import registries


def _for_share(keywords: dict[str, Any], count: int, total: int, worker: int) -> dict[str, Any]:
    """Adjusts those of ALE's keywords that refer to all the envs, or to the whole machine."""
    own = dict(keywords)
    if size := own.get("batch_size"):
        if size != total:
            raise BadValue(f"batch_size={size} cannot be hosted: a step has all {total} envs")
        own["batch_size"] = count
    if own.get("thread_affinity_offset", -1) >= 0:
        threads = own.get("num_threads") or count  # With 0, there is one for each env.
        own["thread_affinity_offset"] += worker * threads
    return own


def make_vector_env(
    env: Any,
    keywords: dict[str, Any],
    mode: AutoresetMode | None,
    count: int,
    total: int,
    worker: int,
) -> Any:
    """`env` is an id, a spec, or a function of `num_envs`. `mode`: if the user has chosen one.

    `count` of the pool's `total` envs are in this worker, which has the number `worker`.
    """
    spec = registries.find_spec(env) if isinstance(env, str) else env
    make: Any = spec
    if isinstance(spec, registration.EnvSpec):
        make = spec.vector_entry_point
        if make is None:
            raise BadValue(
                f"{spec.id} has no vector_entry_point. Leave out vectorization_mode, and each "
                "worker steps single envs"
            )
        make = registration.load_env_creator(make) if isinstance(make, str) else make
        keywords = spec.kwargs | keywords
    parameters: list[str] = unless_it_fails(lambda: list(inspect.signature(make).parameters), [])
    if "num_threads" in parameters:
        keywords = {"num_threads": 1} | keywords  # The workers fill the cores.
    if "thread_affinity_offset" in parameters:
        keywords = _for_share(keywords, count, total, worker)
    if mode is not None and "autoreset_mode" in parameters:
        keywords = keywords | {"autoreset_mode": mode}
    if not isinstance(spec, registration.EnvSpec):
        return make(num_envs=count, **keywords)
    bare = dataclasses.replace(spec, kwargs={}, vector_entry_point=make)
    return gym.make_vec(bare, count, "vector_entry_point", **keywords)


def takes_mask(envs: Any) -> bool:
    """Whether its `reset` looks for `reset_mask`. One that does not would reset every env."""
    resets = [vars(cls).get("reset") for cls in type(envs.unwrapped).__mro__]
    functions = [inspect.unwrap(each) for each in resets if inspect.isfunction(each)]
    return any("reset_mask" in each.__code__.co_consts for each in functions)


def is_atari(envs: Any) -> bool:
    return ("ale_py", "AtariVectorEnv") in lineage(type(envs.unwrapped))


def seeds_each_env(envs: Any) -> bool:
    """Whether it is known to give env i a generator of its own, with the seed plus i."""
    classes = gym.vector.SyncVectorEnv, gym.vector.AsyncVectorEnv
    return is_atari(envs) or isinstance(envs.unwrapped, classes)


def seed_for(envs: Any, seed: Any, mask: NDArray[np.bool_], rows: slice) -> Any:
    """The seed that gives these rows of the pool the seeds that a single vector env would give.

    `seed` is None, an int or a list, and like `mask` it is the whole pool's.
    """
    if seed is None:
        return None
    if not is_atari(envs):
        return seed + rows.start if isinstance(seed, int) else seed[rows]
    # ALE counts only the envs that are reset, and has -1 for no seed.
    if isinstance(seed, int):
        return seed + int(mask[: rows.start].sum())
    return np.array([-1 if each is None else each for each in seed[rows]])[mask[rows]]
