"""Reads and writes an object's attributes without running its code, and judges its pickle."""

import copyreg
import enum
import functools
import struct
import sys
import types
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

_HOOKS = (
    *("__reduce_ex__", "__reduce__", "__getstate__", "__setstate__"),
    *("__getnewargs__", "__getnewargs_ex__"),
)
_OF_HANDLES = ("__del__", "thisown", "_bootstrap")  # "thisown" is SWIG's; the last, a thread's
_FUNCTIONS = ("cython_function_or_method", "fused_cython_function", "nb_func")  # saved by name
# The pickles of these packages' objects hold all that their behaviour depends on.
_TRUSTED = sys.stdlib_module_names | {
    *("numpy", "pandas", "scipy", "torch", "PIL", "shapely"),
    *("pyarrow", "polars", "jax", "jaxlib", "dateutil", "pytz"),
}
_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9  # bits of __flags__
_WORD = struct.calcsize("P")

T = TypeVar("T")
ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})


class Way(enum.Enum):
    """How the instances of a class are saved."""

    PICKLE = enum.auto()  # pickle's own way is exact
    ATTRIBUTES = enum.auto()  # the class is plain Python, and its hooks for pickle are bypassed
    BOTH = enum.auto()  # a trusted base class pickles its part, and may forget the attributes
    NONE = enum.auto()


class _Slot(NamedTuple):
    name: str
    descriptor: Any


def per_class(function: Callable[[type], T]) -> Callable[[type], T]:
    return functools.lru_cache(1024)(function)


def package_of(cls: type) -> str:
    return str(getattr(cls, "__module__", "")).partition(".")[0]


def is_trusted(cls: type) -> bool:
    # A class that an extension makes without naming a module says that it is a builtin.
    package = package_of(cls)
    return package in _TRUSTED and not (package == "builtins" and cls.__flags__ & _HEAP_TYPE)


@per_class
def _slots(cls: type) -> tuple[_Slot, ...]:
    return tuple(
        _Slot(name, each)
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, each in vars(base).items()
        if type(each) is types.MemberDescriptorType
    )


def dict_of(obj: object) -> dict[str, Any]:
    try:
        found = object.__getattribute__(obj, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return found if issubclass(type(found), dict) else {}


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


def _is_compiled(cls: type) -> bool:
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
    return not any(map(_is_compiled, cls.__mro__[:-1]))


@per_class
def way_of(cls: type) -> Way:
    bases = cls.__mro__[:-1]
    # A copy of one of these would stand for nothing, or release a resource a second time.
    if is_plain(cls) and any(not vars(base).keys().isdisjoint(_OF_HANDLES) for base in bases):
        return Way.NONE
    if is_trusted(cls) or issubclass(cls, enum.Enum):
        return Way.PICKLE
    hooked = [base for base in bases if not vars(base).keys().isdisjoint(_HOOKS)]
    hooked = [base for base in hooked if "_fields" not in vars(base)]  # A namedtuple's is exact.
    if is_plain(cls):
        if hooked and all(map(is_trusted, hooked)):
            return Way.BOTH
        is_odd = hooked or hasattr(cls, "__getattr__") or cls in copyreg.dispatch_table
        return Way.ATTRIBUTES if is_odd or _slots(cls) else Way.PICKLE
    if cls.__name__ in _FUNCTIONS:
        return Way.PICKLE
    # pybind11's enums, and the classes for which Cython has written a pickle of every field.
    if hasattr(cls, "__members__") or all("__reduce_cython__" in vars(each) for each in bases):
        return Way.PICKLE
    compiled = filter(_is_compiled, bases)
    return Way.BOTH if all(map(is_trusted, [*hooked, *compiled])) else Way.NONE
