"""Noticing what a rollout's policy has lost on its way to the workers.

Code that workers can import, or already have, travels by name. It then reads their copies of its
globals and class attributes, which miss what the script has changed. And each worker's copy of a
captured generator gives the same numbers.
"""

import random
import types
from collections.abc import Container, Iterator
from typing import Any

import numpy as np

from ringstep._checks import script_changes, user_code

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if type(inner) is types.CodeType:
            yield from _names_in(inner)


def _is_own(definition: Any) -> bool:
    return user_code.is_own_module(str(getattr(definition, "__module__", "")))


def _variables(definition: Any, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """The globals and class attributes that it, and the user's code that it names, can read."""
    if id(definition) in seen or not _is_own(definition):
        return
    seen.add(id(definition))
    if isinstance(definition, type):
        label, found = definition.__name__, user_code.variables(vars(definition))
        found += [("", each) for each in (*definition.__bases__, vars(definition).get("__call__"))]
    else:
        names = set(_names_in(definition.__code__))
        label = definition.__module__.replace("__mp_main__", "__main__")
        found = [each for each in user_code.variables(definition.__globals__) if each[0] in names]
    for name, value in found:
        value = (
            getattr(value, "__func__", value)
            if type(value) in (staticmethod, classmethod)
            else value
        )
        if isinstance(value, type | types.FunctionType):
            yield from _variables(value, seen)
        elif name:
            yield f"{label}.{name}", value


def summarize(definitions: list[Any]) -> dict[str, int]:
    seen: set[int] = set()
    found = (each for definition in definitions for each in _variables(definition, seen))
    return {name: script_changes.digest(value) for name, value in found}


class PolicyParts:
    """In the caller: notes the objects of a policy, while it is pickled.

    `known`: the classes that go by name though workers cannot import them.
    """

    def __init__(self, known: Container[Any], names_scripts_classes: bool) -> None:
        self._known, self._names_scripts_classes = known, names_scripts_classes
        self.named: list[Any] = []
        self.generators = 0

    def note(self, obj: Any) -> None:
        if isinstance(obj, _GENERATORS):
            self.generators += 1
        elif (
            isinstance(obj, type | types.FunctionType) and _is_own(obj) and self._goes_by_name(obj)
        ):
            self.named.append(obj)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled after the policy, it arrives as the arguments of `disagreement`."""
        named = list(self.named)
        return tuple, ([named, summarize(named)],)

    def _goes_by_name(self, obj: Any) -> bool:
        if obj.__module__ != "__main__" and "<" not in obj.__qualname__:
            return True
        return isinstance(obj, type) and (obj in self._known or self._names_scripts_classes)


def disagreement(definitions: list[Any], callers: dict[str, int]) -> str | None:
    """In a worker. `callers`: what `summarize` gave there."""
    own = summarize(definitions)
    names = [name for name, digest in callers.items() if own.get(name, digest) != digest]
    return f"the policy sees another {', '.join(names[:3])} in its workers" if names else None
