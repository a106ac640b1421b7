"""Names for code and constants, which are looked up in the env that is restored, never stored."""

import enum
import functools
import hashlib
import importlib.util
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ringstep._errors import BadValue
from ringstep._state import objects, paths
from ringstep._state.paths import MISSING
from ringstep._state.registry import module_name, name_of, short_name_of

_MOST_ITEMS = 256  # A longer global list is taken for data, and not searched for constants.


class CodeName(NamedTuple):
    """It is stored as a plain tuple. Lines are no part of it, since scripts are edited."""

    module: str
    qualname: str
    cells: tuple[str, ...]
    outline: bytes  # a digest that is the same in every version of Python
    python: bytes
    bytecode: bytes


def _at(module: str, qualname: str) -> Any:
    found: Any = sys.modules.get(module)
    for name in qualname.split("."):
        found = getattr(found, name, None)
    return found


def is_importable(obj: Any) -> bool:
    """For a class or a function. What is in the script is not, since workers have copies."""
    module = module_name(obj.__module__)
    return module != "__main__" and _at(module, obj.__qualname__) is obj


def _digest(value: Any) -> bytes:
    return hashlib.sha256(repr(value).encode()).digest()[:8]


@functools.lru_cache(1024)
def _digests(code: types.CodeType) -> tuple[bytes, bytes]:
    codes = list(paths.codes_in(code))
    constants = [
        sorted(map(repr, each)) if type(each) is frozenset else each
        for inner in codes
        for each in inner.co_consts
        if type(each) is not types.CodeType
    ]
    names = [name for each in codes for name in each.co_names]
    # Small integers and None are constants in some versions of Python, and opcodes in others.
    lasting = {repr(each) for each in constants if type(each) in (str, float)}
    outline = sorted({*names, *lasting}), code.co_varnames[: code.co_argcount]
    return _digest(outline), _digest((constants, names, [each.co_code for each in codes]))


def code_name(code: types.CodeType, namespace: dict[str, Any]) -> CodeName:
    outline, bytecode = _digests(code)
    module, python = module_name(namespace.get("__name__")), importlib.util.MAGIC_NUMBER
    return CodeName(module, code.co_qualname, code.co_freevars, outline, python, bytecode)


def _methods(cls: type) -> Iterator[tuple[str, types.FunctionType]]:
    for base in cls.__mro__:
        if not objects.is_trusted(base):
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
        for name, cell in paths.cells_of(function).items()
        if name != "__class__"
    }


def _constants(cls: type) -> dict[tuple[Any, ...], Any]:
    """What the methods of a class can name: its attributes, their globals and their defaults."""
    found: dict[tuple[Any, ...], Any] = {}
    for base in reversed(cls.__mro__[:-1]):
        found |= {("class", name): each for name, each in vars(base).items()}
    found |= {("cell", name): paths.contents_of(cell) for name, cell in class_cells(cls).items()}
    methods = dict(_methods(cls))
    for namespace in {id(each.__globals__): each.__globals__ for each in methods.values()}.values():
        module = module_name(namespace.get("__name__"))
        found |= {("global", module, name): each for name, each in namespace.items()}
    found |= {("defaults", name): each.__defaults__ for name, each in methods.items()}
    for key, value in list(found.items()):
        if type(value) in (tuple, list, dict) and len(value) <= _MOST_ITEMS:
            items = value.items() if type(value) is dict else enumerate(value)
            found |= {(*key, at): each for at, each in items if type(at) in objects.ATOMS}
    return {key: each for key, each in found.items() if objects.is_plain(type(each))}


def _is_fixed(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_fixed, value))
    return type(value) in objects.ATOMS or isinstance(value, enum.Enum | np.number)


def has_fixed_defaults(function: types.FunctionType) -> bool:
    return _is_fixed((function.__defaults__, *(function.__kwdefaults__ or {}).values()))


def own_globals(function: types.FunctionType, layers: Sequence[Any]) -> dict[str, Any]:
    """The globals that a function uses, if they are one env's own.

    A factory's functions reach a worker with a copy of their globals for each env, so these are
    state, as a closure is. Those of a class's methods are the same for all its envs.
    """
    namespace, code = function.__globals__, function.__code__
    if objects.dict_of(sys.modules.get(namespace.get("__name__", ""))) is namespace:
        return {}
    classes = {base.__name__ for each in layers for base in type(each).__mro__}
    if not classes.isdisjoint(code.co_qualname.split(".")):
        return {}
    used = (name for each in paths.codes_in(code) for name in each.co_names if name in namespace)
    found = {name: namespace[name] for name in used if name != "__name__"}
    return {
        name: each
        for name, each in found.items()
        if not issubclass(type(each), type | types.ModuleType)
    }


def _as_data(value: Any) -> Any:
    cls = type(value)
    if cls in objects.ATOMS:
        return value
    if issubclass(cls, enum.Enum):
        return value.name
    if issubclass(cls, type | types.FunctionType):
        return value.__qualname__
    if issubclass(cls, np.ndarray | np.generic) and value.size <= _MOST_ITEMS:
        return _as_data(value.tolist())
    if issubclass(cls, tuple | list | dict | set | frozenset) and len(value) <= _MOST_ITEMS:
        items = [_as_data(each) for each in (value.items() if isinstance(value, dict) else value)]
        return sorted(items, key=repr) if isinstance(value, set | frozenset) else items
    if objects.is_plain(cls):
        return cls.__name__, _as_data(objects.attributes(value))
    raise TypeError(cls)


def fingerprint(obj: Any) -> bytes | None:
    """A digest of the value of a small, plain object. A constant's is the same everywhere."""
    try:
        return _digest(_as_data(obj))
    except (TypeError, RecursionError):
        return None


class Names:
    """Remembers what it has found for one env, since the searches are slow."""

    def __init__(self) -> None:
        self._classes: dict[str, type] = {}
        self._codes: dict[CodeName, tuple[types.CodeType, types.FunctionType]] = {}
        self._constants: dict[type, dict[tuple[Any, ...], Any]] = {}
        self._keys: dict[type, dict[int, tuple[Any, ...]]] = {}
        self._cells: dict[type, dict[str, types.CellType]] = {}
        self.given: list[Any] | None = None  # see buffers.given
        self._sentinels: dict[object, tuple[str, str] | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Names, ()  # A copy of a Replay has other objects to find.

    def cells(self, cls: type) -> dict[str, types.CellType]:
        if cls not in self._cells:
            self._cells[cls] = class_cells(cls)
        return self._cells[cls]

    def constants(self, cls: type) -> dict[tuple[Any, ...], Any]:
        if cls not in self._constants:
            found = self._constants[cls] = _constants(cls)
            self._keys[cls] = {id(each): key for key, each in reversed(found.items())}
        return self._constants[cls]

    def keys(self, cls: type) -> dict[int, tuple[Any, ...]]:
        """The keys of `constants`, by the ids of their values."""
        self.constants(cls)
        return self._keys[cls]

    def sentinel(self, obj: object) -> tuple[str, str] | None:
        """The module and the variable that hold a bare object(), if any do."""
        if obj not in self._sentinels:
            self._sentinels[obj] = next(
                (
                    (module_name(module), name)
                    for module, each in list(sys.modules.items())
                    for name, value in objects.dict_of(each).items()
                    if value is obj
                ),
                None,
            )
        return self._sentinels[obj]

    def find_class(self, name: str, layers: Sequence[Any]) -> type:
        if name not in self._classes:
            self._classes[name] = _find_class(name, layers)
        return self._classes[name]

    def find_code(
        self, name: CodeName, layers: Sequence[Any]
    ) -> tuple[types.CodeType, types.FunctionType]:
        """The code, and a function that has it or defines it."""
        if name not in self._codes:
            self._codes[name] = _find_code(name, layers)
        return self._codes[name]


def _find_class(name: str, layers: Sequence[Any]) -> type:
    # A factory may define its class anew for each env, so the env's own comes first.
    for each in paths.reachable(layers):
        if issubclass(type(each), type) and name_of(each) == name:
            return each  # type: ignore[no-any-return]
    if isinstance(found := _at(*name.split(":")), type):
        return found
    everything: dict[int, type] = {}
    waiting: list[type] = [object]
    while waiting:
        subclasses: list[type] = type.__subclasses__(waiting.pop())
        new = [each for each in subclasses if id(each) not in everything]
        everything |= {id(each): each for each in new}
        waiting += new
    matches = [each for each in everything.values() if name_of(each) == name]
    if not matches:  # A class that has travelled by value has only the last part of its name.
        module, _, qualname = name.partition(":")
        short = f"{module}:{qualname.rpartition('.')[2]}"
        matches = [each for each in everything.values() if short_name_of(each) == short]
    if len(matches) != 1:
        raise BadValue(
            f"the saved state uses the class {name}, and this process has {len(matches) or 'none'} "
            "of that name; define it once, at the top level of a module"
        )
    return matches[0]


def _find_code(name: CodeName, layers: Sequence[Any]) -> tuple[types.CodeType, types.FunctionType]:
    short = name.qualname.rpartition(".")[2]
    home = objects.dict_of(sys.modules.get(name.module))
    similar: dict[CodeName, tuple[types.CodeType, types.FunctionType]] = {}
    for starts in layers, [each for each in home.values() if type(each) is types.FunctionType]:
        for function in paths.reachable(starts):
            if type(function) is not types.FunctionType:
                continue
            for code in paths.codes_in(function.__code__):
                if code.co_name == short:
                    other = code_name(code, function.__globals__)
                    if other._replace(qualname=name.qualname) == name:
                        return code, function
                    if other[:3] == name[:3]:
                        similar.setdefault(other, (code, function))
    # A def may have been edited, as a method may. A lambda has only its code to identify it.
    fitting = [
        found
        for other, found in similar.items()
        if (other.python != name.python and other.outline == name.outline)
        or (short != "<lambda>" and len(similar) == 1)
    ]
    if len(fitting) != 1:
        raise BadValue(
            f"the saved env holds the function {name.module}:{name.qualname}, and this env has "
            "none with the same code; make both envs alike, or use a def with a name of its own"
        )
    return fitting[0]


def find_sentinel(module: str, name: str) -> Any:
    if (found := getattr(importlib.import_module(module), name, MISSING)) is MISSING:
        raise BadValue(f"the saved env holds {module}.{name}, which this process lacks")
    return found
