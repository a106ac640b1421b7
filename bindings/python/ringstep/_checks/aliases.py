"""Attributes and parameters that refer to an outer variable, as after `self.position = START`."""

import types
from collections.abc import Container, Iterator
from typing import Any

import numpy as np

from ringstep._checks.code_uses import COPY, ITEM, SLICE, uses_in
from ringstep._checks.outer_variables import CONTAINERS, Target, Variable, items_of
from ringstep._checks.user_code import functions_in, is_users
from ringstep._codec.objects import MISSING, dict_of, is_atom


def can_change(value: Any) -> bool:
    """Whether it is data that can be changed in place."""
    if type(value) is tuple:
        return any(map(can_change, items_of(value)))
    is_code = isinstance(value, type | types.ModuleType) or hasattr(type(value), "__get__")
    return not (value is MISSING or is_code or is_atom(value) or isinstance(value, np.generic))


def _mutable_parts(value: Any, depth: int = 3) -> Iterator[Any]:
    """The value and the objects inside it, as far as they can change."""
    if not can_change(value):
        return
    yield value
    inner = dict_of(value) if is_users(type(value)) else value
    for each in items_of(inner) if depth and isinstance(inner, CONTAINERS) else ():
        yield from _mutable_parts(each, depth - 1)


def _class_attributes(obj: Any) -> Iterator[Variable]:
    """The mutable ones that the object reads from its class, even after its reset."""
    hidden = set(dict_of(obj))
    for base in type(obj).__mro__:
        for function in functions_in(vars(base).get("reset")):
            uses = uses_in(function.__code__)
            in_place = {each.steps[-2] for each in uses.possible_writes if each.steps[1:]}
            hidden |= {name for name, _ in uses.assignments} - in_place
        for name, value in vars(base).items():
            if name not in hidden and not name.startswith("__") and can_change(value):
                yield Variable.of_attribute(base, name)
        hidden |= vars(base).keys()


def parameter_key(function: types.FunctionType, name: str) -> str:
    return f"{function.__module__}.{function.__qualname__}({name})"


class Aliases:
    """For one env. `objects`: the instances of the user's classes that it holds."""

    def __init__(self, objects: list[Any]) -> None:
        # An attribute is keyed by its name, whatever object has it; a parameter by parameter_key.
        self.targets: dict[str, Target] = {
            each.name: Target(each.value, each)
            for obj in {type(obj): obj for obj in objects}.values()
            for each in _class_attributes(obj)
        }
        self._objects = objects
        self._outer: dict[int, Variable] = {}  # by id: what lies in a variable or in another env
        self._observed: set[str] = set()  # the aliases found in the objects, rather than the code

    def add(self, key: str, target: Target) -> None:
        """Records an assignment, if a write through `key` could then reach an outer variable."""
        if target.variable:
            is_outer = target.variable.is_cache or can_change(target.value)
        else:  # A shallow copy still has the original's items.
            is_outer = isinstance(target.value, CONTAINERS) and bool(
                self.item(target, ITEM).variable
            )
        if is_outer:
            self.targets.setdefault(key, target)

    def add_outer(self, variable: Variable) -> None:
        """Remembers the objects in the variable, to know them when another path leads there."""
        if id(variable.value) not in self._outer:
            for part in _mutable_parts(variable.value):
                self._outer.setdefault(id(part), Variable.for_object(variable.label, part))

    def observe(self, of_others: Container[Any]) -> None:
        """Adds the attributes whose present values are, or directly contain, an outer object.

        `of_others`: the ids of the objects that the worker's other envs hold.
        """
        for obj in self._objects:
            for name, value in dict_of(obj).items():
                for part in _mutable_parts(value, depth=1):
                    if id(part) in of_others:
                        label = f"{type(obj).__name__}.{name}, which is one object in several envs"
                        self._outer.setdefault(id(part), Variable.for_object(label, part))
                    if id(part) in self._outer and name not in self._observed:
                        self._observed.add(name)
                        self.targets[name] = Target(value, self._outer.get(id(value)))

    def with_variable(self, target: Target) -> Target:
        if target.variable is None and (variable := self._outer.get(id(target.value))):
            return Target(target.value, variable)
        return target

    def item(self, container: Target, step: str) -> Target:
        """As Target.item, except that an unknown key leads to an outer object if there is one."""
        if step == ITEM and container.variable is None and isinstance(container.value, CONTAINERS):
            outer = (each for each in items_of(container.value) if id(each) in self._outer)
            return self.with_variable(Target(next(outer, None)))
        item = container.item(step)
        return item if step in (COPY, SLICE) else self.with_variable(item)
