"""Reads and writes an object's attributes without running its code."""

import functools
import struct
import sys
import types
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ringstep._codec.introspection import dict_of as dict_of

_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9  # bits of __flags__
_WORD = struct.calcsize("P")
# No env's code lies in these, so a search for it need not enter their classes.
_LIBRARIES = sys.stdlib_module_names | {
    *("numpy", "pandas", "scipy", "torch", "PIL", "shapely"),
    *("pyarrow", "polars", "jax", "jaxlib", "dateutil", "pytz"),
}

T = TypeVar("T")
ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})


def per_class(function: Callable[[type], T]) -> Callable[[type], T]:
    return functools.lru_cache(1024)(function)


def package_of(cls: type) -> str:
    package = str(getattr(cls, "__module__", "")).partition(".")[0]
    # A class that an extension makes without naming a module says that it is a builtin.
    return "" if package == "builtins" and cls.__flags__ & _HEAP_TYPE else package


def is_of_library(cls: type) -> bool:
    return package_of(cls) in _LIBRARIES


@per_class
def lineage(cls: type) -> tuple[tuple[str, str], ...]:
    """The package and the name of the class and of each base. Packages move their classes about."""
    return tuple((package_of(base), base.__name__) for base in cls.__mro__)


@per_class
def _slots(cls: type) -> tuple[tuple[str, Any], ...]:
    """The name and the descriptor of each."""
    return tuple(
        (name, each)
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, each in vars(base).items()
        if type(each) is types.MemberDescriptorType
    )


def attributes(obj: object) -> dict[str, Any]:
    found = dict(dict_of(obj))
    for name, descriptor in _slots(type(obj)):
        try:  # noqa: SIM105
            found[name] = descriptor.__get__(obj)
        except AttributeError:
            pass
    return found


def set_attributes(obj: object, values: dict[str, Any]) -> None:
    """Afterwards it has these attributes and no others."""
    if slots := _slots(type(obj)):
        had, values = attributes(obj), dict(values)
        for name, descriptor in slots:
            if name in values:
                descriptor.__set__(obj, values.pop(name))
            elif name in had:
                descriptor.__delete__(obj)
    own = dict_of(obj)
    own.clear()
    own.update(values)


def is_compiled(cls: type) -> bool:
    """Whether this very class adds data that Python cannot see."""
    if cls is Generic:
        return False
    if cls.__flags__ & _IMMUTABLE_TYPE or not cls.__flags__ & _HEAP_TYPE:
        return True
    if type(vars(cls).get("__new__")) is types.BuiltinFunctionType:
        return True
    words = 2 + sum(type(each) is types.MemberDescriptorType for each in vars(cls).values())
    return cls.__basicsize__ > (cls.__base__ or object).__basicsize__ + words * _WORD


@per_class
def is_plain(cls: type) -> bool:
    return not any(map(is_compiled, cls.__mro__[:-1]))
