"""Recognizes variables that the user's code sets on first use, by reading its bytecode.

A worker runs that code too, so it must keep the import's value and not get the script's.
"""

import dis
import functools
import itertools
import re
import sys
import types
from collections.abc import Iterator, Set
from typing import Any, NamedTuple

from ringstep._checks import simulators, user_code
from ringstep._checks.code_uses import Path, Root, uses_in

# Of the standard library, only these modules and the functions with such names set anything up.
_STARTING = {"threading", "subprocess", "ctypes"}
_CONFIGURING = re.compile(r"(add|set|register|signal|basicConfig)\w*")


def _is_part_of_test(step: dis.Instruction) -> bool:
    """Whether it may come between a name's load and the jump, in a test for None, False or 0."""
    if step.opname.startswith(("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT")):
        return step.argval in (None, 0)
    is_operator = step.opname in ("TO_BOOL", "IS_OP", "BINARY_SUBSCR", "EXTENDED_ARG")
    return is_operator or step.argrepr in ("==", "!=", "bool(==)", "bool(!=)", "[]")


class _Function(NamedTuple):
    function: Any
    steps: list[dis.Instruction]

    @property
    def tested(self) -> set[Any]:
        """The names and the constant keys that it tests for None, False or 0."""
        steps = list(itertools.filterfalse(_is_part_of_test, self.steps))
        return {
            each.argval
            for each, after in itertools.pairwise(steps)
            if after.opname.startswith("POP_JUMP") and type(each.argval) is str
        }

    def stored(self, in_self: bool) -> set[Any]:
        """The names and the constant keys that it assigns, other than straight from a parameter.

        `in_self`: whether attributes of `self` count. They cannot be a class's or a module's.
        """
        code, found = self.function.__code__, set()
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        for at, each in enumerate(self.steps):
            if each.opname == "STORE_GLOBAL" and self.steps[at - 1].argval not in parameters:
                found.add(each.argval)
            elif each.opname == "STORE_SUBSCR" and type(key := self.steps[at - 1].argval) is str:
                found.add(key)
        uses = uses_in(code)
        attributes = {
            path.last_name
            for path in uses.writes
            if in_self or path[1:] != ("self", path.steps[:1])
        }
        return found | attributes & {
            name
            for name, value in uses.assignments
            if not (value.root is Root.VARIABLE and not value.steps)
        }

    def _library_of(self, path: Path) -> str:
        root = self.function.__globals__.get(path.name) if path.root is Root.GLOBAL else None
        if path.root is Root.IMPORT or type(root) is types.ModuleType:
            module = path.name if root is None else root.__name__
        else:
            module = str(getattr(root, "__module__", "builtins")) if callable(root) else "builtins"
        return "builtins" if user_code.is_own_module(module) else module.partition(".")[0]

    @property
    def sets_up(self) -> bool:
        """Whether it calls a simulator, or calls a library and drops the result."""
        uses = uses_in(self.function.__code__)
        return any(map(self._has_effect, uses.statements)) or any(
            simulators.named(self._library_of(each)) for each, _ in uses.calls
        )

    def _has_effect(self, result: Path) -> bool:
        library, name = self._library_of(result), (result.name, *result.steps)[-2]
        if library in ("builtins", "numpy"):
            return False
        is_standard = library in sys.stdlib_module_names and library not in _STARTING
        return not is_standard or bool(_CONFIGURING.fullmatch(name))


@functools.lru_cache(4096)
def _read(function: types.FunctionType) -> _Function:
    return _Function(function, list(dis.get_instructions(function)))


@functools.lru_cache(1)
def _groups(modules: tuple[str, ...]) -> list[list[types.FunctionType]]:
    """Each function of these modules, followed by those that it names."""
    by_name: dict[str, set[types.FunctionType]] = {}
    for module in modules:
        members = list(vars(sys.modules[module]).values())
        for cls in [each for each in members if issubclass(type(each), type)]:
            if vars(cls).get("__module__") == module:
                members += vars(cls).values()
        for member in members:
            for function in filter(user_code.is_users, user_code.functions_in(member)):
                by_name.setdefault(function.__name__, set()).add(function)
    return [
        [function, *(each for name in function.__code__.co_names for each in by_name.get(name, ()))]
        for functions in by_name.values()
        for function in functions
    ]


def _with_callees(name: str) -> Iterator[list[_Function]]:
    """Those of `_groups` whose code mentions this name."""
    for group in _groups(tuple(user_code.own_modules())):
        if any(name in (*each.__code__.co_names, *each.__code__.co_consts) for each in group):
            yield list(map(_read, group))


def _stored(group: list[_Function], in_self: bool = True) -> set[Any]:
    return set().union(*(each.stored(in_self) for each in group))


def is_cache(place: str) -> bool:
    """Whether code fills it behind a test, as `if NAME is None: NAME = load()` does.

    `place` is such as `maps.CACHE['hills']` or `maps.Loader.connection`.
    """
    name = re.sub(r"\[.*", "", place).rpartition(".")[2]
    for group in _with_callees(name):
        code, stored = group[0].function.__code__, _stored(group)
        if "[" not in place:
            if name in stored and not stored.isdisjoint(group[0].tested):
                return True
        elif name in code.co_names and (
            "setdefault" in code.co_names
            or (
                sum(each.argval == name for each in group[0].steps) > 1
                and any(each.opname == "STORE_SUBSCR" for each in group[0].steps)
            )
        ):
            return True
    return False


def is_guard(name: str, unsent: Set[Any], of_object: bool) -> bool:
    """Whether it is a flag that guards set-up code, as in `if not done: library.init()`.

    A worker has yet to run that code, so it must not get the script's value. Code counts as set-up
    too if it fills one of the variables `unsent`, whose values cannot be sent. `of_object`: the
    flag is an instance's attribute or an item, and no variable of a class or a module.
    """
    return any(
        name in group[0].tested
        and name in (stored := _stored(group, of_object))
        and (not stored.isdisjoint(unsent) or any(each.sets_up for each in group))
        for group in _with_callees(name)
    )
