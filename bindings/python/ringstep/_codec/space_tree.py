"""Gymnasium spaces as trees whose leaves are tensors, or values that the codec carries."""

import copy
import enum
import functools
import numbers
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ringstep._codec import key_order, own_batches
from ringstep._codec.key_order import Nesting
from ringstep._core import DType, NodeKind
from ringstep._errors import BadType, BadValue

DTYPES = {np.dtype(dtype.name): dtype for dtype in DType}
_FIXED = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_MOST_AXES = 16


class PerEnv(list[Any]):
    """A batch of actions that has been taken apart already."""


def numbers_of(value: Any, label: str, shape: tuple[int, ...], exact: bool = False) -> NDArray[Any]:
    """An array of numbers of this shape. `exact` also allows a Fraction or an enum's member."""
    try:
        if getattr(value, "requires_grad", False):
            value = value.detach()
        array = np.asarray(value)
        if array.dtype == object:
            array = np.array(array.tolist())
    except (TypeError, ValueError, RuntimeError) as error:
        raise BadValue(f"{label} is not an array of shape {shape}: {error}") from None
    objects = exact and array.dtype == object
    if array.dtype.kind not in "biuf" and not (
        objects and all(isinstance(each, numbers.Number | enum.Enum) for each in array.flat)
    ):
        raise BadType(f"{label} is {reprlib.repr(value)}; its space says numbers of shape {shape}")
    if array.size == 0 and 0 in shape:  # Nested lists cannot tell the axes after an empty one.
        return array.reshape(shape)
    if array.shape != shape:
        raise BadValue(f"{label} has shape {array.shape}; its space says {shape}")
    return array


@dataclass
class Node:
    """One level of a space. C++ reads the usual values itself, and calls here for the others."""

    kind: NodeKind
    label: str  # observation["arm"][0]
    space: Any
    name: str = ""  # of the tensor: arm/0
    keys: Sequence[Any] = ()
    children: Sequence["Node"] = ()
    has_own_batch: bool = False  # whether the space has registered a batch format with Gymnasium

    # Whether a registered format applies to any observation, or only to one that has no tensor.
    batches_any_kind = True

    def tensors(self) -> Iterator["Node"]:
        if self.kind == NodeKind.TENSOR:
            yield self
        for child in self.children:
            yield from child.tensors()

    def map(self, function: Callable[..., Any], *nests: Any) -> Any:
        """The nest that has `function(leaf, *what the nests have there)` at each leaf."""
        if self.kind in (NodeKind.TENSOR, NodeKind.VALUE):
            return function(self, *nests)
        parts = [
            child.map(function, *[self.child_of(nest, index) for nest in nests])
            for index, child in enumerate(self.children)
        ]
        return self.nest(parts)

    def nest(self, parts: list[Any]) -> Any:
        return (
            dict(zip(self.keys, parts, strict=True)) if self.kind == NodeKind.DICT else tuple(parts)
        )

    def nesting(self) -> Nesting:
        nest: Nesting = self.map(lambda _: None)
        return nest

    def blank(self, *rows: int) -> Any:
        """Zeros, and None where there is no tensor: for one env, or for a batch of so many rows."""

        def fill(leaf: Node) -> Any:
            if leaf.kind == NodeKind.VALUE:
                nones = np.full(rows, None).tolist()
                return PerEnv(nones) if rows and leaf.has_own_batch else nones
            return np.zeros((*rows, *leaf.space.shape), leaf.space.dtype)

        return self.map(fill)

    def row(self, batch: Any, index: int) -> Any:
        """A copy of one env's value."""
        return self.map(lambda _, rows: copy.copy(rows[index]), batch)

    def child_of(self, value: Any, index: int) -> Any:
        if self.kind == NodeKind.TUPLE:
            if isinstance(value, str | Mapping) or not hasattr(value, "__len__"):
                raise BadType(f"{self.label} is {reprlib.repr(value)}; its space says a tuple")
            if len(value) != len(self.children):
                raise BadValue(
                    f"{self.label} has {len(value)} items; its space says {len(self.children)}"
                )
            return value[index]
        key = self.keys[index]
        try:
            return value[key]
        except KeyError:
            raise BadValue(
                f"{self.label} lacks the key {key!r}; it has {list(value)} and its space says "
                f"{list(self.keys)}"
            ) from None
        except (TypeError, IndexError):
            raise BadType(
                f"{self.label} is {reprlib.repr(value)}; its space says a dict with the keys "
                f"{list(self.keys)}"
            ) from None

    def coerce(self, value: object) -> NDArray[Any]:
        """One env's value in the space's type. Floats may be rounded; nothing else may change."""
        given = numbers_of(value, self.label, self.space.shape)
        with np.errstate(all="ignore"):
            array: NDArray[Any] = given.astype(self.space.dtype.str, order="C").view(
                self.space.dtype.str
            )
            changed = (
                np.isinf(array) & ~np.isinf(given) if array.dtype.kind == "f" else array != given
            )
        if np.any(changed):
            raise BadValue(
                f"{self.label} holds {given[changed].flat[0]} ({given.dtype}), which does not fit "
                f"the {array.dtype} that its space says"
            )
        return array

    def rows_of(self, batch: Any, env_ids: list[int], uncast: bool) -> NDArray[Any] | list[Any]:
        """A batch of actions as one array, or as a list of values that travel as they are."""
        count = len(env_ids)
        if isinstance(batch, str | Mapping) or not np.iterable(batch):
            raise BadType(
                f"{self.label} must have an item for each of {count} envs, and is "
                f"{reprlib.repr(batch)}"
            )
        items: Any = batch if hasattr(batch, "__array__") else list(batch)
        if len(items) != count:
            raise BadValue(f"{self.label} has {len(items)} items, for {count} envs")
        if self.kind == NodeKind.VALUE:
            return list(items)
        shape = self.space.shape
        if count == 0:
            return np.zeros((0, *shape), self.space.dtype.str)
        try:
            array = numbers_of(items, self.label, (count, *shape))
        except (BadValue, BadType):
            for env, item in zip(env_ids, items, strict=True):
                numbers_of(item, f"env {env}: {self.label}", shape, exact=uncast)
            if not uncast:
                raise
            return list(items)
        has_objects = isinstance(items, list) or getattr(items, "dtype", None) == np.dtype(object)
        if uncast and (has_objects or array.dtype not in DTYPES):
            return list(items)
        plain = array.dtype.newbyteorder("=") if array.itemsize <= 8 else np.dtype(np.float64)
        return array.astype(plain.str).view(plain.str)

    def take_apart(self, actions: Any, count: int) -> tuple[Any, list[Nesting] | None]:
        """The actions as a nest with an item for each env at each leaf.

        The second result is each env's order of keys, if any differs from this tree's.
        """
        nest = self._by_leaf(actions, count)
        if not (isinstance(actions, PerEnv) and self.children):
            return nest, None
        orders = [key_order.order_in(action, self._own_nesting) for action in actions]
        return nest, orders if any(orders) else None

    @functools.cached_property
    def _own_nesting(self) -> Nesting:
        return self.nesting()

    def _by_leaf(self, batch: Any, count: int) -> Any:
        if self.has_own_batch and not isinstance(batch, PerEnv):
            batch = PerEnv(self._iterate(batch, count))
        if self.kind in (NodeKind.TENSOR, NodeKind.VALUE):
            return batch
        if not isinstance(batch, PerEnv):
            children = enumerate(self.children)
            parts = [child._by_leaf(self.child_of(batch, at), count) for at, child in children]
            return self.nest(parts)
        if len(batch) != count:
            raise BadValue(f"{self.label} has {len(batch)} items, for {count} envs")
        return self.map(lambda _, *values: list(values), *batch)

    @functools.cached_property
    def _iterate(self) -> own_batches.Iterate:
        return own_batches.Iterate(self.space, self.label)

    def put_together(self, batch: Any, count: int) -> Any:
        """The batch of observations, with each part in the format that its space has registered."""
        if self.has_own_batch:
            rows = [self.map(lambda _, items, row=row: items[row], batch) for row in range(count)]
            return own_batches.concatenated(self.space, rows)
        if not self.children:
            return batch
        pairs = zip(self.keys, self.children, strict=True)
        return self.nest([child.put_together(batch[key], count) for key, child in pairs])


def _node_of(
    space: Any, label: str, path: tuple[str, ...], role: str, like: Nesting, cls: type[Node]
) -> Node:
    if not isinstance(space, spaces.Space):
        raise BadType(f"the space of {label} is {space!r}, which is no gymnasium.Space")
    usual: type = spaces.Space
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keyed = isinstance(space, spaces.Dict)
        usual = spaces.Dict if keyed else spaces.Tuple
        order = key_order.keys_of(space, like, as_batched=role == "action")
        node = cls(NodeKind.DICT if keyed else NodeKind.TUPLE, label, space, keys=list(order))
        node.children = [
            _node_of(
                space.spaces[key],
                label + (f'["{key}"]' if keyed else f"[{key}]"),
                (*path, key_order.name_of(key, place)),
                role,
                order[key],
                cls,
            )
            for place, key in enumerate(order)
        ]
    elif (
        isinstance(space, _FIXED) and space.dtype in DTYPES and len(space.shape or ()) <= _MOST_AXES
    ):
        usual = next(each for each in _FIXED if isinstance(space, each))
        node = cls(NodeKind.TENSOR, label, space, "/".join(path))
    else:
        node = cls(NodeKind.VALUE, label, space)
    if role == "action" or cls.batches_any_kind or node.kind == NodeKind.VALUE:
        node.has_own_batch = own_batches.is_registered(space, usual, role)
    return node


def tree_of(space: Any, role: str, cls: type[Node] = Node, like: Nesting = None) -> Node:
    """`role` is "observation" or "action". Dicts take the keys of `like`, where they are equal."""
    root = _node_of(space, role, (), role, like, cls)
    taken: set[str] = set()
    for leaf in sorted(root.tensors(), key=lambda node: node.label):
        while leaf.name in taken:
            leaf.name += "'"
        taken.add(leaf.name)
    return root
