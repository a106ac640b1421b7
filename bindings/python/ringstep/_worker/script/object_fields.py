"""Taking apart the values of the user's variables, and changing or making them from their parts."""

import contextlib
import enum
import functools
import io
import types
from collections import OrderedDict, defaultdict, deque
from typing import Any

import numpy as np

from ringstep._checks import user_code
from ringstep._codec.introspection import dict_of

Parts = dict[Any, Any]

ATOMS = frozenset([type(None), bool, int, float, complex, str, bytes])
_EXTRA = ...  # The key of what a dict has besides its items.
# Classes whose instances are nothing but their attributes.
_PLAIN_BASES = {"builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol"}
_PLAIN_BASES |= {"types.SimpleNamespace", "argparse.Namespace", "argparse._AttributeHolder"}
_FILE = io.IOBase.__bases__[0]  # Unlike IOBase, it is quick to test for.
_DICTS = dict, OrderedDict, defaultdict
# For each class whose instances cannot be changed, the attributes that its constructor takes.
_ARGUMENTS: dict[type, tuple[str, ...]] = {
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinMethodType: ("__self__", "__name__"),
    functools.partial: ("func", "args", "keywords"),
}


def label_of(value: Any) -> str:
    """What a value has in common with its counterpart in another process."""
    cls = type(value)
    if cls is types.FunctionType:
        code, home = value.__code__, value.__globals__.get("__name__")
        line = code.co_firstlineno if code.co_name == "<lambda>" else ""
        return f"function {value.__qualname__} ({home}:{code.co_qualname}{line})"
    if issubclass(cls, type):
        return f"class {value.__module__}.{value.__qualname__}"
    if issubclass(cls, types.ModuleType):
        return f"module {object.__getattribute__(value, '__dict__').get('__name__')}"
    if cls.__name__ == "NpzFile" or (cls.__name__, cls.__module__[:4]) == ("File", "h5py"):
        return repr(value)  # It names the file, which the script may have replaced by another.
    return "file" if issubclass(cls, _FILE) else cls.__qualname__


@functools.lru_cache(1024)
def _slots(cls: type) -> dict[str, Any] | None:
    """None unless the class is the user's own through and through, and frees nothing."""
    slots: dict[str, Any] = {}
    for base in cls.__mro__:
        if user_code.is_own_class(base) and "__del__" not in vars(base):
            members = vars(base).items()
            slots |= {
                key: each for key, each in members if type(each) is types.MemberDescriptorType
            }
        elif f"{base.__module__}.{base.__name__}" not in _PLAIN_BASES and base not in _DICTS:
            return None
    return None if cls is object else slots


def _is_variable(name: object, value: object) -> bool:
    """Python keeps its own records of a module or a class under the other names."""
    if type(name) is not str or not name.isidentifier() or name == "_abc_impl":
        return False
    if name[:2] == name[-2:] == "__":
        return type(value) is types.FunctionType and not name.startswith("__annotate")
    return True


def is_fixed(cls: type) -> bool:
    """Whether its instances cannot be given other parts."""
    return cls in _ARGUMENTS or issubclass(cls, tuple)


def parts_of(value: Any) -> Parts | None:
    """None for an object that only its own class can copy, as by pickle."""
    cls: Any = type(value)
    if cls is types.FunctionType:
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        own = {name: getattr(value, name) for name in ("__defaults__", "__kwdefaults__")}
        return {**own, **vars(value), **{(name,): cell for name, cell in cells}}
    if cls in (list, tuple) or (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        return dict(enumerate(value))
    if cls is types.BuiltinMethodType and isinstance(value.__self__, types.ModuleType | None):
        return None  # It is a function.
    if cls in _ARGUMENTS:
        return {name: getattr(value, name) for name in _ARGUMENTS[cls]}
    if cls is types.CellType:
        with contextlib.suppress(ValueError):  # It is empty.
            return {"cell_contents": value.cell_contents}
        return {}
    if issubclass(cls, enum.EnumMeta):  # Its members stay, but their attributes may change.
        return {name: vars(each) for name, each in value.__members__.items()}
    if cls is types.ModuleType or issubclass(cls, type):
        prefix = f"{value.__name__}."  # A package has those of its modules that were imported.
        return {
            name: each
            for name, each in list(vars(value).items())
            if _is_variable(name, each)
            and not (type(each) is types.ModuleType and each.__name__ == prefix + name)
        }
    if type(cls).__hash__ is None or (slots := _slots(cls)) is None:
        return None
    if issubclass(cls, dict):
        items = dict((OrderedDict if issubclass(cls, OrderedDict) else dict).items(value))
        if issubclass(cls, defaultdict):
            return items | {_EXTRA: value.default_factory}
        return items if cls in _DICTS or slots else items | {_EXTRA: dict_of(value)}
    parts = dict(dict_of(value))
    for name, slot in slots.items():
        with contextlib.suppress(AttributeError):  # It is empty.
            parts[name] = slot.__get__(value)
    return parts


def are_same(old: Parts, new: Parts) -> bool:
    return len(old) == len(new) and all(
        key == other and old[key] is new[other] for key, other in zip(old, new, strict=True)
    )


def _refill(target: Any, items: Parts) -> None:
    base: Any = OrderedDict if issubclass(type(target), OrderedDict) else dict
    base.clear(target)
    for key, each in items.items():
        base.__setitem__(target, key, each)


def change(target: Any, new: Parts) -> None:
    """Gives it these parts, past any `__setattr__` or `__setitem__` of the user's."""
    cls, old = type(target), parts_of(target) or {}
    if are_same(old, new):
        return
    if cls is list:
        target[:] = new.values()
    elif issubclass(cls, dict):
        _refill(target, {key: each for key, each in new.items() if key is not _EXTRA})
        if _EXTRA in new and new[_EXTRA] is not old.get(_EXTRA):
            name = "default_factory" if issubclass(cls, defaultdict) else "__dict__"
            object.__setattr__(target, name, new[_EXTRA])
    else:
        base: Any = type if issubclass(cls, type) else object
        for name in old.keys() - new.keys():
            base.__delattr__(target, name)
        for name, each in new.items():
            if name in old and each is old[name]:
                continue
            if type(name) is tuple:  # A function keeps its cells.
                change(old[name], parts_of(each) or {})
            else:
                base.__setattr__(target, name, each)


def blank(cls: Any) -> Any:
    """An instance for `change`."""
    makers = (base for base in cls.__mro__ if not user_code.is_own_class(base))
    return next(each for each in makers if each.__module__ != "typing").__new__(cls)


def make_fixed(cls: Any, parts: Parts) -> Any:
    if cls is types.BuiltinMethodType:
        return getattr(*parts.values())
    if cls is functools.partial:
        return cls(parts["func"], *parts["args"], **parts["keywords"])
    return tuple.__new__(cls, parts.values()) if issubclass(cls, tuple) else cls(*parts.values())


def fill(target: Any, source: Any) -> bool:
    """Gives a container or an array the contents of another, if it can take them."""
    cls = type(target)
    if cls is not type(source):
        return False
    if issubclass(cls, np.ndarray):
        fits = (target.shape, target.dtype) == (source.shape, source.dtype)
        if not (fits and cls is np.ndarray and target.flags.writeable):
            return False
        target[...] = source
    elif cls is dict:
        target.clear()
        target.update(source)
    elif issubclass(cls, dict):
        _refill(target, dict(dict.items(source)))
        if dict_of(source) is not source:
            dict_of(target).update(dict_of(source))
    elif cls in (list, bytearray):
        target[:] = source
    elif cls is set or (cls is deque and target.maxlen == source.maxlen):
        target.clear()
        (target.update if cls is set else target.extend)(source)
    else:
        return False
    return True
