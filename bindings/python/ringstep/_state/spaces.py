"""Tells spaces apart, and gives them and their envs the generators that they would make later."""

import zlib
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding

from ringstep._codec import digests, objects

_FIELDS = ("_shape", "dtype", "n", "nvec", "start", "low", "high", "min_length", "max_length")
_PARTS = ("spaces", "feature_space", "node_space", "edge_space")


def _numbers(value: Any) -> Any:
    if type(value) is tuple:
        return list(map(_numbers, value))
    return int(value) if isinstance(value, (int, np.integer)) else np.array(value).tolist()


def signature(space: Any) -> tuple[Any, ...]:
    """Plain data that is equal for equal spaces, in any process."""
    own = objects.dict_of(space)
    found: list[Any] = [type(space).__name__]
    for name in _FIELDS:
        if (value := own.get(name)) is None:
            continue
        if type(value) is np.ndarray:
            found.append(zlib.crc32(np.ascontiguousarray(value).data))
        else:
            found.append(value.str if isinstance(value, np.dtype) else _numbers(value))
    if "_char_set" in own:
        found.append(digests.of_bytes("".join(sorted(own["_char_set"])).encode()))
    for name in _PARTS:
        if (part := own.get(name)) is None:
            continue
        if isinstance(part, Mapping):
            found += sorted((str(key), signature(each)) for key, each in part.items())
        else:
            found += map(signature, part if isinstance(part, tuple | list) else [part])
    return tuple(found)


def make_generator(obj: Any) -> None:
    """Makes now the generator that an env or a space would seed from the system at first use.

    Otherwise the env and its copy would each make their own. Asking for `np_random` would do too
    much: a space then seeds its parts again.
    """
    if isinstance(obj, gym.Space):
        own = vars(obj)
        if own.get("_np_random", own) is None and not isinstance(own.get("spaces"), Mapping):
            own["_np_random"] = np.random.default_rng()
    elif isinstance(obj, gym.Env) and not isinstance(obj, gym.Wrapper) and obj._np_random is None:
        obj._np_random, obj._np_random_seed = seeding.np_random()
