"""Spaces that have registered a batch format of their own with Gymnasium's vector utilities.

Only the caller uses these, since workers do not run the script that may have registered them.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from ringstep._errors import BadType, BadValue


def is_registered(space: Space[Any], usual: type, role: str) -> bool:
    """`usual`: the class of space whose batch format ringstep would otherwise give it."""
    function: Any = batch_space if role == "action" else concatenate
    return function.dispatch(type(space)) is not function.dispatch(usual)


def concatenated(space: Space[Any], values: list[Any]) -> Any:
    out: Any = create_empty_array(space, len(values))
    if not values:  # as from a recv that timed out
        return () if out is None else out
    try:
        return concatenate(space, values, out)
    except Exception:
        if all(value is not None for value in values):
            raise
        return tuple(values)  # Some have no observation, as an absent agent has none.


class Iterate:
    """Takes a batch of actions apart, as Gymnasium's vector envs do."""

    def __init__(self, space: Space[Any], label: str) -> None:
        self._label = label
        self._batched = functools.lru_cache(maxsize=8)(functools.partial(batch_space, space))

    def __call__(self, batch: Any, count: int) -> list[Any]:
        if count == 0 and isinstance(batch, list | tuple | np.ndarray) and len(batch) == 0:
            return []
        batched = self._batched(max(count, 1))
        plain = iterate.dispatch(type(batched)) is iterate.dispatch(object)
        try:
            if plain and isinstance(batch, str | Mapping):
                raise TypeError(f"it is a {type(batch).__name__}")
            return list(batch if plain else iterate(batched, batch))
        except (TypeError, AttributeError, LookupError, ValueError) as error:
            kind = BadValue if isinstance(error, ValueError | LookupError) else BadType
            raise kind(
                f"{self._label} is no batch of its space for {count} envs: {error!r}"
            ) from error
