"""Large data that an env has from its factory, its module or its class, and may share with others.

A snapshot stores it once, as an attachment. A restore uses the env's own if that is equal, so that
it stays shared.
"""

import collections
import itertools
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from ringstep._checks.user_code import is_users
from ringstep._codec import objects
from ringstep._state import buffers, paths, resources
from ringstep._state.external_state import ExternalState
from ringstep._state.initial_env import InitialEnv

T = TypeVar("T")
Key = tuple[str, int, int]  # where it was found, its size, and how many there were alike before it

_LARGE_BYTES, _MANY_OBJECTS = 16 * 1024, 1024
_MOST_SEARCHED = 20_000
_CONTAINERS = (list, tuple, dict, set, frozenset)


class Attachments:
    """The large data of one state, which a snapshot stores once however many states have it.

    Without `separate`, the data goes into the state itself.
    """

    def __init__(self, cache: dict[Any, Any] | None = None, separate: bool = False) -> None:
        self.by_key: dict[bytes, bytes] = {}
        self._cache = {} if cache is None else cache  # of a worker's command
        self._numbers: dict[bytes, int] | None = {} if separate else None

    def once(self, key: Any, compute: Callable[[], T]) -> T:
        """Computes a result only for the first of a worker's envs that needs it in one command."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]  # type: ignore[no-any-return]

    def add(self, key: bytes, data: bytes) -> int | bytes:
        """What stands for the data in the state. `key`: a SHA-256 that no other data has."""
        if self._numbers is None:
            return data
        self.by_key[key] = data
        return self._numbers.setdefault(key, len(self._numbers))


def _count(obj: Any, depth: int = 4) -> int:
    """About how many objects it has, judging by the first of each kind. 0 for large arrays."""
    if isinstance(obj, np.ndarray) or buffers.is_tensor(obj):
        is_small = type(obj) is np.ndarray and obj.nbytes < _LARGE_BYTES and obj.base is None
        return 1 + obj.nbytes // 16 if is_small else 0
    if type(obj) in (str, bytes):
        return 1 + len(obj) // 16
    if type(obj) not in _CONTAINERS:
        return 1 + len(objects.dict_of(obj))
    first = next(iter(obj.values() if type(obj) is dict else obj), None)
    return len(obj) * _count(first, depth - 1) if obj and depth else 1


def _is_large_container(obj: Any) -> bool:
    if type(obj) is np.ndarray:
        return obj.dtype == object and obj.base is None and obj.size >= _MANY_OBJECTS
    return type(obj) in _CONTAINERS and len(obj) >= 32 and _count(obj) >= _MANY_OBJECTS


def _large_parts(start: Any) -> Iterator[Any]:
    """Large containers, and a Block for the memory of each large array."""

    def enters(obj: Any) -> bool:
        cls = type(obj)
        if cls is types.FunctionType:
            return is_users(obj) or "<locals>" in obj.__qualname__
        return not (
            issubclass(cls, type) or resources.is_resource_class(cls) or _is_large_container(obj)
        )

    for obj in itertools.islice(paths.reachable([start], enters), _MOST_SEARCHED):
        if _is_large_container(obj):
            yield obj
        elif type(obj) is np.ndarray and obj.dtype == object and _is_large_container(obj.base):
            yield obj.base
        elif (array := buffers.plain_array_of(obj)) is not None:
            block = buffers.block_of(array)
            if block is not None and len(block.data) >= _LARGE_BYTES:
                yield block


def _variables(initial: InitialEnv, external: ExternalState) -> Iterable[tuple[str, Any]]:
    for base in (base for cls in initial.layer_classes for base in cls.__mro__[:-1]):
        yield from vars(base).items()
        if not is_users(base) and not objects.is_of_library(base):
            yield from objects.dict_of(sys.modules.get(base.__module__)).items()
    if (scans := external.scans(initial)) is not None:
        yield from ((each.name, each.value) for each in scans.whole.variables.values())
        yield from ((each.label, each.value) for each in scans.whole.caches)


class SharedData:
    """What one env may share. A key finds the same data for an env in another process."""

    def __init__(self, initial: InitialEnv, external: ExternalState) -> None:
        self.blocks: dict[tuple[int, int], Key] = {}  # by address and size
        self.containers: dict[int, Key] = {}  # by id
        self.by_key: dict[Key, Any] = {}
        self.held: set[int] = set()  # the ids of the containers that the env has been seen to hold
        classes = tuple(initial.layer_classes)
        if classes not in external.searched:
            external.searched[classes] = [
                (name, part)
                for name, value in list(_variables(initial, external))
                if not name.startswith("__") and type(value) is not types.FunctionType
                for part in _large_parts(value)
            ]
        alike: collections.Counter[tuple[str, int]] = collections.Counter()
        of_factory = [("", part) for part in _large_parts(initial.factory)]
        for name, part in *of_factory, *external.searched[classes]:
            is_block = type(part) is buffers.Block
            keys: dict[Any, Key] = self.blocks if is_block else self.containers
            identity, size = (part.place, len(part.data)) if is_block else (id(part), -1)
            if identity not in keys:
                keys[identity] = name, size, alike[name, size]
                self.by_key[keys[identity]] = part
                alike[name, size] += 1
