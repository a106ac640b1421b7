"""What the user's own code reaches outside an env's attributes, from some of the env's methods.

It follows only what that code names, and only through the user's own modules.
"""

import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from ringstep._checks import effects, user_code
from ringstep._checks.change_detection import can_watch
from ringstep._checks.code_uses import PICKED, RESULT, Path, Root, is_item, uses_in
from ringstep._checks.effects import changes, is_generator
from ringstep._checks.functions import (
    assigned_by,
    functions_in,
    is_users,
    module_named,
)
from ringstep._checks.outer_variables import CONTAINERS, MISSING, Place, Variable, Write, items_of
from ringstep._codec.introspection import dict_of

_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")


def _cell(function: types.FunctionType, name: str) -> Variable:
    cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
    return Variable(f"the variable {name} of {function.__code__.co_qualname}", cell, name)


def _global(function: types.FunctionType, name: str) -> Variable:
    return Variable(f"{function.__module__}.{name}", function.__globals__, name)


def _attribute_of(owner: Any, name: str) -> Variable:
    """For a module, a class or a function."""
    if type(owner) is types.ModuleType:
        return Variable(f"{owner.__name__}.{name}", vars(owner), name)
    return Variable(f"{owner.__qualname__}.{name}", owner, name)


def _cache_of(function: types.FunctionType, cached: Any) -> Variable:
    return Variable.for_object(f"the cache of {function.__qualname__}", cached)


class CodeScan:
    """What runs from the methods `entries` of these classes, and from these functions.

    `skips`: whether a class is none of its concern. `has_own_globals`, `has_own_cells`: whether a
    function's globals, and the variables that it closes over, belong to one env.
    """

    never_followed = frozenset(
        {*_CONSTRUCTORS, "__del__", "__repr__", "__str__", "__init_subclass__"}
    )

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
        self.writes: list[Write] = []  # all of those, and the writes to a library's variables
        self.foreign: dict[str, None] = {}  # code that keeps state outside Python
        self.opaque: dict[str, None] = {}  # objects that it may change, and nobody can look into
        self._skips, self._has_own_globals = skips, has_own_globals
        self._has_own_cells = has_own_cells
        self._results: dict[types.FunctionType, Place] = {}
        self._prefixes: set[str] = set()  # of the names that getattr may be given
        self._classes: dict[type, None] = {}
        self.caches: list[Variable] = []
        self._done: set[tuple[int, int]] = set()
        self._waiting: list[tuple[types.FunctionType, Place | None]] = []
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
                        name not in self.never_followed
                        and (name in self.names or name.startswith(("__", *self._prefixes)))
                    ),
                )
            if not self._waiting:
                break
            while self._waiting:
                self._read(*self._waiting.pop())
        for cache in self.caches:
            if effects.caches_draws(cache.value):
                self._changed(cache, self.written)
            elif effects.is_for_each_env(cache.value) or "cache_clear" in self.names:
                self.written[cache.label] = None

    def _changed(self, variable: Variable, labels: dict[str, None]) -> None:
        labels[variable.label] = None
        self.writes.append(Write(variable))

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
                takes_class = type(member) is classmethod or name == "__new__"
                is_bound = takes_class or type(member) is not staticmethod
                self._add_function(member, Place(cls, None, not takes_class) if is_bound else None)

    def _add_function(self, member: Any, owner: Place | None) -> None:
        if type(member) is types.MethodType and isinstance(member.__self__, type):
            owner = Place(member.__self__)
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
            self.caches.append(_cache_of(function, wrapper))
        if effects.draws_in_numba(wrapper, function):
            self.foreign[f"{effects.NUMBAS_GENERATOR}, in {function.__qualname__}"] = None

    def _read(self, function: types.FunctionType, owner: Place | None) -> None:
        if not is_users(function):  # It may call the methods of the user's subclass.
            self.names.update(set(function.__code__.co_names) - {"render", "close"})
            return
        uses = uses_in(function.__code__)
        for path in uses.reads:
            self.names.update(path.steps)
            self._note(self._follow(function, owner, path), path)
        for path in uses.writes:
            self.names.update(path.steps)
            self._note_write(function, owner, path)
        for called, arguments in uses.calls:
            self._note_arguments(function, owner, called, arguments)
        for path in uses.statements:
            self._note_statement(function, owner, path)
        if Path(Root.GLOBAL, "getattr") in uses.reads:
            texts = (each for each in function.__code__.co_consts if type(each) is str)
            self._prefixes.update(each for each in texts if len(each) > 1 and each.isidentifier())

    def _note_statement(
        self, function: types.FunctionType, owner: Place | None, result: Path
    ) -> None:
        """As `STATISTICS.update(x)`, whose code is a library's and is not read."""
        if len(result.steps) < 2:
            return
        place = self._follow(function, owner, result._replace(steps=result.steps[:-2]))
        if place.variable and effects.is_called_to_change(place.value, result.steps[-2]):
            if can_watch(place.value):
                self._changed(place.variable, self.written)
            else:
                self.opaque[place.variable.label] = None

    def _note_arguments(
        self,
        caller: types.FunctionType,
        owner: Place | None,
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
            if place.variable and any(
                each in uses.changes or changes(place.value, each.last_name)
                for each in own
                if len(each.steps) == 1
            ):
                self._changed(place.variable, self.written)

    def _note_write(self, function: types.FunctionType, owner: Place | None, path: Path) -> None:
        variable, rebinds, is_own = None, True, True
        if path.steps:
            place = self._follow(function, owner, path._replace(steps=path.steps[:-1]))
            target, is_module = place.value, type(place.value) is types.ModuleType
            is_class = isinstance(target, type) and not place.is_instance
            if is_module or is_class or type(target) is types.FunctionType:
                home = target.__name__ if is_module else str(target.__module__)
                is_own = user_code.is_own_module(home) if is_module else is_users(target)
                if is_own or home.partition(".")[0] not in sys.stdlib_module_names:
                    variable = _attribute_of(target, path.last_name)
            else:
                variable, rebinds = place.variable, False
        elif path.root is not Root.VARIABLE:
            variable = None if self._has_own_globals(function) else _global(function, path.name)
        elif path.name in function.__code__.co_freevars and not self._has_own_cells(function):
            variable = _cell(function, path.name)
        if variable is None:
            return
        uses = uses_in(function.__code__)
        self.writes.append(Write(variable, rebinds, only_fills=path not in uses.changes))
        if is_own and path in uses.changes:
            self.written[variable.label] = None
        elif is_own and path in uses.additions:
            self.growing.add(variable.label)

    def _variable(self, variable: Variable) -> Place:
        value = variable.get(MISSING)
        is_code = isinstance(value, type | types.ModuleType) or any(functions_in(value))
        if value is MISSING or is_code or hasattr(type(value), "__set__"):
            return Place(value)
        self.variables[variable.label] = variable
        return Place(value, variable)

    def _root(self, function: types.FunctionType, owner: Place | None, path: Path) -> Place:
        name, code = path.name, function.__code__
        if path.root is Root.IMPORT:
            name = module_named(function, name)
            self.foreign.update(dict.fromkeys(effects.foreign_in_module(name)))
            return Place(sys.modules.get(name, MISSING))
        if path.root is Root.GLOBAL:
            if name not in function.__globals__:
                self.builtins.add(name)
            if self._has_own_globals(function):
                return Place(function.__globals__.get(name, MISSING))
            return self._variable(_global(function, name))
        if path.root is not Root.VARIABLE:
            return Place(MISSING)
        if name in code.co_freevars:
            cell = _cell(function, name)
            return (
                Place(cell.get(MISSING)) if self._has_own_cells(function) else self._variable(cell)
            )
        if owner is not None and code.co_argcount and name == code.co_varnames[0]:
            return owner
        named = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(named, reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        if owner is None and "<" in code.co_qualname:  # A snapshot holds these too.
            return Place(defaults.get(name, MISSING))
        label = f"the default {name} of {function.__qualname__}"
        return self._variable(Variable(label, defaults, name))

    def _follow(self, function: types.FunctionType, owner: Place | None, path: Path) -> Place:
        place = before = self._root(function, owner, path)
        container = None
        for step in path.steps:
            if step == RESULT:
                place = self._result(place, before)
            elif step == PICKED:  # Of an array, it may be a copy.
                place = Place(MISSING) if isinstance(container, np.ndarray) else place
            elif is_item(step):
                container, place = place.value, self._item(place, step)
            else:
                before, place = place, self._attribute(place, step)
        return place

    def _result(self, called: Place, owner: Place) -> Place:
        """The variable that a call returns, as that of a singleton or a cache does."""
        member = called.value
        if isinstance(member, type):
            member, owner = inspect.getattr_static(member, "__new__"), called
        for function in filter(is_users, functions_in(member)):
            if hasattr(type(member), "cache_clear"):
                return Place(None, _cache_of(function, member))
            if function not in self._results:
                self._results[function] = Place(MISSING)  # It may call itself.
                bound = owner if isinstance(owner.value, type) else None
                for path in uses_in(function.__code__).returns:
                    is_passed = path.root is Root.VARIABLE and not path.steps
                    if not is_passed and (place := self._follow(function, bound, path)).variable:
                        self._results[function] = place
            return self._results[function]
        return Place(MISSING)

    def _item(self, place: Place, step: str) -> Place:
        return place.item(step)

    def _attribute(self, place: Place, name: str) -> Place:
        value = place.value
        if value is None or value is MISSING:
            return place
        if type(value) is types.ModuleType:
            if user_code.is_own_module(value.__name__):
                return self._variable(_attribute_of(value, name))
            return Place(vars(value).get(name, MISSING))
        if name == "__class__":
            return Place(value if place.is_instance else type(value))
        if isinstance(value, type):
            bases = [base for base in value.__mro__ if is_users(base)]
            holder = next((base for base in bases if name in vars(base)), None)
            if holder is None:
                return Place(MISSING)
            variable = _attribute_of(holder, name)
            if place.is_instance and any(name in assigned_by(base) for base in bases):
                self.shadowed[variable.label] = variable
                return Place(MISSING)
            if type(member := vars(holder)[name]) is classmethod:
                self._add_function(member, Place(value))
            return self._variable(variable)
        if place.variable:
            if changes(value, name):
                self._changed(place.variable, self.written)
            if name == "sample" and isinstance(value, gym.Space):
                self._changed(place.variable, self.spaces_sampled)
        if is_users(type(value)) and not self._skips(type(value)):
            self._add_function(inspect.getattr_static(type(value), name, None), place)
        return place._replace(value=dict_of(value).get(name))

    def _note(self, place: Place, path: Path) -> None:
        value, cls = place.value, type(place.value)
        if path.last_name in effects.LIBRARY_LOADERS:
            self.foreign[f"a library that it loads with {path.last_name}"] = None
        if value is MISSING or value is None or place.is_instance:
            return
        self.foreign.update(dict.fromkeys(effects.foreign_in(value, path.last_name)))
        if place.variable and cls.__name__ == "MjData":  # Every use of it steps it, or reads that.
            self._changed(place.variable, self.written)
        if place.variable and is_users(cls) and not self._skips(cls):
            for name in ("__call__", "__getitem__", "__enter__"):
                self._add_function(inspect.getattr_static(cls, name, None), place)
        if isinstance(value, CONTAINERS):  # Any function in a table may be called.
            for item in items_of(value):
                self._add_function(item, None)
        called = value.func if cls is functools.partial else value
        owner = getattr(called, "__self__", None) if inspect.isroutine(called) else None
        bound = Variable.for_object(path.name, owner) if path.root is Root.GLOBAL else None
        if is_generator(owner) or (place.variable and is_generator(value)):
            if variable := place.variable or bound:
                self._changed(variable, self.generators)
        elif isinstance(value, type):
            if is_users(value):
                self._add_class(value, constructed=path.last_name != "__class__")
        elif cls is types.MethodType and is_users(type(owner)):
            self._add_function(value, Place(owner, bound))
        elif not path.steps or path.root is not Root.VARIABLE:
            self._add_function(value, None)
