"""Refusing a write to what a proxy has read, which is a copy and never reaches the env."""

import enum
import functools
import sys
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from ringstep._codec import digests, pickling
from ringstep._codec.objects import own_attribute
from ringstep._errors import BadState
from ringstep._system.interruptions import unless_it_fails

_IMMUTABLE = (type(None), int, float, complex, str, bytes, np.generic, enum.Enum, type)
_MOST_COPIES = 64
# The user may hold only a part of a copy, which cannot be seen. So a small one is watched anyway.
_LONGEST_UNHELD, _LARGEST_UNHELD = 1024, 16 * 2**20
_pickler = functools.partial(pickling.Pickler, pickling.AllClasses())


def _unseeded_space(space: Any) -> str:
    """Sampling a space that has no generator gives it one, which is no write of the user's."""
    entropy = space._np_random and space._np_random.bit_generator.seed_seq.entropy
    return repr((space, entropy is not None and entropy < 2**64))


class _Copy:
    def __init__(self, label: str, value: Any) -> None:
        self.label, self.value = label, value
        self.age = 0  # in calls of check()
        self.is_overtaken = False  # whether the envs have been used since the last look
        unseeded = isinstance(value, gym.Space) and getattr(value, "_np_random", 0) is None
        self._describe = _unseeded_space if unseeded else lambda value: value
        self.size, self._digest = self._read()

    def _read(self) -> digests.Checksum:
        return unless_it_fails(
            lambda: digests.of_value(self._describe(self.value), _pickler)[0], (0, 0)
        )

    def references(self) -> int:
        return sys.getrefcount(self.value)

    def has_changed(self) -> bool:
        self.size, digest = self._read()
        self.is_overtaken = False
        return digest != self._digest


_UNHELD = _Copy("", object()).references()


def _parts(value: Any, depth: int = 3) -> Iterator[Any]:
    """It, and what it holds or is a view of, as far as those can be written to."""
    if isinstance(value, _IMMUTABLE):
        return
    if not isinstance(value, tuple):
        yield value
    inner: Any = own_attribute(value, "__dict__", {}).values()
    if isinstance(value, np.ndarray):
        inner = [value.base]
    elif isinstance(value, tuple | list | dict):
        inner = value.values() if isinstance(value, dict) else value
    if depth and len(inner) <= _MOST_COPIES:
        for item in inner:
            yield from _parts(item, depth - 1)


class Copies(list[_Copy]):
    """A list, so that a step pays only for testing that it is empty."""

    def add(self, label: str, value: Any) -> None:
        if isinstance(value, _IMMUTABLE):
            return
        done = [each for each in self if each.label == label and each.references() <= _UNHELD]
        self._look_at(done or self[: len(self) >= _MOST_COPIES], keep=False)
        self.append(_Copy(label, value))

    def forget(self, sent: Any) -> None:
        """For a call. Forgets the copies of which a part is in `sent`: that goes back to an env."""
        if not self:
            return
        ids = set(map(id, _parts(sent, 4)))
        self[:] = [copy for copy in self if ids.isdisjoint(map(id, _parts(copy.value)))]
        for copy in self:
            copy.is_overtaken = True

    def forget_attribute(self, env: int, name: str) -> None:
        """It is about to be assigned, perhaps with a value that was made from its copy."""
        start, end = f"envs[{env}].", f".{name}"
        self[:] = [c for c in self if not (c.label.startswith(start) and c.label.endswith(end))]

    def check(self, last: bool = False) -> None:
        """Before the envs are used: raises if a copy has changed. `last`: they have been closed."""
        if last:  # A change that no step or call has followed has made nothing wrong.
            self[:] = [copy for copy in self if copy.is_overtaken]
            return self._look_at(list(self), keep=False)
        for copy in self:
            copy.age += 1
            copy.is_overtaken = True
        # A look pickles the value, so only the 1st, 2nd, 4th... call takes one.
        return self._look_at([copy for copy in self if copy.age.bit_count() == 1], keep=True)

    def _look_at(self, copies: list[_Copy], keep: bool) -> None:
        """Each change raises once. `keep`: whether to go on watching those that may change yet."""
        changed = []
        for copy in copies:
            if has_changed := copy.has_changed():
                changed.append(copy.label)
            is_cheap = copy.age < _LONGEST_UNHELD and copy.size < _LARGEST_UNHELD
            if has_changed or not (keep and (is_cheap or copy.references() > _UNHELD)):
                self.remove(copy)
        if changed:
            others = f" (and {len(changed) - 1} more)" * (len(changed) > 1)
            raise BadState(
                f"{changed[0]}{others} was changed, but a proxy reads a copy, so the env has not "
                "seen that. Assign the value back, or make the change in the worker with apply(). "
                "If it was not meant for the env, change a copy.deepcopy of the value."
            )
