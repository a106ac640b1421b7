"""The user's own modules, as opposed to installed ones."""

import functools
import importlib.metadata
import importlib.util
import os
import site
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from ringstep._codec import module_paths


@functools.cache
def _installed_places() -> tuple[str, ...]:
    places = [os.path.dirname(os.__file__), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.join(place, "") for place in places)


@functools.cache
def _installed_in(folder: str) -> set[str]:
    """The packages that `pip install --target` has put there."""
    found = importlib.metadata.distributions(path=[folder])
    records = (each.read_text("RECORD") or "" for each in found)
    return {line.partition("/")[0] for each in records for line in each.splitlines()}


@functools.cache
def is_own_file(path: str, package: str) -> bool:
    if path.startswith(_installed_places()) or "-packages" + os.sep in path:
        return False
    folder, in_package, _ = path.rpartition(os.sep + package + os.sep)
    return path.endswith(".py") and not (in_package and package in _installed_in(folder))


def is_own_module(name: str) -> bool:
    module = sys.modules.get(name)
    package = name.partition(".")[0]
    if type(module) is not types.ModuleType or package == "ringstep":
        return False
    path = vars(module).get("__file__")
    return name in module_paths.SCRIPT or (isinstance(path, str) and is_own_file(path, package))


def is_yet_to_import(module: str) -> bool:
    """Whether it is one of the user's, whose code cannot be read since it has not been loaded."""
    package = module.partition(".")[0]
    if module in sys.modules or not package:
        return False
    if package in sys.modules:
        return is_own_module(package)
    spec = importlib.util.find_spec(package)
    return bool(spec and spec.origin and is_own_file(spec.origin, package))


def is_own_class(cls: type) -> bool:
    name = vars(cls).get("__module__")
    return isinstance(name, str) and is_own_module(name)


def own_modules() -> list[str]:
    """The script is listed once, as __main__."""
    return [name for name in list(sys.modules) if name != "__mp_main__" and is_own_module(name)]


def namespaces_of(name: str) -> Iterator[Mapping[str, Any]]:
    """A module's globals, and the attributes of each class that it defines."""
    yield (module := vars(sys.modules[name]))
    for value in list(module.values()):
        if issubclass(type(value), type) and vars(value).get("__module__") == name:
            yield vars(value)
