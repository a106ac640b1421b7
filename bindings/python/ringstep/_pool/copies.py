"""Noticing a write to what a proxy has read, which is a copy and never reaches the env."""

import enum
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from ringstep import _pickling
from ringstep._errors import warn
from ringstep._interruptions import unless_it_fails

_IMMUTABLE = (type(None), int, float, complex, str, bytes, np.generic, enum.Enum, type)
_MOST_COPIES = 64
# The user may hold only a part of a copy, which cannot be seen. So a small one is watched anyway.
_LONGEST_UNHELD, _LARGEST_UNHELD = 1024, 16 * 2**20


def _unseeded_space(space: Any) -> bytes:
    """Sampling a space that has no generator gives it one, which is no write of the user's."""
    entropy = space._np_random and space._np_random.bit_generator.seed_seq.entropy
    return repr((space, entropy is not None and entropy < 2**64)).encode()


def _pickled(value: Any) -> bytes:
    return _pickling.Pickler(_pickling.Everything()).dumps(value)


class _Copy:
    def __init__(self, label: str, value: Any) -> None:
        self.label, self.value = label, value
        self.age = 0  # in calls of check()
        unseeded = isinstance(value, gym.Space) and getattr(value, "_np_random", 0) is None
        self._describe = _unseeded_space if unseeded else _pickled
        self.size, self._digest = self._read()

    def _read(self) -> tuple[int, int]:
        data = unless_it_fails(lambda: self._describe(self.value), b"")
        return len(data), zlib.crc32(data)

    def references(self) -> int:
        return sys.getrefcount(self.value)

    def warn_if_changed(self) -> bool:
        self.size, digest = self._read()
        if digest != self._digest:
            warn(
                f"{self.label} was changed, but a proxy reads a copy, so the env has not seen "
                "that. Assign the value back, or make the change in the worker with apply()."
            )
        return digest != self._digest


_UNHELD = _Copy("", object()).references()


def _parts(value: Any, depth: int = 3) -> Iterator[Any]:
    yield value
    if depth and type(value) in (tuple, list, dict) and len(value) <= _MOST_COPIES:
        for item in value.values() if type(value) is dict else value:
            yield from _parts(item, depth - 1)


class Copies(list[_Copy]):
    """A list, so that a step pays only for testing that it is empty."""

    def add(self, label: str, value: Any) -> None:
        if isinstance(value, _IMMUTABLE):
            return
        for copy in list(self):
            if len(self) >= _MOST_COPIES or (copy.label == label and copy.references() <= _UNHELD):
                self._look_at(copy, last=True)
        self.append(_Copy(label, value))

    def forget(self, sent: Any) -> None:
        """Forgets the copies that are in `sent`, or are it: those go back to an env."""
        ids = set(map(id, _parts(sent)))
        self[:] = [copy for copy in self if id(copy.value) not in ids]

    def check(self, last: bool = False) -> None:
        """Warns of each that has changed, and keeps those that may change yet."""
        for copy in list(self):
            copy.age += 1
            # A look pickles the value, so only the 1st, 2nd, 4th... call takes one.
            if not last and copy.age.bit_count() != 1:
                continue
            worth_keeping = copy.age < _LONGEST_UNHELD and copy.size < _LARGEST_UNHELD
            done = last or not (worth_keeping or copy.references() > _UNHELD)
            self._look_at(copy, done)

    def _look_at(self, copy: _Copy, last: bool) -> None:
        try:
            last = copy.warn_if_changed() or last
        except Warning:  # The user has made it an error, which must not come at every call.
            self.remove(copy)
            raise
        if last:
            self.remove(copy)
