"""The engine's description of a tree's tensors, and the spaces of a native env's."""

import inspect
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ringstep._codec.space_tree import DTYPES, Node
from ringstep._core import DType, TensorKind


def _bounds(low: NDArray[Any], high: NDArray[Any], each: bool) -> list[NDArray[Any]]:
    """One pair if that will do: as doubles, an image's bounds are 16 times its size."""
    if low.size == 0:
        return [low.ravel(), high.ravel()]
    least, most = low.min(), high.max()
    if each and (least != low.max() or most != high.min()):
        return [low.ravel(), high.ravel()]
    return [np.array([least], np.float64), np.array([most], np.float64)]


def _tensor_spec(leaf: Node, each_bound: bool) -> dict[str, Any]:
    space = leaf.space
    ends: list[Any]
    if isinstance(space, spaces.Box):
        kind, ends = TensorKind.BOX, [space.low, space.high]
    elif isinstance(space, spaces.MultiBinary):
        kind, ends = TensorKind.BINARY, [0, 1]
    else:
        count = space.n if isinstance(space, spaces.Discrete) else space.nvec
        kind, ends = TensorKind.DISCRETE, [space.start, space.start + (count - 1)]
    low, high = _bounds(np.asarray(ends[0]), np.asarray(ends[1]), each_bound)
    return {
        "name": leaf.name,
        "dtype": DTYPES[space.dtype].value,
        "kind": kind.value,
        "shape": np.array(space.shape, np.int64),
        "low": np.asarray(low, np.float64),
        "high": np.asarray(high, np.float64),
    }


def tensor_specs(root: Node, each_bound: bool = True) -> list[dict[str, Any]]:
    """In the order of their names. Without `each_bound`, a tensor has its widest bounds alone."""
    leaves = sorted(root.tensors(), key=lambda node: node.name)
    return [_tensor_spec(leaf, each_bound) for leaf in leaves]


def _space_of_tensor(tensor: dict[str, Any]) -> spaces.Space[Any]:
    dtype, kind = np.dtype(DType(tensor["dtype"]).name), TensorKind(tensor["kind"])
    shape = tuple(tensor["shape"].tolist())
    low, high = tensor["low"], tensor["high"]
    if kind == TensorKind.BINARY and dtype == np.int8 and shape:
        return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
    if dtype.kind in "iu":
        # The largest 64-bit integers are no doubles.
        limits = np.iinfo(dtype)
        top = limits.max if dtype.itemsize < 8 else np.nextafter(float(limits.max), 0)
        low, high = (np.clip(bound, limits.min, top) for bound in (low, high))

    def spread(bound: NDArray[Any]) -> NDArray[Any]:
        """Converts first, since one bound may stand for all of a large image's."""
        cast = bound > 0 if dtype.kind == "b" else bound.astype(dtype)
        return np.full(shape, cast[0]) if cast.size == 1 else cast.reshape(shape)

    if kind == TensorKind.BOX or dtype.kind == "b":
        return spaces.Box(spread(low), spread(high), shape, dtype.type)
    if shape:
        return spaces.MultiDiscrete(spread(high - low + 1), dtype.type, start=spread(low))
    count, start = int(high[0] - low[0]) + 1, int(low[0])
    if "dtype" in inspect.signature(spaces.Discrete).parameters:
        return spaces.Discrete(count, start=start, dtype=dtype.type)
    space = spaces.Discrete(count, start=start)  # before Gymnasium 1.2.2
    space.dtype = dtype
    return space


def space_of(tensors: list[dict[str, Any]]) -> spaces.Space[Any]:
    """A native env's space: one tensor without a name, or a Dict of named ones."""
    if [tensor["name"] for tensor in tensors] == [""]:
        return _space_of_tensor(tensors[0])
    return spaces.Dict([(tensor["name"], _space_of_tensor(tensor)) for tensor in tensors])
