"""Finding the functions behind a class's members, and telling the user's from a library's."""

import contextlib
import functools
import importlib.util
import sys
import types
from collections.abc import Iterator
from typing import Any

from ringstep._checks import user_code
from ringstep._checks.code_uses import Root, uses_in
from ringstep._codec.introspection import dict_of


def functions_in(member: Any) -> Iterator[types.FunctionType]:
    """The functions behind a function, a method or a property, with those that decorators wrap."""
    cls = type(member)
    if member is None:
        return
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


def is_users(definition: Any) -> bool:
    """Whether a class or a function is the user's. One pickled by value may lack its module."""
    name = getattr(definition, "__module__", None)
    return isinstance(name, str) and (name not in sys.modules or user_code.is_own_module(name))


def module_named(function: types.FunctionType, name: str) -> str:
    """The full name of what the function imports."""
    with contextlib.suppress(ImportError):
        return importlib.util.resolve_name(name, function.__globals__.get("__package__"))
    return name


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
