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
from typing import Any

from ringstep._checks import simulators, user_code
from ringstep._checks.code_uses import LOAD_CONSTANT, Path, Root, parameters_of, uses_in

# Of the standard library, only these modules and the functions with such names set anything up.
_STARTING = {"threading", "subprocess", "ctypes"}
_CONFIGURING = re.compile(r"(add|set|register|signal|basicConfig)\w*")


def _is_part_of_test(step: dis.Instruction) -> bool:
    """Whether it may come between a name's load and the jump, in a test for None, False or 0."""
    if step.opname.startswith(LOAD_CONSTANT):
        return step.argval in (None, 0)
    is_operator = step.opname in ("TO_BOOL", "IS_OP", "BINARY_SUBSCR", "EXTENDED_ARG")
    return is_operator or step.argrepr in ("==", "!=", "bool(==)", "bool(!=)", "[]")


@functools.lru_cache(4096)
def _instructions(function: types.FunctionType) -> list[dis.Instruction]:
    return list(dis.get_instructions(function))


def _tested(function: types.FunctionType) -> set[Any]:
    """The names and the constant keys that it tests for None, False or 0."""
    steps = itertools.filterfalse(_is_part_of_test, _instructions(function))
    return {
        each.argval
        for each, after in itertools.pairwise(steps)
        if after.opname.startswith("POP_JUMP") and type(each.argval) is str
    }


def _stored(functions: list[types.FunctionType], in_self: bool = True) -> set[Any]:
    """The names and the constant keys that they assign, other than straight from a parameter.

    `in_self`: whether attributes of `self` count. They cannot be a class's or a module's.
    """
    found = set()
    for function in functions:
        uses, parameters = uses_in(function.__code__), parameters_of(function.__code__)
        for before, each in itertools.pairwise(_instructions(function)):
            if each.opname == "STORE_GLOBAL" and before.argval not in parameters:
                found.add(each.argval)
            elif each.opname == "STORE_SUBSCR" and type(before.argval) is str:
                found.add(before.argval)
        written = {
            path.last_name for path in uses.writes if in_self or path.parent.names != ("self",)
        }
        for name, value in uses.assignments:
            if name in written and (value.root is not Root.VARIABLE or value.steps):
                found.add(name)
    return found


def _library_of(function: types.FunctionType, path: Path) -> str:
    root = function.__globals__.get(path.name) if path.root is Root.GLOBAL else None
    if path.root is Root.IMPORT or type(root) is types.ModuleType:
        module = path.name if root is None else root.__name__
    else:
        module = str(getattr(root, "__module__", "builtins")) if callable(root) else "builtins"
    return "builtins" if user_code.is_own_module(module) else module.partition(".")[0]


def _sets_up(function: types.FunctionType) -> bool:
    """Whether it calls a simulator, or calls a library and drops the result."""
    uses = uses_in(function.__code__)
    for result in uses.statements:
        if (library := _library_of(function, result)) not in ("builtins", "numpy"):
            is_standard = library in sys.stdlib_module_names and library not in _STARTING
            if not is_standard or _CONFIGURING.fullmatch(result.parent.last_name):
                return True
    return any(simulators.named(_library_of(function, each)) for each, _ in uses.calls)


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


def _with_callees(name: str) -> Iterator[list[types.FunctionType]]:
    """Those of `_groups` whose code mentions this name."""
    for group in _groups(tuple(user_code.own_modules())):
        if any(name in (*each.__code__.co_names, *each.__code__.co_consts) for each in group):
            yield group


def is_cache(place: str) -> bool:
    """Whether code fills it behind a test, as `if NAME is None: NAME = load()` does.

    `place` is such as `maps.CACHE['hills']` or `maps.Loader.connection`.
    """
    name = re.sub(r"\[.*", "", place).rpartition(".")[2]
    for group in _with_callees(name):
        if "[" not in place:
            if name in (stored := _stored(group)) and not stored.isdisjoint(_tested(group[0])):
                return True
        elif name in (names := group[0].__code__.co_names):
            steps = _instructions(group[0])
            is_named_twice = sum(each.argval == name for each in steps) > 1
            stores_item = any(each.opname == "STORE_SUBSCR" for each in steps)
            if "setdefault" in names or (is_named_twice and stores_item):
                return True
    return False


def is_guard(name: str, unsent: Set[Any], of_object: bool) -> bool:
    """Whether it is a flag that guards set-up code, as in `if not done: library.init()`.

    A worker has yet to run that code, so it must not get the script's value. Code counts as set-up
    too if it fills one of the variables `unsent`, whose values cannot be sent. `of_object`: the
    flag is an instance's attribute or an item, and no variable of a class or a module.
    """
    return any(
        name in _tested(group[0])
        and name in (stored := _stored(group, of_object))
        and (not stored.isdisjoint(unsent) or any(map(_sets_up, group)))
        for group in _with_callees(name)
    )
