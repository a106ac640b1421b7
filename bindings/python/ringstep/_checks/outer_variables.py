"""Variables that lie outside an env, and the objects that paths in its code refer to."""

import ast
import collections
import itertools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ringstep._checks.code_uses import COPY, ITEM, ITEM_AT_TUPLE, SLICE
from ringstep._checks.user_code import is_users
from ringstep._codec.objects import MISSING, cells_of, contents_of, is_atom

CONTAINERS = (dict, list, tuple, set, collections.deque)
_MOST_ITEMS = 256


class Variable(NamedTuple):
    """A global, an attribute of a class or a function, a cell, or a default argument."""

    label: str
    owner: Any  # a dict, a cell, or what has the attribute
    name: str

    @classmethod
    def for_object(cls, label: str, obj: Any) -> "Variable":
        """Stands for the object itself, wherever that is kept."""
        return cls(label, {"": obj}, "")

    @classmethod
    def of_cell(cls, function: types.FunctionType, name: str) -> "Variable":
        cell = cells_of(function)[name]
        return cls(f"the variable {name} of {function.__code__.co_qualname}", cell, name)

    @classmethod
    def of_attribute(cls, owner: Any, name: str) -> "Variable":
        """`owner`: a module, a class or a function."""
        if type(owner) is types.ModuleType:
            return cls(f"{owner.__name__}.{name}", vars(owner), name)
        return cls(f"{owner.__qualname__}.{name}", owner, name)

    @classmethod
    def of_cache(cls, function: types.FunctionType, cached: Any) -> "Variable":
        return cls.for_object(f"the cache of {function.__qualname__}", cached)

    def get(self, default: Any) -> Any:
        if type(self.owner) is types.CellType:
            return contents_of(self.owner, default)
        namespace = self.owner if isinstance(self.owner, dict) else vars(self.owner)
        return namespace.get(self.name, default)

    @property
    def is_cache(self) -> bool:
        return not self.name and hasattr(type(self.value), "cache_clear")

    @property
    def value(self) -> Any:
        return self.get(None)


class Write(NamedTuple):
    variable: Variable
    rebinds: bool = False  # or else it changes the variable's value in place
    only_fills: bool = False  # It only replaces None, or adds a key that is missing.


class Target(NamedTuple):
    """What a path refers to."""

    value: Any  # None or MISSING if it is unknown
    variable: Variable | None = None  # the outer variable that the value is, or is a part of
    is_instance: bool = False  # `value` is a class, and stands for one of its instances

    def item(self, step: str) -> "Target":
        value = self.value
        if type(value) is np.ndarray and step != COPY:
            is_row = step != ITEM_AT_TUPLE and value.ndim > 1 and len(value) > 0
            return self if step == SLICE else self._replace(value=value[0] if is_row else None)
        if step in (SLICE, COPY):
            return Target(value if isinstance(value, CONTAINERS) else MISSING)
        if isinstance(value, CONTAINERS) and not self.is_instance:
            return self._replace(value=_item_at(value, step))
        # A library's table, such as a DataFrame, gives a copy.
        return Target(None, self.variable if value is None or is_users(type(value)) else None)


def items_of(container: Any) -> Iterator[Any]:
    """The first ones, if it is large."""
    items = container.values() if isinstance(container, dict) else container
    return itertools.islice(items, _MOST_ITEMS)


def _item_at(container: Any, step: str) -> Any:
    """Where the key is unknown, an item that can change stands for all."""
    if isinstance(container, collections.defaultdict) and not container:
        makes = container.default_factory
        return makes() if makes in (list, dict, set, collections.deque) else None
    if step not in (ITEM, ITEM_AT_TUPLE):
        key = ast.literal_eval(step[1:-1])
        if isinstance(container, dict) and dict.__contains__(container, key):
            return dict.__getitem__(container, key)
        if type(container) in (list, tuple) and type(key) is int and 0 <= key < len(container):
            return container[key]
    return next((each for each in items_of(container) if not is_atom(each)), None)
