"""What the code of one built env may write outside the env, also by way of its attributes."""

import functools
import importlib.util
import inspect
import sys
import types
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.registration import EnvSpec

from ringstep._checks import effects, user_code
from ringstep._checks.code_scan import CodeScan
from ringstep._checks.code_uses import COPY, ITEM, SLICE, Path, Root, uses_in
from ringstep._checks.fingerprint import is_scalar
from ringstep._checks.functions import functions_in, is_users, module_named
from ringstep._checks.outer_variables import CONTAINERS, MISSING, Place, Variable, Write, items_of
from ringstep._codec.introspection import dict_of

_DEEPEST = 3
_CHANGING_NAMES = set().union(*effects.CHANGING_METHODS.values()) - {"get"}


class BuiltEnv(NamedTuple):
    """An env as its factory has left it."""

    factory: Any
    classes: Iterable[type] = ()  # of what it holds
    functions: Iterable[Any] = ()  # that it holds
    held: Callable[[], Iterable[Any]] = tuple  # gives all that it holds

    def key(self) -> frozenset[Any]:
        """The same for envs that have the same code of the user's, and empty if they have none."""
        parts = [*self.classes, *self.functions, *_callables_in(self.factory)]
        return frozenset(
            (each.__module__, each.__qualname__) if isinstance(each, type) else each.__code__
            for part in parts
            for each in (part.__mro__ if isinstance(part, type) else functions_in(part))
            if is_users(each)
        )


def can_change(value: Any) -> bool:
    if type(value) is tuple:
        return any(map(can_change, items_of(value)))
    is_code = isinstance(value, type | types.ModuleType) or hasattr(type(value), "__get__")
    return not (value is MISSING or is_code or is_scalar(value) or isinstance(value, np.generic))


def _parts(value: Any, depth: int = _DEEPEST) -> Iterator[Any]:
    """The value and what lies in it, as far as those can change."""
    if not can_change(value):
        return
    yield value
    inner = dict_of(value) if is_users(type(value)) else value
    for each in items_of(inner) if depth and isinstance(inner, CONTAINERS) else ():
        yield from _parts(each, depth - 1)


def _note_parts(variable: Variable, outside: dict[int, Variable]) -> None:
    for part in _parts(variable.value):
        outside.setdefault(id(part), Variable.for_object(variable.label, part))


def _callables_in(factory: Any, depth: int = _DEEPEST + 1) -> Iterator[Any]:
    """The factory, and what it has been given to call: by functools.partial, or by a library."""
    cls = type(factory)
    parts: tuple[Any, ...] = ()
    if issubclass(cls, functools.partial):
        parts = factory.func, factory.args, factory.keywords
    elif issubclass(cls, EnvSpec) and isinstance(name := factory.entry_point, str):
        module, _, name = name.partition(":")
        parts = (dict_of(sys.modules.get(module)).get(name),)
    elif issubclass(cls, EnvSpec):
        parts = (factory.entry_point,)
    elif cls is types.FunctionType and not is_users(factory):
        parts = tuple(Variable("", each, "").value for each in factory.__closure__ or ())
    elif cls in (list, tuple, dict):
        parts = tuple(items_of(factory))
    elif callable(factory):
        yield factory if isinstance(factory, type) or any(functions_in(factory)) else cls
    for each in parts if depth else ():
        yield from _callables_in(each, depth - 1)


def _class_attributes(obj: Any) -> Iterator[Variable]:
    """Those that the object has no attribute of its own for, and that its reset does not assign."""
    hidden = set(dict_of(obj))
    for base in type(obj).__mro__:
        for function in functions_in(vars(base).get("reset")):
            uses = uses_in(function.__code__)
            in_place = {each.steps[-2] for each in uses.possible_writes if each.steps[1:]}
            hidden |= {name for name, _ in uses.assignments} - in_place
        for name, value in vars(base).items():
            if name not in hidden and not name.startswith("__") and can_change(value):
                yield Variable(f"{base.__qualname__}.{name}", base, name)
        hidden |= vars(base).keys()


class _Follower(CodeScan):
    """`aliases`: where an attribute of a name, or a parameter, may lead. It adds to them.

    `outside`: by id, the objects that lie in a variable or in another env.
    """

    never_followed = CodeScan.never_followed | {"render", "close"}

    def __init__(
        self,
        entries: Iterable[str],
        code: list[Any],
        aliases: dict[str, Place],
        outside: dict[int, Variable],
    ) -> None:
        self._aliases, self._outside = aliases, outside
        self.named: list[Variable] = []  # also those that hold code, or nothing yet
        self.sets_surroundings = False
        classes = [each for each in code if isinstance(each, type)]
        own = [each for each in classes if any(map(is_users, each.__mro__))]
        functions = [each for each in code if any(map(is_users, functions_in(each)))]
        never: Any = lambda _: False  # noqa: E731
        super().__init__(entries, own, functions, never, never, never)

    def _variable(self, variable: Variable) -> Place:
        self.named.append(variable)
        place = super()._variable(variable)
        if place.variable and id(place.value) not in self._outside:
            _note_parts(variable, self._outside)
        return place

    def _root(self, function: types.FunctionType, owner: Place | None, path: Path) -> Place:
        if path.root is Root.IMPORT and _is_yet_to_import(
            name := module_named(function, path.name)
        ):
            self.foreign[f"the module {name}, which they import only as they run"] = None
        place = super()._root(function, owner, path)
        if path.root is Root.VARIABLE and place is not owner:
            return self._aliases.get(_parameter(function, path.name), place)
        return place

    def _note_arguments(
        self,
        caller: types.FunctionType,
        owner: Place | None,
        called: Path,
        arguments: tuple[Path, ...],
    ) -> None:
        """A parameter becomes an alias of what it is given."""
        member = self._follow(caller, owner, called).value
        is_class = isinstance(member, type)
        member = inspect.getattr_static(member, "__init__") if is_class else member
        for function in filter(is_users, functions_in(member)):
            code = function.__code__
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            is_bound = is_class or names[:1] in (("self",), ("cls",))
            for name, argument in zip(names[is_bound:], arguments, strict=False):
                if self._leads_outside(place := self._follow(caller, owner, argument)):
                    self._aliases.setdefault(_parameter(function, name), place)

    def _located(self, place: Place) -> Place:
        if place.variable is None and (variable := self._outside.get(id(place.value))):
            return Place(place.value, variable)
        return place

    def _item(self, place: Place, step: str) -> Place:
        if step == ITEM and place.variable is None and isinstance(place.value, CONTAINERS):
            outside = (each for each in items_of(place.value) if id(each) in self._outside)
            return self._located(Place(next(outside, None)))
        item = super()._item(place, step)
        return item if step in (COPY, SLICE) else self._located(item)

    def _attribute(self, place: Place, name: str) -> Place:
        is_unknown = place.variable is None and (place.value is None or place.value is MISSING)
        if (place.is_instance or is_unknown) and name in self._aliases:
            return self._aliases[name]
        if place.variable and place.variable.is_cache and name in _CHANGING_NAMES:
            self.writes.append(Write(place.variable))
        return self._located(super()._attribute(place, name))

    def _leads_outside(self, place: Place) -> bool:
        if place.variable:
            return place.variable.is_cache or can_change(place.value)
        return isinstance(place.value, CONTAINERS) and bool(self._item(place, ITEM).variable)

    def _read(self, function: types.FunctionType, owner: Place | None) -> None:
        super()._read(function, owner)
        if not is_users(function):
            return
        uses = uses_in(function.__code__)
        for name, path in uses.assignments:
            place = self._follow(function, owner, path)
            if self._leads_outside(place):
                self._aliases.setdefault(name, place)
        for path in uses.possible_writes:
            place = self._follow(function, owner, path._replace(steps=path.steps[:-1]))
            if place.variable and effects.changes_in_place(place.value):
                self.writes.append(Write(place.variable))
        for path in uses.writes:
            if path.name == "globals":
                label = f"the globals of {function.__module__}"
                self.writes.append(Write(Variable(label, function.__globals__, ITEM), True))
        self.sets_surroundings |= any(map(_sets_surroundings, uses.reads)) or any(
            "environ" in (path.name, *path.steps) for path in uses.writes
        )


def _parameter(function: types.FunctionType, name: str) -> str:
    return f"{function.__module__}.{function.__qualname__}({name})"


def _is_yet_to_import(module: str) -> bool:
    """Whether it is one of the user's, whose code cannot be read since it has not been loaded."""
    package = module.partition(".")[0]
    if module in sys.modules or not package:
        return False
    if package in sys.modules:
        return user_code.is_own_module(package)
    spec = importlib.util.find_spec(package)
    return bool(spec and spec.origin and user_code.is_own_file(spec.origin, package))


def _sets_surroundings(path: Path) -> bool:
    *_, before, last = "", path.name, *path.steps
    return last in ("chdir", "putenv") or (before == "environ" and last in ("update", "pop"))


def call_may_write(classes: Iterable[type], target: Any) -> bool:
    """`target`: the name of a method or a property of these classes, or a function."""
    names, functions = ([target], []) if isinstance(target, str) else ([], [target])
    return bool(_Follower(names, [*classes, *functions], {}, {}).writes)


class EnvWrites:
    """`of_others`: the ids of what the worker's earlier envs hold."""

    def __init__(self, built: BuiltEnv, of_others: Container[Any]) -> None:
        self.held = [each for each in built.held() if can_change(each)]
        self._code = [*built.classes, *built.functions]
        specs = [each for each in self.held if type(each) is EnvSpec]
        makers = list(_callables_in([built.factory, *specs]))
        objects = [each for each in self.held if any(map(is_users, type(each).__mro__))]
        self._aliases = {
            each.name: Place(each.value, each)
            for obj in {type(obj): obj for obj in objects}.values()
            for each in _class_attributes(obj)
        }
        self._outside: dict[int, Variable] = {}
        self._of_objects: set[str] = set()  # the aliases that were seen, and not read from code
        followed: dict[str, Place] | None = None
        # An alias may lead to more code, and that to another alias.
        while followed is None or any(
            followed.get(name) is not each for name, each in self._aliases.items()
        ):
            followed = dict(self._aliases)
            self.whole = self._follow(["__init__"], makers)
            self._find_aliases(objects, of_others)

    @functools.cached_property
    def running(self) -> _Follower:
        """Without what only builds the env."""
        return self._follow([], [])

    def _follow(self, entries: list[str], code: list[Any]) -> _Follower:
        entries = ["reset", "step", *entries]
        return _Follower(entries, [*self._code, *code], self._aliases, self._outside)

    def _find_aliases(self, objects: list[Any], of_others: Container[Any]) -> None:
        for variable in self.whole.shadowed.values():
            _note_parts(variable, self._outside)
        for obj in objects:
            for name, value in dict_of(obj).items():
                for part in _parts(value, depth=1):
                    if id(part) in of_others:
                        label = f"{type(obj).__name__}.{name}, which is one object in several envs"
                        self._outside.setdefault(id(part), Variable.for_object(label, part))
                    if id(part) in self._outside and name not in self._of_objects:
                        self._of_objects.add(name)
                        self._aliases[name] = Place(value, self._outside.get(id(value)))
