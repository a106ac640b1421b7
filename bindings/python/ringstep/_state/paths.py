"""Where an object lies in an env, so that its counterpart can be found in another.

A path is a layer's index and then steps: an attribute's name, or a key or index in a 1-tuple.
"""

import collections
import functools
import gc
import itertools
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ringstep._codec.objects import (
    ATOMS,
    MISSING,
    attributes,
    cells_of,
    contents_of,
    dict_of,
    is_of_library,
)

Path = tuple[Any, ...]


def _children(obj: Any) -> dict[Any, Any]:
    cls = type(obj)
    if issubclass(cls, type | types.ModuleType):
        return {}
    found: dict[Any, Any] = attributes(obj)
    if issubclass(cls, dict):
        for at, (key, each) in enumerate(dict.items(obj)):
            found[(key,) if type(key) in ATOMS else (at, "value")] = each
            found[at, "key"] = key
    elif issubclass(cls, list | tuple | collections.deque | set | frozenset):
        found |= {(at,): each for at, each in enumerate(obj)}
    elif cls is types.FunctionType:
        found |= {name: contents_of(cell) for name, cell in cells_of(obj).items()}
        found |= {"__defaults__": obj.__defaults__, "__kwdefaults__": obj.__kwdefaults__}
    elif cls in (types.MethodType, types.BuiltinMethodType):
        found |= {"__self__": obj.__self__, "__func__": getattr(obj, "__func__", None)}
    elif cls is functools.partial:
        found |= {"func": obj.func, "args": obj.args, "keywords": obj.keywords}
    return found


def walk(
    starts: Iterable[tuple[Path, Any]], skip: Iterable[Any] = ()
) -> Iterator[tuple[Path, Any]]:
    """Each object that the starts hold, once, with its path. The nearest come first."""
    waiting = collections.deque(starts)
    seen = {id(each): each for each in (*skip, *(obj for _, obj in waiting))}
    yield from list(waiting)
    while waiting:
        path, obj = waiting.popleft()
        for step, child in _children(obj).items():
            if type(child) not in ATOMS and id(child) not in seen:
                seen[id(child)] = child
                waiting.append(found := ((*path, step), child))
                yield found


class Locator:
    """Finds the objects of one env by their paths, and the reverse. The env must not change."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self._layers = layers
        self._walk = walk(((at,), each) for at, each in enumerate(layers))
        self._listed: dict[int, tuple[Any, dict[Any, Any]]] = {}  # by id: an object, its children
        self._walked: dict[int, tuple[Path, Any]] = {}  # by id
        self._instances: dict[Any, list[Any]] = {}

    def path_of(self, obj: Any) -> Path | None:
        """The walk through the env goes only as far as it has to, and only once."""
        while id(obj) not in self._walked:
            if (found := next(self._walk, None)) is None:
                return None
            self._walked[id(found[1])] = found
        return self._walked[id(obj)][0]

    def instances(self, is_wanted: Callable[[type], object]) -> list[Any]:
        """The env's objects of such classes."""
        if is_wanted not in self._instances:
            self._walked |= {id(found[1]): found for found in self._walk}
            everything = (each for _, each in self._walked.values())
            self._instances[is_wanted] = [each for each in everything if is_wanted(type(each))]
        return self._instances[is_wanted]

    def follow(self, path: Path) -> Any:
        """MISSING if this env has nothing there."""
        obj = self._layers[path[0]]
        for step in path[1:]:
            if step in (own := dict_of(obj)):
                obj = own[step]
                continue
            if id(obj) not in self._listed:
                self._listed[id(obj)] = obj, _children(obj)
            if (obj := self._listed[id(obj)][1].get(step, MISSING)) is MISSING:
                break
        return obj

    def describe(self, path: Path) -> str:
        steps = (f".{step}" if isinstance(step, str) else f"[{step[0]!r}]" for step in path[1:])
        return type(self._layers[path[0]]).__name__ + "".join(steps)


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for each in code.co_consts:
        if type(each) is types.CodeType:
            yield from codes_in(each)


def _referents(obj: Any) -> Iterable[Any]:
    cls = type(obj)
    if issubclass(cls, types.ModuleType):
        return ()
    if issubclass(cls, type):
        return () if is_of_library(obj) else (*vars(obj).values(), *obj.__bases__)
    if cls is types.FunctionType:
        names = (name for code in codes_in(obj.__code__) for name in code.co_names)
        return *_children(obj).values(), *map(obj.__globals__.get, names)
    if cls is dict:  # The collector leaves out the keys or not, by their types.
        return itertools.chain.from_iterable(obj.items())
    if issubclass(cls, (itertools.zip_longest, itertools.product)):
        # Their private tuples may have null pointers, and going through one would crash.
        return [
            item
            for part in gc.get_referents(obj)
            for item in (gc.get_referents(part) if type(part) is tuple else [part])
        ]
    return obj if cls in (list, tuple) else gc.get_referents(obj)


def reachable(
    starts: Iterable[Any],
    enters: Callable[[Any], bool] = lambda _: True,
    most_items: int | None = None,
) -> Iterator[Any]:
    """All that the objects hold or their code names, the nearest first. Modules end the search.

    `most_items`: how many of one object's parts it looks at.
    """
    waiting = collections.deque(starts)
    seen = {id(each): each for each in waiting}
    while waiting:
        yield (obj := waiting.popleft())
        for child in itertools.islice(_referents(obj), most_items) if enters(obj) else ():
            if type(child) not in ATOMS and id(child) not in seen:
                seen[id(child)] = child
                waiting.append(child)
