"""The user's own modules, classes and functions, as opposed to installed ones."""

import functools
import importlib.metadata
import importlib.util
import os
import site
import sys
import types
from collections.abc import Iterator
from typing import Any

from ringstep._checks.code_uses import Root, uses_in
from ringstep._codec import module_paths
from ringstep._codec.objects import dict_of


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


def is_users(definition: Any) -> bool:
    """Whether a class or a function is the user's. One pickled by value may lack its module."""
    name = getattr(definition, "__module__", None)
    return isinstance(name, str) and (name not in sys.modules or is_own_module(name))


def own_modules() -> list[str]:
    """The script is listed once, as __main__."""
    return [name for name in list(sys.modules) if name != "__mp_main__" and is_own_module(name)]


def functions_in(member: Any) -> Iterator[types.FunctionType]:
    """The functions behind a function, a method or a property, with those that decorators wrap."""
    cls = type(member)
    if cls is types.FunctionType and member.__code__.co_name == "__annotate__":
        return  # From Python 3.14 on, a class with annotations has one. It names all members.
    if issubclass(cls, property):
        inner = [member.fget, member.fset]
    elif issubclass(cls, functools.partial | functools.cached_property | functools.partialmethod):
        inner = [member.func]
    elif issubclass(cls, staticmethod | classmethod | types.MethodType):
        inner = [member.__func__]
    elif callable(member) and not issubclass(cls, type):
        inner = [dict_of(member).get("__wrapped__")]
    else:
        return
    if cls is types.FunctionType:
        yield member
    for each in inner:
        yield from functions_in(each)


@functools.lru_cache(1024)
def assigned_by(cls: type) -> frozenset[str]:
    """The attributes that the methods of this class, not of its bases, assign on `self`."""
    codes = [each.__code__ for member in vars(cls).values() for each in functions_in(member)]
    return frozenset(
        path.steps[0]
        for code in codes
        for path in uses_in(code).writes
        if path.root is Root.VARIABLE and len(path.steps) == 1 and path.name in code.co_varnames[:1]
    )
