"""Finds what an env's code reads and writes outside the env's own attributes.

The scan starts from some of the env's methods, and goes on to whatever their code names. It reads
only the user's own modules. The isolation checks and snapshots both rely on it.
"""

import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym

from ringstep._checks import effects, simulators
from ringstep._checks.aliases import Aliases, parameter_key
from ringstep._checks.change_detection import checksum_of
from ringstep._checks.code_uses import ITEM, Path, Root, parameters_of, uses_in
from ringstep._checks.outer_variables import CONTAINERS, Target, Variable, Write, items_of
from ringstep._checks.path_resolver import PathResolver, Scope
from ringstep._checks.user_code import functions_in, is_own_module, is_users
from ringstep._codec.objects import MISSING

_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_NEVER_IN_STEPS = {*_CONSTRUCTORS, "__del__", "__repr__", "__str__", "__init_subclass__"}


class CodeScan:
    """Scans the methods of `classes` that `entries` names, and `functions`.

    The type of an object is often unknown, so a method is also scanned if any scanned code uses an
    attribute of its name. `skips` says which classes to leave out, and `ignored` which methods.
    The other arguments are PathResolver's.
    """

    def __init__(
        self,
        entries: Iterable[str],
        classes: Iterable[type],
        functions: Iterable[types.FunctionType],
        skips: Callable[[type], bool] = lambda _: False,
        has_own_globals: Callable[[types.FunctionType], bool] = lambda _: False,
        has_own_cells: Callable[[types.FunctionType], bool] = lambda _: False,
        aliases: Aliases | None = None,
        ignored: Iterable[str] = (),
    ) -> None:
        resolver = PathResolver(self._note_attribute, has_own_globals, has_own_cells, aliases)
        self.names = set(entries)  # of the attributes that the code uses
        self.builtins: set[str] = set()
        self.sets_environ = False  # or the working directory
        self.named, self.variables = resolver.named, resolver.variables
        self.shadowed, self.imports = resolver.shadowed, resolver.imports
        self.caches: list[Variable] = []
        self.writes: list[Write] = []  # to any outer variable, a library's too
        # The labels of the user's variables that the code changes. These dicts are ordered sets.
        self.written: dict[str, None] = {}
        self.generators: dict[str, None] = {}  # by drawing from them
        self.spaces_sampled: dict[str, None] = {}
        self.growing: set[str] = set()  # dicts that it adds keys to
        self.opaque: dict[str, None] = {}  # objects whose changes cannot be seen
        self.foreign: dict[str, None] = {}  # descriptions of state that lies outside Python
        self._resolver, self._aliases, self._skips = resolver, aliases, skips
        self._ignored = _NEVER_IN_STEPS.union(ignored)
        self._prefixes: set[str] = set()  # of the names that the code may give to getattr
        self._classes: dict[type, None] = {}
        self._done: set[tuple[int, int]] = set()
        self._waiting: list[Scope] = []
        for cls in classes:
            self._add_class(cls, constructed="__init__" in self.names)
        for function in functions:
            self._add_function(function, None)
        self._run()
        del self._resolver  # It refers back, and the cycle would keep the env's objects alive.

    def _run(self) -> None:
        while True:
            for cls in list(self._classes):
                self._add_methods(cls, self._may_be_called)
            if not self._waiting:
                break
            while self._waiting:
                if is_users((scope := self._waiting.pop()).function):
                    self._scan(scope)
                else:  # A library's method may call those of the user's subclass.
                    self.names.update(set(scope.function.__code__.co_names) - {"render", "close"})
        for module in sorted(self.imports):
            if foreign := "OpenGL" if effects.is_opengl(module) else simulators.named(module):
                self.foreign[foreign] = None
        for cache in self.caches:
            if effects.caches_draws(cache.value):
                self._changed(cache, self.written)
            elif effects.is_for_each_env(cache.value) or "cache_clear" in self.names:
                self.written[cache.label] = None

    def _may_be_called(self, name: str) -> bool:
        return name not in self._ignored and (
            name in self.names or name.startswith(("__", *self._prefixes))
        )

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
                self._add_function(member, Target(cls, None, not takes_class) if is_bound else None)

    def _add_methods_of(self, obj: Target, *names: str) -> None:
        if is_users(cls := type(obj.value)) and not self._skips(cls):
            for name in names:
                self._add_function(inspect.getattr_static(cls, name, None), obj)

    def _add_function(self, member: Any, owner: Target | None) -> None:
        if type(member) is types.MethodType and isinstance(member.__self__, type):
            owner = Target(member.__self__)
        for function in functions_in(member):
            key = id(function), 0 if owner is None else id(owner.value)
            if key not in self._done:
                self._done.add(key)
                self._waiting.append(Scope(function, owner))
                if is_users(function):
                    self._note_decorator(member, function)

    def _note_decorator(self, member: Any, function: types.FunctionType) -> None:
        wrapper = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if hasattr(type(wrapper), "cache_clear"):
            self.caches.append(Variable.of_cache(function, wrapper))
        if effects.draws_in_numba(wrapper, function):
            self.foreign[f"{effects.NUMBAS_GENERATOR}, in {function.__qualname__}"] = None

    def _scan(self, scope: Scope) -> None:
        function, resolve = scope.function, functools.partial(self._resolver.resolve, scope)
        uses = uses_in(function.__code__)
        for path in uses.reads:
            self.names.update(path.steps)
            self._note_value(resolve(path), path)
            if path.root is Root.GLOBAL and path.name not in function.__globals__:
                self.builtins.add(path.name)
        for path in uses.writes:
            self.names.update(path.steps)
            self._note_write(scope, path)
        for called, arguments in uses.calls:
            if arguments:
                self._note_call(scope, resolve(called).value, arguments)
        for result in uses.statements:
            if result.parent.steps:
                self._note_dropped_result(resolve(result.parent.parent), result.parent.last_name)
        if self._aliases:  # Only the isolation checks have them, and need the rest of this block.
            for name, value in uses.assignments:
                self._aliases.add(name, resolve(value))
            for target in (resolve(path.parent) for path in uses.possible_writes):
                if target.variable and effects.changes_in_place(target.value):
                    self.writes.append(Write(target.variable))
            self.sets_environ |= effects.sets_environ(uses)
        if Path(Root.GLOBAL, "getattr") in uses.reads:
            texts = (each for each in function.__code__.co_consts if type(each) is str)
            self._prefixes.update(each for each in texts if len(each) > 1 and each.isidentifier())

    def _note_attribute(self, owner: Target, name: str, attribute: Target) -> None:
        value, variable = owner.value, owner.variable
        if isinstance(value, type):
            if type(attribute.value) is classmethod:
                self._add_function(attribute.value, Target(value))
            return
        if variable and variable.is_cache and name in effects.CHANGING_NAMES:
            self.writes.append(Write(variable))  # The type of a cached result is unknown.
        if variable and effects.changes(value, name):
            self._changed(variable, self.written)
        if variable and name == "sample" and isinstance(value, gym.Space):
            self._changed(variable, self.spaces_sampled)
        self._add_methods_of(owner, name)

    def _note_value(self, target: Target, path: Path) -> None:
        value, cls, variable = target.value, type(target.value), target.variable
        if path.last_name in effects.LIBRARY_LOADERS:
            self.foreign[f"a library that it loads with {path.last_name}"] = None
        if value is MISSING or value is None or target.is_instance:
            return
        if foreign := effects.foreign_in(value, path.last_name):
            self.foreign[foreign] = None
        if variable and cls.__name__ == "MjData":  # Code that names one steps it, or reads a step.
            self._changed(variable, self.written)
        if variable:
            self._add_methods_of(target, "__call__", "__getitem__", "__enter__")
        if isinstance(value, CONTAINERS):  # Any function in a table may be called.
            for item in items_of(value):
                self._add_function(item, None)
        # A global may hold a bound method, as after `draw = Random(0).random`.
        called = value.func if cls is functools.partial else value
        owner = getattr(called, "__self__", None) if inspect.isroutine(called) else None
        bound = Variable.for_object(path.name, owner) if path.root is Root.GLOBAL else None
        if effects.is_generator(owner) or (variable and effects.is_generator(value)):
            if variable := variable or bound:
                self._changed(variable, self.generators)
        elif isinstance(value, type):
            if is_users(value):
                self._add_class(value, constructed=path.last_name != "__class__")
        elif cls is types.MethodType and is_users(type(owner)):
            self._add_function(value, Target(owner, bound))
        elif not path.steps or path.root is not Root.VARIABLE:
            self._add_function(value, None)

    def _note_write(self, scope: Scope, path: Path) -> None:
        if path.name == "globals":  # as in `globals()[name] = x`
            label = f"the globals of {scope.function.__module__}"
            self.writes.append(Write(Variable(label, scope.function.__globals__, ITEM), True))
        rebinds, is_own = True, True
        if not path.steps:
            variable = self._resolver.outer_variable(scope.function, path)
        else:
            value, variable, is_instance = self._resolver.resolve(scope, path.parent)
            is_module = type(value) is types.ModuleType
            is_class = isinstance(value, type) and not is_instance
            if rebinds := is_module or is_class or type(value) is types.FunctionType:
                module = value.__name__ if is_module else str(value.__module__)
                is_own = is_own_module(module) if is_module else is_users(value)
                if not is_own and module.partition(".")[0] in sys.stdlib_module_names:
                    return
                variable = Variable.of_attribute(value, path.last_name)
        if variable is None:
            return
        uses = uses_in(scope.function.__code__)
        self.writes.append(Write(variable, rebinds, only_fills=path not in uses.changes))
        if is_own and path in uses.changes:
            self.written[variable.label] = None
        elif is_own and path in uses.additions:
            self.growing.add(variable.label)

    def _note_call(self, scope: Scope, called: Any, arguments: tuple[Path, ...]) -> None:
        """A function of the user's may change a variable that it gets as an argument."""
        is_class = isinstance(called, type)
        member = inspect.getattr_static(called, "__init__") if is_class else called
        for function in filter(is_users, functions_in(member)):
            names = parameters_of(function.__code__)
            is_bound = is_class or names[:1] in (("self",), ("cls",))
            for name, argument in zip(names[is_bound:], arguments, strict=False):
                target = self._resolver.resolve(scope, argument)
                if self._aliases:
                    self._aliases.add(parameter_key(function, name), target)
                elif (
                    function is called
                    and (variable := target.variable)
                    and effects.changes_argument(function.__code__, name, target.value)
                ):
                    self._changed(variable, self.written)

    def _note_dropped_result(self, owner: Target, method: str) -> None:
        """A library's code is not scanned, but `STATISTICS.update(x)` is there for its effect."""
        if owner.variable and effects.is_called_to_change(owner.value, method):
            if checksum_of(owner.value) is not None:
                self._changed(owner.variable, self.written)
            else:
                self.opaque[owner.variable.label] = None
