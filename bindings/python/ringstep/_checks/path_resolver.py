"""Finds the object that a path in a function's code refers to, without running any of that code."""

import contextlib
import importlib.util
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ringstep._checks.aliases import Aliases, parameter_key
from ringstep._checks.code_uses import PICKED, RESULT, Path, Root, is_item, uses_in
from ringstep._checks.outer_variables import Target, Variable
from ringstep._checks.user_code import assigned_by, functions_in, is_own_module, is_users
from ringstep._codec.objects import MISSING, dict_of


class Scope(NamedTuple):
    """The function in whose code a path occurs."""

    function: Any  # mypy would take a FunctionType here for a method
    owner: Target | None = None  # of a method: what `self` or `cls` refers to


class PathResolver:
    """Records the variables and the imports that paths pass through, and follows any `aliases`.

    `on_attribute` gets each attribute that is read: its owner, its name and what it refers to.
    The other two say whether a function's globals, and the variables that it closes over, belong
    to a single env. Those are then no outer variables.
    """

    def __init__(
        self,
        on_attribute: Callable[[Target, str, Target], None],
        has_own_globals: Callable[[types.FunctionType], bool],
        has_own_cells: Callable[[types.FunctionType], bool],
        aliases: Aliases | None,
    ) -> None:
        self.named: list[Variable] = []
        self.variables: dict[str, Variable] = {}  # those of them that hold data, by their labels
        self.shadowed: dict[str, Variable] = {}  # class attributes that instances assign too
        self.imports: set[str] = set()
        self._on_attribute, self._aliases = on_attribute, aliases
        self._has_own_globals, self._has_own_cells = has_own_globals, has_own_cells
        self._results: dict[types.FunctionType, Target] = {}

    def resolve(self, scope: Scope, path: Path) -> Target:
        target = self._root(scope, path)
        if self._aliases and path.root is Root.VARIABLE and target is not scope.owner:
            target = self._aliases.targets.get(parameter_key(scope.function, path.name), target)
        owner, container = target, None
        for step in path.steps:
            if step == RESULT:
                target = self._result(target, owner)
            elif step == PICKED:  # An array that is indexed by a mask gives a copy.
                target = Target(MISSING) if isinstance(container, np.ndarray) else target
            elif is_item(step):
                container = target.value
                target = self._aliases.item(target, step) if self._aliases else target.item(step)
            else:
                owner, target = target, self._alias_or_attribute(target, step)
        return target

    def outer_variable(self, function: types.FunctionType, path: Path) -> Variable | None:
        """The global or the cell that the path starts from, unless it belongs to a single env."""
        if path.root is Root.GLOBAL and not self._has_own_globals(function):
            return Variable(f"{function.__module__}.{path.name}", function.__globals__, path.name)
        is_cell = path.root is Root.VARIABLE and path.name in function.__code__.co_freevars
        if is_cell and not self._has_own_cells(function):
            return Variable.of_cell(function, path.name)
        return None

    def _variable(self, variable: Variable) -> Target:
        self.named.append(variable)
        value = variable.get(MISSING)
        is_code = isinstance(value, type | types.ModuleType) or any(functions_in(value))
        if value is MISSING or is_code or hasattr(type(value), "__set__"):
            return Target(value)
        self.variables[variable.label] = variable
        if self._aliases:
            self._aliases.add_outer(variable)
        return Target(value, variable)

    def _root(self, scope: Scope, path: Path) -> Target:
        function, name, code = scope.function, path.name, scope.function.__code__
        if variable := self.outer_variable(function, path):
            return self._variable(variable)
        if path.root is Root.IMPORT:
            with contextlib.suppress(ImportError):
                name = importlib.util.resolve_name(name, function.__globals__.get("__package__"))
            self.imports.add(name)
            return Target(sys.modules.get(name, MISSING))
        if path.root is Root.GLOBAL:
            return Target(function.__globals__.get(name, MISSING))
        if path.root is not Root.VARIABLE:
            return Target(MISSING)
        if name in code.co_freevars:
            return Target(Variable.of_cell(function, name).get(MISSING))
        if scope.owner is not None and code.co_argcount and name == code.co_varnames[0]:
            return scope.owner
        named = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(named, reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        # The defaults of a lambda or an inner function are made with it, and saved with it.
        if scope.owner is None and "<" in code.co_qualname:
            return Target(defaults.get(name, MISSING))
        label = f"the default {name} of {function.__qualname__}"
        return self._variable(Variable(label, defaults, name))

    def _result(self, called: Target, owner: Target) -> Target:
        """The variable that a call returns, as a singleton's or a cached function's does."""
        member = called.value
        if isinstance(member, type):
            member, owner = inspect.getattr_static(member, "__new__"), called
        function = next(filter(is_users, functions_in(member)), None)
        if function is None:
            return Target(MISSING)
        if hasattr(type(member), "cache_clear"):
            return Target(None, Variable.of_cache(function, member))
        if function not in self._results:
            self._results[function] = Target(MISSING)  # It may call itself.
            scope = Scope(function, owner if isinstance(owner.value, type) else None)
            for path in uses_in(function.__code__).returns:
                is_passed = path.root is Root.VARIABLE and not path.steps
                if not is_passed and (target := self.resolve(scope, path)).variable:
                    self._results[function] = target
        return self._results[function]

    def _alias_or_attribute(self, owner: Target, name: str) -> Target:
        is_unknown = owner.variable is None and (owner.value is None or owner.value is MISSING)
        if self._aliases and (owner.is_instance or is_unknown) and name in self._aliases.targets:
            return self._aliases.targets[name]
        target = self._attribute(owner, name)
        if not is_unknown:
            self._on_attribute(owner, name, target)
        return self._aliases.with_variable(target) if self._aliases else target

    def _attribute(self, owner: Target, name: str) -> Target:
        value: Any = owner.value
        if value is None or value is MISSING:
            return owner
        if type(value) is types.ModuleType:
            if is_own_module(value.__name__):
                return self._variable(Variable.of_attribute(value, name))
            return Target(vars(value).get(name, MISSING))
        if name == "__class__":
            return Target(value if owner.is_instance else type(value))
        if not isinstance(value, type):
            return owner._replace(value=dict_of(value).get(name))
        bases = [base for base in value.__mro__ if is_users(base)]
        holder = next((base for base in bases if name in vars(base)), None)
        if holder is None:
            return Target(MISSING)
        variable = Variable.of_attribute(holder, name)
        if owner.is_instance and any(name in assigned_by(base) for base in bases):
            self.shadowed[variable.label] = variable
            return Target(MISSING)
        return self._variable(variable)
