"""Digests, for telling whether two values are equal without holding both.

`of_value` is a quick checksum of any value that can be pickled. The others are SHA-256, for what
snapshots store and for keys that must not collide. Stored snapshots fix their results for good.
"""

import hashlib
import io
import math
import pickle
import zlib
from collections.abc import Callable
from typing import Any

Checksum = tuple[int, int]  # of a pickle: its length and its CRC-32

_ARRAYS_SPEED = 32  # An array's bytes cost so much less effort, since pickle does not copy them.


def of_bytes(*parts: Any) -> bytes:
    """Of the parts one after another. Each is an object with the buffer protocol."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()


def of_repr(value: Any, size: int = 8) -> bytes:
    """Of plain data, whose repr is the same in every process. `size` is in bytes."""
    return of_bytes(repr(value).encode())[:size]


class TooLarge(BaseException):
    """Not an Exception, which an object's own pickling code might catch."""


class _Sink(io.BytesIO):
    """A file that keeps only the checksum of what is written to it."""

    def __init__(self, most_effort: float) -> None:
        self._most_effort = most_effort
        self.size = self.crc = self.effort = 0

    def write(self, data: Any) -> int:
        view = data.raw() if hasattr(data, "raw") else data
        self.size += len(view)
        self.effort += len(view) // (1 if view is data else _ARRAYS_SPEED)
        if self.effort > self._most_effort:
            raise TooLarge
        self.crc = zlib.crc32(view, self.crc)
        return len(view)


def of_value(
    value: object, pickler: Callable[..., pickle.Pickler], most_effort: float = math.inf
) -> tuple[Checksum, int]:
    """The checksum of the value's pickle, and the effort that it took, in bytes.

    `pickler(file=...)` makes the pickler, and so decides what counts as the same value. This
    raises what that raises, or TooLarge beyond `most_effort`.
    """
    sink = _Sink(most_effort)
    pickler(file=sink).dump(value)
    return (sink.size, sink.crc), sink.effort
