"""The order of a Dict space's keys, which equal spaces need not share.

Env 0's worker puts its *nesting* in the pool's spec, and every other worker arranges its own spaces
like that. The caller has env 0's spaces themselves.
"""

import enum
import numbers
from collections.abc import Mapping
from typing import Any

from gymnasium import spaces

# A space's dicts and tuples, with None for each leaf.
Nesting = dict[Any, "Nesting"] | tuple["Nesting", ...] | None


def keys_of(space: Any, like: Nesting, as_batched: bool) -> dict[Any, Nesting]:
    """A Dict's or a Tuple's keys in order, each with its part of `like`.

    `as_batched`: the order of the batched space, in which Gymnasium gives envs their actions.
    """
    if isinstance(space, spaces.Tuple):
        fits = isinstance(like, tuple) and len(like) == len(space.spaces)
        return dict(enumerate(like or ())) if fits else dict.fromkeys(range(len(space.spaces)))
    if isinstance(like, dict) and like.keys() == space.spaces.keys():
        return like
    if as_batched and getattr(space, "sort_keys", True):
        space = spaces.Dict(dict(space.spaces))
    return dict.fromkeys(space.spaces)


def _prints_alike_everywhere(key: object) -> bool:
    if isinstance(key, tuple):
        return all(map(_prints_alike_everywhere, key))
    return key is None or isinstance(key, str | bytes | numbers.Number | enum.Enum)


def name_of(key: object, place: int) -> str:
    """A key's part of a tensor's name. It must be the same in every process."""
    text = str(key) if _prints_alike_everywhere(key) else f"#{place}"
    return text.encode(errors="backslashreplace").decode()


def order_in(value: Any, nesting: Nesting) -> Nesting:
    """The nesting with its keys in the order that `value` has, or None if that is the same."""
    if nesting is None:
        return None
    if isinstance(nesting, tuple):
        parts = tuple(order_in(value[index], part) for index, part in enumerate(nesting))
        return parts if any(parts) else None
    keys = [key for key in value if key in nesting] if isinstance(value, Mapping) else []
    if len(keys) != len(nesting):
        keys = list(nesting)
    order = {key: order_in(value[key], nesting[key]) for key in keys}
    return order if keys != list(nesting) or any(order.values()) else None


def in_order(value: Any, order: Nesting) -> Any:
    """The reverse: `value` with its keys as order_in found them."""
    if order is None:
        return value
    if isinstance(order, tuple):
        return tuple(map(in_order, value, order))
    return {key: in_order(value[key], part) for key, part in order.items()}
