"""Short summaries of values, to tell whether one has changed."""

import enum
import itertools
import pathlib
import pickle
import random
import zlib
from collections import deque
from typing import Any

import numpy as np

from ringstep._checks.user_code import is_users
from ringstep._codec.objects import attributes, is_atom

_MOST_ITEMS, _MOST_DEPTH, _MOST_ELEMENTS = 32, 3, 4096
_MOST_BYTES = 256 * 1024


class Fingerprints:
    """For comparing within one process: an object that cannot be read is known by its id."""

    def of(self, value: Any, depth: int = 0) -> Any:
        try:
            return self._of(value, depth)
        except Exception:  # A check must not fail an env, however odd its objects are.
            return "unreadable"

    def _of(self, value: Any, depth: int) -> Any:
        cls = type(value)
        if cls in (str, bytes) and len(value) > 200:
            return len(value), zlib.crc32(ascii(value[:_MOST_ELEMENTS]).encode())
        if is_atom(value):
            return hex(value) if cls is int else repr(value)
        if issubclass(cls, np.generic | pathlib.PurePath):
            return repr(value)
        if issubclass(cls, enum.Enum):
            return value._name_
        if issubclass(cls, np.ndarray):
            return _of_array(np.asarray(value))
        if depth < _MOST_DEPTH and (parts := self._of_parts(value, depth + 1)) is not None:
            return parts
        return self._of_identity(value)

    def _of_identity(self, value: Any) -> Any:
        return id(value), _state(value)

    def _of_parts(self, value: Any, depth: int) -> Any:
        cls = type(value)
        limit = _MOST_ITEMS * 8 if depth == 1 else _MOST_ITEMS // depth
        if issubclass(cls, dict):
            items = list(itertools.islice(dict.items(value), limit))
            return {repr(self.of(key, depth)): self.of(item, depth) for key, item in items}
        if cls in (list, tuple, deque):
            ends = [*itertools.islice(value, limit), *itertools.islice(reversed(value), 1)]
            return len(value), [self.of(item, depth) for item in ends]
        if cls in (set, frozenset):  # Their order differs between processes.
            small = list(value) if len(value) <= limit else []
            return len(value), sorted(repr(self.of(item, depth)) for item in small)
        if issubclass(cls, type):
            return None
        if cls.__name__ in ("SimpleNamespace", "Namespace") or is_users(cls):
            return {"": self._of_identity(value), **self._of_parts(attributes(value), depth)}
        return None


fingerprint_of = Fingerprints().of


def _of_array(array: Any) -> Any:
    if array.dtype.hasobject:
        return array.shape
    sample = (
        array if array.nbytes <= _MOST_BYTES else array.flat[:: array.size // _MOST_ELEMENTS + 1]
    )
    return array.shape, array.dtype.str, zlib.crc32(sample.tobytes())


def _state(value: Any) -> Any:
    """Of the objects whose whole purpose is to change with each use."""
    cls = type(value)
    if cls in (np.random.Generator, np.random.RandomState, random.Random):
        return zlib.crc32(pickle.dumps(value))
    return repr(value) if cls is itertools.count else None


def has_changed(old: Any, new: Any) -> bool:
    """A dict that has only gained keys has not: that is how a cache grows."""
    if type(old) is dict and type(new) is dict:
        return any(key not in new or has_changed(old[key], new[key]) for key in old)
    return bool(old != new)
