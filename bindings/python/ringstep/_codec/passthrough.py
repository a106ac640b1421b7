"""Results and actions as the drop-ins' originals pass them, which is without a check of the space.

A result that a row cannot hold as it is travels in the env's info, under OVERFLOW, as pairs of a
name and a part. The caller takes it out again.
"""

import contextlib
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ringstep._codec import space_tree
from ringstep._codec.key_order import Nesting
from ringstep._codec.space_tree import Node
from ringstep._core import NodeKind
from ringstep._errors import BadType, BadValue

OVERFLOW = "ringstep.overflow"


class Preserved(NamedTuple):
    """What must arrive as the env gave it. Rewards and flags that are no numbers always do."""

    types: bool  # SubprocVecEnv stacks whatever types and shapes come.
    final: bool  # A final observation is passed on, and never stacked.


class OnePickle:
    """Unpickles as `value`, and makes whatever holds it travel as one pickle, as in the originals'
    pipes. The codec would turn two references to one object into two objects."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, ([self._value], 0)


class LooseNode(Node):
    """Converts as AsyncVectorEnv does."""

    batches_any_kind = False  # It reads tensors from shared memory, without `concatenate`.

    def coerce(self, value: object) -> NDArray[Any]:
        shape, dtype = self.space.shape, self.space.dtype.str
        try:
            flat = np.broadcast_to(np.asarray(value, dtype).ravel(), np.prod(shape, dtype=int))
        except (TypeError, ValueError, OverflowError):
            return super().coerce(value)  # It says what is wrong.
        array: NDArray[Any] = np.array(flat.reshape(shape), order="C").view(dtype)
        return array

    def rows_of(self, batch: Any, env_ids: list[int], uncast: bool) -> list[Any]:
        try:
            items = list(batch)
        except TypeError as error:
            raise BadType(f"{self.label} must have an item for each env: {error}") from None
        if len(items) != len(env_ids):
            raise BadValue(f"{self.label} has {len(items)} items, for {len(env_ids)} envs")
        return items


def no_observation() -> Node:
    """A tree that no observation fits, so that each goes into the overflow."""
    return space_tree.tree_of(spaces.Tuple(()), "observation", LooseNode)


def observation_tree(space: Any, preserved: Preserved | None, like: Nesting = None) -> Node:
    """`preserved` is None for a class that is no drop-in. So it is in `action_tree`."""
    tree = space_tree.tree_of(space, "observation", LooseNode if preserved else Node, like)
    flat = all(leaf.kind == NodeKind.TENSOR for leaf in tree.children or [tree])
    return no_observation() if preserved and preserved.types and not flat else tree


def action_tree(space: Any, preserved: Preserved | None, like: Nesting = None) -> Node:
    tree = space_tree.tree_of(space, "action", LooseNode if preserved else Node, like)
    if not (preserved and preserved.types):
        return tree
    if tree.children:  # SB3 hands each env its item of the batch whole.
        return LooseNode(NodeKind.VALUE, "action", space, has_own_batch=True)
    tree.has_own_batch &= tree.kind == NodeKind.VALUE
    return tree


def with_overflow(
    result: tuple[Any, ...], observation_fits: bool, tree: Node, preserved: Preserved
) -> tuple[Any, ...]:
    """A reset's or a step's result as one that fits a row, with the rest in its info."""
    observation, *numbers, info = result
    overflow: dict[str, Any] = {}
    if not observation_fits:
        overflow["observation"], observation = observation, _for_row(observation, tree)
    if preserved.types and type(info) is not dict:
        overflow["info"], info = info, {}
    if not isinstance(info, Mapping):
        return result  # The engine refuses it.
    if numbers:
        overflow["numbers"] = reward, terminated, truncated = tuple(numbers)
        numbers = [np.nan, bool(terminated), bool(truncated)]
        with contextlib.suppress(TypeError, ValueError):
            numbers[0] = np.asarray(reward, np.float64).item()
    return observation, *numbers, {**info, OVERFLOW: tuple(overflow.items())}


def without_overflow(observation: Any, info: Any) -> tuple[Any, Any]:
    """The observation and the info that the env gave, if `with_overflow` has replaced them."""
    if not isinstance(info, dict) or OVERFLOW not in info:
        return observation, info
    rest = dict(info)
    overflow = dict(rest.pop(OVERFLOW))
    return overflow.get("observation", observation), overflow.get("info", rest)


def repeat_overflow(observation: Any, info: Any) -> dict[str, Any]:
    """The info for a row that repeats this observation: only the observation's overflow."""
    own = without_overflow(observation, info)[0]
    return {} if own is observation else {OVERFLOW: (("observation", own),)}


def stack(space: Any, observations: list[Any]) -> Any:
    """Batches observations as SubprocVecEnv does."""
    if isinstance(space, spaces.Dict):
        return {key: np.stack([each[key] for each in observations]) for key in space.spaces}
    if isinstance(space, spaces.Tuple):
        return tuple(np.stack([each[i] for each in observations]) for i in range(len(space)))
    return np.stack(observations)


def _for_row(observation: Any, tree: Node) -> Any:
    """The nearest value that fits the row, which a later reset with a mask may return again."""

    def fit(leaf: Node, part: Any) -> Any:
        return part if leaf.kind == NodeKind.VALUE else leaf.coerce(part)

    try:
        with np.errstate(all="ignore"):
            return tree.map(fit, observation)
    except (BadType, BadValue):
        return tree.blank()
