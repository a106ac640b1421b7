"""The interface between snapshots and the file for one package."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ringstep._codec import objects
from ringstep._state import libraries

Reducer = Callable[[Any, Any], Any]
"""`reduce(writer, obj)` returns `make, (tag, ...)`, or `filled((tag, ...), tag, ...)` if the object
must exist before its contents do: see frozen.py. It raises BadType, with a reason, to refuse."""


class Library(NamedTuple):
    """How to save and load the objects of one package. Tags are stored, and must be unique."""

    # Asked once for each class. It gives None for those that are not this package's business.
    reducer_for: Callable[[type], Reducer | None]
    # By tag: `make(reader, ...)` returns the object.
    makers: Mapping[str, Any] = {}
    # By tag: `fill(reader, obj, ...)` gives the object its contents. If it is an object that the
    # env has already, change nothing here, and use `reader.load_later`.
    fillers: Mapping[str, Any] = {}


def for_subclasses(package: str, name: str, reduce: Reducer) -> Callable[[type], Reducer | None]:
    """The `reducer_for` of a package that has one such class."""
    return lambda cls: reduce if (package, name) in objects.lineage(cls) else None


def all_libraries() -> list[Library]:
    names = (each.name for each in pkgutil.iter_modules(libraries.__path__, f"{__package__}."))
    return [importlib.import_module(each).LIBRARY for each in names if each.endswith("_state")]
