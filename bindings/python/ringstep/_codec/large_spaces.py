"""Sends and compares spaces without copies of their bounds.

A Box holds four arrays of its shape, and its `==` makes doubles of them. For a large image that is
tens of frames' worth of memory, for each env.
"""

import copyreg
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.spaces.utils import is_space_dtype_shape_equiv
from numpy.typing import NDArray

from ringstep._codec import digests

_LARGE = 1 << 16  # elements
_BOUNDS = ("low", "high", "bounded_below", "bounded_above")


def _is_large_and_uniform(array: Any) -> bool:
    return type(array) is np.ndarray and array.size >= _LARGE and bool(array.min() == array.max())


class _Full:
    """Becomes an array again when it is unpickled."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._arguments = array.shape, array.flat[0], array.dtype

    def __reduce__(self) -> tuple[Any, ...]:
        return np.full, self._arguments


def reduce_box(box: Any) -> Any:
    """A pickler's reduction with one number for each large uniform array, or None without any."""
    state = vars(box)
    short = {name: _Full(state[name]) for name in _BOUNDS if _is_large_and_uniform(state.get(name))}
    # A subclass that pickles in its own way may look at what it holds.
    hooks = ("__getstate__", "__reduce__", "__reduce_ex__")
    if not short or any(getattr(type(box), name) is not getattr(object, name) for name in hooks):
        return None
    return copyreg.__newobj__, (type(box),), state | short  # type: ignore[attr-defined]


class _Digest(NamedTuple):
    """Stands for a Box. Boxes with equal digests are alike; others may be too."""

    shape: tuple[int, ...]
    dtype: str
    bounds: bytes


def _digest(box: spaces.Box, exactly: bool) -> _Digest:
    parts: list[Any] = []
    for bound in (box.low, box.high) if exactly else ():
        short = _is_large_and_uniform(bound)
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
    return _digest(space, exactly) if _compares_as(space, spaces.Box) else space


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
    if _compares_as(space, object):  # It equals only itself, and `other` is a copy.
        return type(space) is type(other)
    return isinstance(other, spaces.Space) and bool(space == other)


def _parts_alike(parts: Any, others: Any, exactly: bool) -> bool:
    keyed = isinstance(parts, dict)
    if len(parts) != len(others) or (keyed and parts.keys() != others.keys()):
        return False
    keys = parts if keyed else range(len(parts))
    return all(alike(parts[key], others[key], exactly) for key in keys)
