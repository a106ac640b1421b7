"""Sends and compares spaces without copies of their bounds.

A Box holds four arrays of its shape, and its `==` makes doubles of them. For a large image that is
tens of frames' worth of memory, for each env.
"""

import copy
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.spaces.utils import is_space_dtype_shape_equiv
from numpy.typing import NDArray

from ringstep._codec import digests

_LARGE = 1 << 16  # elements
# The attributes through which Gymnasium's spaces hold others.
_HOLDERS = ("spaces", "feature_space", "node_space", "edge_space")


def _is_large_box(space: Any) -> bool:
    return isinstance(space, spaces.Box) and space.low.size >= _LARGE


def _is_uniform(array: NDArray[Any]) -> bool:
    return bool(array.min() == array.max())


class _Full:
    """Becomes an array again when it is unpickled."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._arguments = array.shape, array.flat[0], array.dtype

    def __reduce__(self) -> tuple[Any, ...]:
        return np.full, self._arguments


def packed(space: Any, memo: dict[int, Any] | None = None) -> Any:
    """What unpickles as a copy of `space`, and has one number for each large uniform array."""
    memo = {} if memo is None else memo
    if id(space) in memo:
        return memo[id(space)]
    changes: dict[str, Any] = {}
    if _is_large_box(space):
        for name in ("low", "high", "bounded_below", "bounded_above"):
            if type(array := vars(space).get(name)) is np.ndarray and _is_uniform(array):
                changes[name] = _Full(array)
    elif isinstance(space, spaces.Space):
        for name in _HOLDERS:
            held = vars(space).get(name)
            if (parts := _packed_parts(held, memo)) is not held:
                changes[name] = parts
    memo[id(space)] = space
    # A class that pickles in its own way may look at what it holds.
    if changes and _pickles_plainly(type(space)):
        memo[id(space)] = copy.copy(space)
        vars(memo[id(space)]).update(changes)
    return memo[id(space)]


def _pickles_plainly(cls: type) -> bool:
    hooks = ("__getstate__", "__reduce__", "__reduce_ex__", "__copy__")
    return all(getattr(cls, name, None) is getattr(object, name, None) for name in hooks)


def _packed_parts(held: Any, memo: dict[int, Any]) -> Any:
    if type(held) not in (dict, tuple):
        return packed(held, memo)
    before = list(held.values() if isinstance(held, dict) else held)
    after = [packed(part, memo) for part in before]
    if all(one is other for one, other in zip(before, after, strict=True)):
        return held
    return dict(zip(held, after, strict=True)) if isinstance(held, dict) else tuple(after)


class _Digest(NamedTuple):
    """Stands for a Box. Boxes with equal digests are alike; others may be too."""

    shape: tuple[int, ...]
    dtype: str
    bounds: bytes


def _digest(box: spaces.Box, exactly: bool) -> _Digest:
    parts: list[Any] = []
    for bound in (box.low, box.high) if exactly else ():
        short = bound.size >= _LARGE and _is_uniform(bound)
        parts += (b"1", bound.flat[:1].data) if short else (b"n", np.ascontiguousarray(bound).data)
    return _Digest(box.shape, box.dtype.str, digests.of_bytes(*parts))


def _compares_as(space: Any, cls: type) -> bool:
    own: Any = type(space).__eq__
    return isinstance(space, cls) and own is cls.__eq__


def outline(space: Any, exactly: bool) -> Any:
    """A small stand-in for `space`, as the second argument of `alike`."""
    if _compares_as(space, spaces.Dict):
        return {key: outline(part, exactly) for key, part in space.spaces.items()}
    if _compares_as(space, spaces.Tuple):
        return [outline(part, exactly) for part in space.spaces]
    return _digest(space, exactly) if _compares_as(space, spaces.Box) else packed(space)


def _close(one: NDArray[Any], other: NDArray[Any]) -> bool:
    pieces = (slice(start, start + _LARGE) for start in range(0, one.size, _LARGE))
    one, other = one.ravel(), other.ravel()
    return all(np.allclose(one[piece], other[piece]) for piece in pieces)


def alike(space: Any, other: Any, exactly: bool) -> bool:
    """Whether two spaces are equal, or else have the same keys, shapes and dtypes.

    Where `other` is an outline, False may mean that it says too little.
    """
    if isinstance(other, _Digest):
        return _compares_as(space, spaces.Box) and _digest(space, exactly) == other
    for cls, outlined in ((spaces.Dict, dict), (spaces.Tuple, list)):
        if _compares_as(space, cls) and isinstance(other, cls | outlined):
            return _parts_alike(space.spaces, getattr(other, "spaces", other), exactly)
    if not exactly:
        try:
            return bool(is_space_dtype_shape_equiv(space, other))
        except NotImplementedError:  # A custom space, whose values have no fixed shape anyway.
            return type(space) is type(other)
        except TypeError:  # `other` is an outline.
            return False
    if _compares_as(space, spaces.Box) and _compares_as(other, spaces.Box):
        same_type = (space.shape, space.dtype) == (other.shape, other.dtype)
        return same_type and _close(space.low, other.low) and _close(space.high, other.high)
    if _compares_as(space, object):  # It equals only itself, and `other` is a copy.
        return type(space) is type(other)
    return isinstance(other, spaces.Space) and bool(space == other)


def _parts_alike(parts: Any, others: Any, exactly: bool) -> bool:
    keyed = isinstance(parts, dict)
    if len(parts) != len(others) or (keyed and parts.keys() != others.keys()):
        return False
    keys = parts if keyed else range(len(parts))
    return all(alike(parts[key], others[key], exactly) for key in keys)
