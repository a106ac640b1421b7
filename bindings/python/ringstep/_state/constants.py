"""Objects that an env's code can name, and so may compare with `is`. They keep their identity."""

import contextlib
import enum
import functools
import importlib
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ringstep._checks.user_code import is_users
from ringstep._codec import digests, module_paths, objects
from ringstep._errors import BadValue
from ringstep._state import paths
from ringstep._state.registry import module_name

_MOST_ITEMS = 1000  # A longer global list is taken for data, and not searched for constants.


def _methods(cls: type) -> Iterator[tuple[str, types.FunctionType]]:
    for base in cls.__mro__:
        if not objects.is_of_library(base):
            for name, each in vars(base).items():
                if type(each) in (staticmethod, classmethod, property):
                    each = each.fget if type(each) is property else each.__func__
                if type(each) is types.FunctionType:
                    yield f"{base.__name__}.{name}", each


def class_cells(cls: type) -> dict[str, types.CellType]:
    """The variables of the function that defined the class, which its methods use."""
    return {
        f"{method}.{name}": cell
        for method, function in _methods(cls)
        if f"<locals>.{method}" in function.__code__.co_qualname
        for name, cell in objects.cells_of(function).items()
        if name != "__class__"
    }


def _constants(cls: type) -> dict[tuple[Any, ...], Any]:
    """What the methods of a class can name: its attributes, their globals and their defaults."""
    found: dict[tuple[Any, ...], Any] = {}
    for base in reversed(cls.__mro__[:-1]):
        found |= {("class", name): each for name, each in vars(base).items()}
    found |= {("cell", name): objects.contents_of(cell) for name, cell in class_cells(cls).items()}
    methods = dict(_methods(cls))
    namespaces = [each.__globals__ for each in methods.values()]
    if is_users(cls):
        namespaces.insert(0, objects.dict_of(sys.modules.get(cls.__module__)))
    for namespace in {id(each): each for each in namespaces}.values():
        module = module_name(namespace.get("__name__"))
        found |= {("global", module, name): each for name, each in namespace.items()}
    found |= {("defaults", name): each.__defaults__ for name, each in methods.items()}
    for key, value in list(found.items()):
        if issubclass(type(value), type) and is_users(value):  # as in `Tiles.WALL`
            found |= {(*key, name): each for name, each in vars(value).items()}
    for key, value in list(found.items()):
        if type(value) in (tuple, list, dict) and len(value) <= _MOST_ITEMS:
            items = value.items() if type(value) is dict else enumerate(value)
            found |= {(*key, at): each for at, each in items if type(at) in objects.ATOMS}
    return {key: each for key, each in found.items() if objects.is_plain(type(each))}


def is_immutable(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(is_immutable, value))
    return type(value) in objects.ATOMS or isinstance(value, enum.Enum | np.number)


def has_immutable_defaults(function: types.FunctionType) -> bool:
    return is_immutable((function.__defaults__, *(function.__kwdefaults__ or {}).values()))


def has_own_globals(function: types.FunctionType, layers: Sequence[type]) -> bool:
    """Whether its globals are one env's own.

    A factory's functions reach a worker with a copy of their globals for each env, so these are
    state, as a closure is. Those of a class's methods are the same for all its envs.
    """
    if module_paths.is_of_module(function.__globals__):
        return False
    classes = {base.__name__ for each in layers for base in each.__mro__}
    *enclosing, _ = function.__code__.co_qualname.split(".")
    is_method = bool(enclosing) and enclosing[-1] != "<locals>"
    return classes.isdisjoint(enclosing) and not is_method


def globals_of(function: types.FunctionType) -> dict[str, Any]:
    """The global variables that the function's code names."""
    namespace = function.__globals__
    used = (name for each in paths.codes_in(function.__code__) for name in each.co_names)
    return {name: namespace[name] for name in used if name in namespace and name != "__name__"}


def _as_data(value: Any, seen: dict[int, int] | None) -> Any:
    """The value as nested lists. With `seen`, an object that comes again is only a number."""
    cls = type(value)
    if cls in objects.ATOMS:
        return value
    if issubclass(cls, enum.Enum):
        return value.name
    if issubclass(cls, type | types.FunctionType):
        return value.__qualname__
    if issubclass(cls, np.ndarray | np.generic) and value.size <= _MOST_ITEMS:
        return _as_data(value.tolist(), seen)
    if issubclass(cls, tuple | list | dict | set | frozenset) and len(value) <= _MOST_ITEMS:
        parts = value.items() if isinstance(value, dict) else value
        items = [_as_data(each, seen) for each in parts]
        return sorted(items, key=repr) if isinstance(value, set | frozenset) else items
    if seen is not None and id(value) in seen:
        return "...", seen[id(value)]
    if objects.is_plain(cls):
        if seen is not None:
            seen[id(value)] = len(seen)
        return cls.__name__, _as_data(objects.attributes(value), seen)
    raise TypeError(cls)


def digest_of(obj: Any) -> bytes | None:
    """A digest of the value of a small, plain object. A constant's is the same everywhere."""
    with contextlib.suppress(TypeError, RecursionError):
        try:
            return digests.of_repr(_as_data(obj, None))  # Files of version 1 hold these.
        except RecursionError:
            return digests.of_repr(_as_data(obj, {}))
    return None


def _variable_holding(sentinel: object) -> tuple[str, str] | None:
    """The module and the variable that hold a bare object(), if any do."""
    for module, each in list(sys.modules.items()):
        for name, value in objects.dict_of(each).items():
            if value is sentinel:
                return module_name(module), name
    return None


class Constants:
    """The slow searches of this module, cached for one env. A later env may see other values."""

    def __init__(self) -> None:
        self.cells: Callable[[type], dict[str, types.CellType]] = functools.cache(class_cells)
        self.by_key = by_key = functools.cache(_constants)
        self.keys_by_id = functools.cache(
            lambda cls: {id(each): key for key, each in reversed(by_key(cls).items())}
        )
        self.variable_holding = functools.cache(_variable_holding)


def find_sentinel(module: str, name: str) -> Any:
    if (
        found := getattr(importlib.import_module(module), name, objects.MISSING)
    ) is objects.MISSING:
        raise BadValue(f"the saved env holds {module}.{name}, which this process lacks")
    return found
