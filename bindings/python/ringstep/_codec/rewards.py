"""Rewards and flags that are not plain floats and bools, and the shape that rewards have.

A row holds a reward of the shape that `reward_space` declares, but a wrapper may sum or extend the
rewards of the env that declared it. Such rewards travel by value.
"""

import contextlib
import reprlib
from collections.abc import Mapping, Set
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from ringstep._codec.objects import own_attribute
from ringstep._codec.space_tree import numbers_of
from ringstep._errors import BadType, BadValue

Shape = tuple[int, ...]


def _as_floats(value: Any) -> NDArray[np.float64] | None:
    """As NumPy converts it; None if that fails, turns None into NaN or drops an imaginary part."""
    with contextlib.suppress(TypeError, ValueError, OverflowError, RuntimeError):
        given = np.asarray(value.detach() if getattr(value, "requires_grad", False) else value)
        if given.dtype.kind != "c" and not (given.dtype == object and None in list(given.flat)):
            return np.array(given, np.float64, order="C")
        return None
    with contextlib.suppress(TypeError, ValueError, OverflowError, RuntimeError):
        return np.array(float(value))  # PyTorch's bfloat16, for one
    return None


class Rewards:
    """Converts the rewards of one worker's envs. All must have the shape of the first."""

    def __init__(self, env: Any, space: Any, may_differ: bool) -> None:
        """`may_differ`: whether the caller can take another shape than that of `space`."""
        shape = tuple(getattr(space, "shape", None) or ())
        self.declared: Shape = () if 0 in shape else shape
        self._shape: Shape | None = None if may_differ and self.declared else self.declared
        own = own_attribute(env, "reward_space") is not None
        self._wrapped = isinstance(env, gym.Wrapper) and not own
        self._label = "the reward"
        if space is None:
            self._label += " (a scalar unless the env has a reward_space)"

    def adapt(self, shape: Shape) -> None:
        """Adopts env 0's shape, if it differs from the declared one and either is a scalar's."""
        if shape != self.declared and not (shape and self.declared):
            self.declared, self._shape = shape, None if shape else ()

    def convert(self, value: Any) -> NDArray[np.float64]:
        array = _as_floats(value)
        expected = self.declared if self._shape is None else self._shape
        if array is None:
            return numbers_of(value, self._label, expected).astype(np.float64)  # It raises.
        if self._shape is None and array.size and (array.ndim == 0 or self._wrapped):
            expected = array.shape
        if array.shape != expected:
            if expected == () and (number := _as_one_number(value)) is not None:
                return number
            source = "its space says" if expected == self.declared else "earlier ones had"
            raise BadValue(f"{self._label} has shape {array.shape}; {source} {expected}")
        self._shape = expected
        return array


def _as_one_number(value: Any) -> NDArray[np.float64] | None:
    """As SyncVectorEnv stores a reward. That takes a tensor of one element, and under an older
    NumPy an array of one."""
    cell = np.zeros(1)
    try:
        cell[0] = value
    except (TypeError, ValueError, RuntimeError):
        return None
    return cell.reshape(())


def flag(value: Any, name: str) -> bool:
    """`bool(value)`, as in SyncVectorEnv. It refuses a container, since `[False]` is true."""
    listed = isinstance(value, list | tuple)
    shape = (len(value),) if listed else tuple(getattr(value, "shape", ()))
    if listed or any(axis != 1 for axis in shape):
        raise BadValue(f"{name} has shape {shape}; its space says ()")
    if isinstance(value, Mapping | Set):
        raise BadType(f"{name} is {reprlib.repr(value)} instead of a bool")
    return bool(value)


def reshaped(
    rows: NDArray[np.float64], given: dict[int, Any], shape: Shape, env_ids: NDArray[np.int64]
) -> NDArray[np.float64]:
    """A batch of rewards of this shape, from those `given` by value. The other rows are resets'."""
    rewards = np.zeros((len(rows), *shape))
    odd = np.asarray(rows.reshape(len(rows), rows[:1].size).any(axis=1))
    for row, reward in given.items():
        odd[row] = reward.shape != shape
        if not odd[row]:
            rewards[row] = reward
    if odd.any():
        row = int(odd.argmax())
        raise BadValue(
            f"env {env_ids[row]}: the reward has shape {given.get(row, rows[row]).shape}, and "
            f"another env's has {shape}. Wrap all envs alike."
        )
    return rewards
