"""Looks into the user's objects and classes, and sets attributes, without running their code."""

import functools
import struct
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9  # bits of __flags__
_WORD = struct.calcsize("P")
# No env's code lies in these, so a search for it need not enter their classes.
_LIBRARIES = sys.stdlib_module_names | {
    *("numpy", "pandas", "scipy", "torch", "PIL", "shapely"),
    *("pyarrow", "polars", "jax", "jaxlib", "dateutil", "pytz", "ringstep"),
}

T = TypeVar("T")
ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
MISSING: Any = object()


def is_atom(value: object) -> bool:
    """Unlike `type(value) in ATOMS`, it takes a value whose class cannot be hashed."""
    return any(type(value) is each for each in ATOMS)


def own_attribute(obj: object, name: str, default: Any = None) -> Any:
    """An attribute of the object or its class, not one that a wrapper's `__getattr__` forwards.

    For an env, prefer this to `dict_of`. Once anything has read an object's `__dict__`, CPython
    reads its attributes more slowly, which costs a CartPole 3% of each step.
    """
    try:
        return object.__getattribute__(obj, name)
    except AttributeError:
        return default


def dict_of(obj: object) -> dict[str, Any]:
    """An instance's or a module's own `__dict__`, or else an empty dict."""
    try:
        found = object.__getattribute__(obj, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return found if issubclass(type(found), dict) else {}


def defined_at(module: str, qualname: str) -> Any:
    """What a module that is already imported has under this qualified name, or None."""
    found: Any = sys.modules.get(module)
    for name in qualname.split("."):
        found = getattr(found, name, None)
    return found


def subclasses_of(*roots: type) -> Iterator[type]:
    """Their direct and indirect subclasses, each once."""
    seen: set[int] = set()  # Ids, since a metaclass may make its classes unhashable.
    waiting = list(roots)
    while waiting:
        subclasses: list[type] = type.__subclasses__(waiting.pop())
        new = [each for each in subclasses if id(each) not in seen]
        seen.update(map(id, new))
        waiting += new
        yield from new


def cells_of(function: types.FunctionType) -> dict[str, types.CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def contents_of(cell: types.CellType, default: Any = MISSING) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return default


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
        try:  # noqa: SIM105 (contextlib.suppress is slow)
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
