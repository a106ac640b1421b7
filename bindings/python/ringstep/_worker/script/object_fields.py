"""Reads and writes the fields of the user's objects, without running the user's code.

Fields are whatever an object directly holds: attributes, items, a module's or a class's variables,
or a function's defaults and cells.
"""

import enum
import functools
import io
import types
from collections import OrderedDict, defaultdict, deque
from typing import Any

import numpy as np

from ringstep._checks import user_code
from ringstep._codec.objects import MISSING, attributes, cells_of, contents_of, dict_of

Fields = dict[Any, Any]

_EXTRA = ...  # The key for a dict's default_factory or its own attributes.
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
    """Says what kind of thing it is. Equal labels in two processes mark counterparts."""
    cls = type(value)
    if cls is types.FunctionType:
        code, home = value.__code__, value.__globals__.get("__name__")
        line = code.co_firstlineno if code.co_name == "<lambda>" else ""
        return f"function {value.__qualname__} ({home}:{code.co_qualname}{line})"
    if issubclass(cls, type):
        return f"class {value.__module__}.{value.__qualname__}"
    if issubclass(cls, types.ModuleType):
        return f"module {dict_of(value).get('__name__')}"
    if cls.__name__ == "NpzFile" or (cls.__name__, cls.__module__[:4]) == ("File", "h5py"):
        return repr(value)  # It names the file, which the script may have replaced by another.
    return "file" if issubclass(cls, _FILE) else cls.__qualname__


@functools.lru_cache(1024)
def _is_plain(cls: type) -> bool:
    """Whether each base is the user's own and has no `__del__`, or is known to hide nothing."""
    return cls is not object and all(
        (user_code.is_own_class(base) and "__del__" not in vars(base))
        or f"{base.__module__}.{base.__name__}" in _PLAIN_BASES
        or base in _DICTS
        for base in cls.__mro__
    )


def _is_variable(name: object, value: object) -> bool:
    """False for what Python itself keeps in a module or a class, such as `__doc__`."""
    if type(name) is not str or not name.isidentifier() or name == "_abc_impl":
        return False
    if name[:2] == name[-2:] == "__":
        return type(value) is types.FunctionType and not name.startswith("__annotate")
    return True


def is_fixed(cls: type) -> bool:
    """Whether its instances cannot be given other fields."""
    return cls in _ARGUMENTS or issubclass(cls, tuple)


def fields_of(value: Any) -> Fields | None:
    """None for an object that only its own class can copy, as by pickle."""
    cls: Any = type(value)
    if cls is types.FunctionType:
        cells = {(name,): cell for name, cell in cells_of(value).items()}
        own = {name: getattr(value, name) for name in ("__defaults__", "__kwdefaults__")}
        return {**own, **vars(value), **cells}
    if cls in (list, tuple) or (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        return dict(enumerate(value))
    if cls is types.BuiltinMethodType and isinstance(value.__self__, types.ModuleType | None):
        return None  # It is a function.
    if cls in _ARGUMENTS:
        return {name: getattr(value, name) for name in _ARGUMENTS[cls]}
    if cls is types.CellType:
        return {} if contents_of(value) is MISSING else {"cell_contents": value.cell_contents}
    if issubclass(cls, enum.EnumMeta):  # Its members stay, but their attributes may change.
        return {name: vars(each) for name, each in value.__members__.items()}
    if cls is types.ModuleType or issubclass(cls, type):
        prefix = f"{value.__name__}."  # An import puts each submodule in its package.
        return {
            name: each
            for name, each in list(vars(value).items())
            if _is_variable(name, each)
            and not (type(each) is types.ModuleType and each.__name__ == prefix + name)
        }
    if type(cls).__hash__ is None or not _is_plain(cls):
        return None
    if issubclass(cls, dict):
        items = dict((OrderedDict if issubclass(cls, OrderedDict) else dict).items(value))
        if issubclass(cls, defaultdict):
            return items | {_EXTRA: value.default_factory}
        has_attributes = cls not in _DICTS and cls.__dictoffset__
        return items | {_EXTRA: dict_of(value)} if has_attributes else items
    return attributes(value)


def are_same(old: Fields, new: Fields) -> bool:
    return len(old) == len(new) and all(
        key == other and old[key] is new[other] for key, other in zip(old, new, strict=True)
    )


def _refill(target: Any, items: Fields) -> None:
    base: Any = OrderedDict if issubclass(type(target), OrderedDict) else dict
    base.clear(target)
    for key, each in items.items():
        base.__setitem__(target, key, each)


def change(target: Any, new: Fields) -> None:
    """Gives it these fields, bypassing any `__setattr__` or `__setitem__` of the user's."""
    cls, old = type(target), fields_of(target) or {}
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
                change(old[name], fields_of(each) or {})
            else:
                base.__setattr__(target, name, each)


def blank(cls: Any) -> Any:
    """An instance without fields, for `change` to fill."""
    makers = (base for base in cls.__mro__ if not user_code.is_own_class(base))
    return next(each for each in makers if each.__module__ != "typing").__new__(cls)


def make_fixed(cls: Any, fields: Fields) -> Any:
    if cls is types.BuiltinMethodType:
        return getattr(*fields.values())
    if cls is functools.partial:
        return cls(fields["func"], *fields["args"], **fields["keywords"])
    return tuple.__new__(cls, fields.values()) if issubclass(cls, tuple) else cls(*fields.values())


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
    elif cls in (dict, set):
        target.clear()
        target.update(source)
    elif issubclass(cls, dict):
        _refill(target, dict(dict.items(source)))
        if dict_of(source) is not source:
            dict_of(target).update(dict_of(source))
    elif cls in (list, bytearray):
        target[:] = source
    elif cls is deque and target.maxlen == source.maxlen:
        target.clear()
        target.extend(source)
    else:
        return False
    return True
