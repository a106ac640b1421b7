"""What the user's own code reaches outside an env's attributes, from some of the env's methods.

It follows only what that code names, and only through the user's own modules.
"""

import collections
import contextlib
import functools
import inspect
import itertools
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ringstep._checks import effects, user_code
from ringstep._checks.code_uses import ITEM, PICKED, RESULT, Path, Root, uses_in
from ringstep._checks.effects import cache_is_state, changes, is_generator
from ringstep._checks.functions import assigned_by, functions_in, is_users, own_attributes

_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_NEVER_FOLLOWED = {*_CONSTRUCTORS, "__del__", "__repr__", "__str__", "__init_subclass__"}
_CONTAINERS, _MOST_ITEMS = (dict, list, tuple, set, collections.deque), 256
_MISSING: Any = object()


class Variable(NamedTuple):
    """A global, an attribute of a class, or a default argument."""

    namespace: Mapping[str, Any]
    name: str

    @property
    def value(self) -> Any:
        return self.namespace.get(self.name)


class _Place(NamedTuple):
    """Where a path has led."""

    value: Any
    label: str = ""  # of the Variable that it lies in, if any
    is_instance: bool = False  # `value` is a class, and stands for one of its instances


def _items(container: Any) -> Iterator[Any]:
    items = container.values() if isinstance(container, dict) else container
    return itertools.islice(items, _MOST_ITEMS)


def _cell_label(function: types.FunctionType, path: Path) -> str:
    return f"the variable {path.name} of {function.__code__.co_qualname}"


class Reached:
    """What runs from the methods `entries` of these classes, and from these functions.

    `skips`: whether a class is none of its concern. `has_own_globals`, `has_own_cells`: whether a
    function's globals, and the variables that it closes over, belong to one env.
    """

    def __init__(
        self,
        entries: Iterable[str],
        classes: Iterable[type],
        functions: Iterable[types.FunctionType],
        skips: Callable[[type], bool],
        has_own_globals: Callable[[types.FunctionType], bool],
        has_own_cells: Callable[[types.FunctionType], bool],
    ) -> None:
        self.names = set(entries)  # of the attributes that the code uses
        self.builtins: set[str] = set()
        self.variables: dict[str, Variable] = {}  # by label, as the next two
        self.generators: dict[str, None] = {}
        self.written: dict[str, None] = {}
        self.growing: set[str] = set()  # dicts that are state if they gain a key
        self.shadowed: dict[str, Variable] = {}  # of classes, whose instances assign the same name
        self.spaces_sampled: dict[str, None] = {}
        self.foreign: dict[str, None] = {}  # code that keeps state outside Python
        self._skips, self._has_own_globals = skips, has_own_globals
        self._has_own_cells = has_own_cells
        self._results: dict[types.FunctionType, _Place] = {}
        self._prefixes: set[str] = set()  # of the names that getattr may be given
        self._classes: dict[type, None] = {}
        self.caches: dict[str, Any] = {}
        self._done: set[tuple[int, int]] = set()
        self._waiting: list[tuple[types.FunctionType, _Place | None]] = []
        for cls in classes:
            self._add_class(cls, constructed="__init__" in self.names)
        for function in functions:
            self._add_function(function, None)
        self._run()

    def _run(self) -> None:
        while True:
            for cls in list(self._classes):
                self._add_methods(
                    cls,
                    lambda name: (
                        name not in _NEVER_FOLLOWED
                        and (name in self.names or name.startswith(("__", *self._prefixes)))
                    ),
                )
            if not self._waiting:
                break
            while self._waiting:
                self._read(*self._waiting.pop())
        for label, cached in self.caches.items():
            if cache_is_state(cached, self.names):
                self.written[label] = None

    def _add_class(self, cls: type, constructed: bool) -> None:
        if not self._skips(cls):
            self._classes[cls] = None
            if constructed:
                self._add_methods(cls, _CONSTRUCTORS.__contains__)

    def _add_methods(self, cls: type, is_wanted: Callable[[str], bool]) -> None:
        for base in cls.__mro__[:-1]:
            for name, member in list(vars(base).items()):
                if not is_wanted(name):
                    continue
                owner = _Place(cls, is_instance=type(member) is not classmethod)
                self._add_function(member, None if type(member) is staticmethod else owner)

    def _add_function(self, member: Any, owner: _Place | None) -> None:
        for function in functions_in(member):
            key = id(function), 0 if owner is None else id(owner.value)
            if key not in self._done:
                self._done.add(key)
                self._waiting.append((function, owner))
                self._note_wrapper(member, function)

    def _note_wrapper(self, member: Any, function: types.FunctionType) -> None:
        wrapper = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if not is_users(function):
            return
        if hasattr(type(wrapper), "cache_clear"):
            self.caches[f"the cache of {function.__qualname__}"] = wrapper
        if effects.draws_in_numba(wrapper, function):
            self.foreign[f"{effects.NUMBAS_GENERATOR}, in {function.__qualname__}"] = None

    def _read(self, function: types.FunctionType, owner: _Place | None) -> None:
        if not is_users(function):  # It may call the methods of the user's subclass.
            self.names.update(set(function.__code__.co_names) - {"render", "close"})
            return
        uses = uses_in(function.__code__)
        for path in uses.reads:
            self.names.update(path.steps)
            self._note(self._follow(function, owner, path), path)
        for path in uses.writes:
            self.names.update(path.steps)
            label = self._written_label(function, owner, path)
            if label and path in uses.changes:
                self.written[label] = None
            elif label and path in uses.additions:
                self.growing.add(label)
        for called, arguments in uses.calls:
            self._note_arguments(function, owner, called, arguments)
        if Path(Root.GLOBAL, "getattr") in uses.reads:
            texts = (each for each in function.__code__.co_consts if type(each) is str)
            self._prefixes.update(each for each in texts if len(each) > 1 and each.isidentifier())

    def _note_arguments(
        self,
        caller: types.FunctionType,
        owner: _Place | None,
        called: Path,
        arguments: tuple[Path, ...],
    ) -> None:
        """A function of the user's may change the variable that it is given."""
        function = self._follow(caller, owner, called).value
        if type(function) is not types.FunctionType or not is_users(function):
            return
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        uses = uses_in(function.__code__)
        for name, argument in zip(names[names[:1] == ("self",) :], arguments, strict=False):
            place = self._follow(caller, owner, argument)
            own = [each for each in uses.reads | uses.changes if each[:2] == (Root.VARIABLE, name)]
            if place.label and any(
                each in uses.changes or changes(place.value, each.last_name)
                for each in own
                if len(each.steps) == 1
            ):
                self.written[place.label] = None

    def _written_label(self, function: types.FunctionType, owner: _Place | None, path: Path) -> str:
        if not path.steps and path.root is Root.VARIABLE:
            is_outside = path.name in function.__code__.co_freevars
            return _cell_label(function, path) * (is_outside and not self._has_own_cells(function))
        if not path.steps:
            return "" if self._has_own_globals(function) else f"{function.__module__}.{path.name}"
        place = self._follow(function, owner, path._replace(steps=path.steps[:-1]))
        if isinstance(place.value, type) and not place.is_instance and is_users(place.value):
            return f"{place.value.__qualname__}.{path.steps[-1]}"
        if type(place.value) is types.ModuleType and user_code.is_own_module(place.value.__name__):
            return f"{place.value.__name__}.{path.steps[-1]}"
        if type(place.value) is types.FunctionType:
            return f"{place.value.__qualname__}.{path.steps[-1]}"
        return place.label

    def _variable(self, label: str, namespace: Mapping[str, Any], name: str) -> _Place:
        value = namespace.get(name, _MISSING)
        is_code = isinstance(value, type | types.ModuleType) or any(functions_in(value))
        if value is _MISSING or is_code or hasattr(type(value), "__set__"):
            return _Place(value)
        self.variables[label] = Variable(namespace, name)
        return _Place(value, label)

    def _root(self, function: types.FunctionType, owner: _Place | None, path: Path) -> _Place:
        name, code = path.name, function.__code__
        if path.root is Root.IMPORT:
            self.foreign.update(dict.fromkeys(effects.foreign_in_module(name)))
            return _Place(sys.modules.get(name, _MISSING))
        if path.root is Root.GLOBAL:
            if name not in function.__globals__:
                self.builtins.add(name)
            if self._has_own_globals(function):
                return _Place(function.__globals__.get(name, _MISSING))
            return self._variable(f"{function.__module__}.{name}", function.__globals__, name)
        if path.root is not Root.VARIABLE:
            return _Place(_MISSING)
        if name in code.co_freevars:
            with contextlib.suppress(ValueError):  # It is empty.
                value = (function.__closure__ or ())[code.co_freevars.index(name)].cell_contents
                if self._has_own_cells(function):
                    return _Place(value)
                return self._variable(_cell_label(function, path), {name: value}, name)
        if owner is not None and code.co_argcount and name == code.co_varnames[0]:
            return owner
        named = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(named, reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        if owner is None and "<" in code.co_qualname:  # A snapshot holds these too.
            return _Place(defaults.get(name, _MISSING))
        return self._variable(f"the default {name} of {function.__qualname__}", defaults, name)

    def _follow(self, function: types.FunctionType, owner: _Place | None, path: Path) -> _Place:
        place = before = self._root(function, owner, path)
        for step in path.steps:
            if place.value is _MISSING:
                break
            if step == RESULT:
                place = self._result(place, before)
            elif step == PICKED:  # Of an array, it may be a copy.
                place = _Place(_MISSING) if isinstance(place.value, np.ndarray) else place
            elif step == ITEM:
                place = self._item(place)
            else:
                before, place = place, self._attribute(place, step)
        return place

    def _result(self, called: _Place, owner: _Place) -> _Place:
        """The variable that a call returns, as that of a singleton or a cache does."""
        member = called.value
        if isinstance(member, type):
            member, owner = inspect.getattr_static(member, "__new__"), called
        for function in filter(is_users, functions_in(member)):
            if hasattr(type(member), "cache_clear"):
                return _Place(None, f"the cache of {function.__qualname__}")
            if function not in self._results:
                self._results[function] = _Place(_MISSING)  # It may call itself.
                bound = owner if isinstance(owner.value, type) else None
                for path in uses_in(function.__code__).returns:
                    is_passed = path.root is Root.VARIABLE and not path.steps
                    if not is_passed and (place := self._follow(function, bound, path)).label:
                        self._results[function] = place
            return self._results[function]
        return _Place(_MISSING)

    def _item(self, place: _Place) -> _Place:
        """The first stands for all."""
        value = place.value
        if isinstance(value, _CONTAINERS) and not place.is_instance:
            return place._replace(value=next(_items(value), None))
        if type(value) is np.ndarray:
            return place
        # A library's table, such as a DataFrame, gives a copy.
        return _Place(None, place.label if value is None or is_users(type(value)) else "")

    def _attribute(self, place: _Place, name: str) -> _Place:
        value = place.value
        if type(value) is types.ModuleType:
            if user_code.is_own_module(value.__name__):
                return self._variable(f"{value.__name__}.{name}", vars(value), name)
            return _Place(vars(value).get(name, _MISSING))
        if name == "__class__":
            return _Place(value if place.is_instance else type(value))
        if isinstance(value, type):
            bases = [base for base in value.__mro__ if is_users(base)]
            holder = next((base for base in bases if name in vars(base)), None)
            if holder is None:
                return _Place(_MISSING)
            label = f"{holder.__qualname__}.{name}"
            if place.is_instance and any(name in assigned_by(base) for base in bases):
                self.shadowed[label] = Variable(vars(holder), name)
                return _Place(_MISSING)
            if type(member := vars(holder)[name]) is classmethod:
                self._add_function(member, _Place(value))
            return self._variable(label, vars(holder), name)
        if place.label:
            if changes(value, name):
                self.written[place.label] = None
            if name == "sample" and isinstance(value, gym.Space):
                self.spaces_sampled[place.label] = None
        if is_users(type(value)) and not self._skips(type(value)):
            self._add_function(inspect.getattr_static(type(value), name, None), place)
        return place._replace(value=own_attributes(value).get(name))

    def _note(self, place: _Place, path: Path) -> None:
        value, cls = place.value, type(place.value)
        used = None if place.is_instance else value
        self.foreign.update(dict.fromkeys(effects.foreign_in(used, path.last_name)))
        if value is _MISSING or place.is_instance:
            return
        if place.label and cls.__name__ == "MjData":  # Every use of it steps it, or reads that.
            self.written[place.label] = None
        if isinstance(value, _CONTAINERS):  # Any function in a table may be called.
            for item in _items(value):
                self._add_function(item, None)
        called = value.func if cls is functools.partial else value
        owner = getattr(called, "__self__", None) if inspect.isroutine(called) else None
        if is_generator(owner) or (place.label and is_generator(value)):
            if label := place.label or (path.root is Root.GLOBAL and path.name):
                self.generators[label] = None
        elif isinstance(value, type):
            if is_users(value):
                self._add_class(value, constructed=path.last_name != "__class__")
        elif cls is types.MethodType and is_users(type(owner)):
            self._add_function(value, _Place(owner, path.name if path.root is Root.GLOBAL else ""))
        elif not path.steps or path.root is not Root.VARIABLE:
            self._add_function(value, None)
