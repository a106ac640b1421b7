"""Variables that a module's own code sets when it first needs them, as a worker's will too.

Each function takes a place, such as `maps.CACHE['hills']` or `maps.Loader.connection`.
"""

import dis
import sys
import types
from collections.abc import Iterator
from typing import Any

from ringstep._checks import user_code

_WRAPPED = {property: "fget", staticmethod: "__func__", classmethod: "__func__"}


def _module_and_name(place: str) -> tuple[str, str]:
    names = place.partition("[")[0].split(".")
    prefixes = (".".join(names[:count]) for count in range(len(names) - 1, 0, -1))
    return next(filter(sys.modules.__contains__, prefixes), names[0]), names[-1]


def _uses(module: str, name: str) -> Iterator[tuple[types.CodeType, list[str]]]:
    """Each function of the module that has this name, with what it does to it: LOAD or STORE."""
    namespaces = user_code.namespaces_of(module)
    waiting: list[Any] = [each for space in namespaces for each in list(space.variables.values())]
    while waiting:
        if (cls := type(each := waiting.pop())) in _WRAPPED:
            waiting.append(getattr(each, _WRAPPED[cls]))
        elif cls is types.FunctionType:
            waiting += each.__code__, vars(each).get("__wrapped__")
        elif cls is types.CodeType:
            waiting += each.co_consts
            if name in each.co_names:
                named = [step for step in dis.get_instructions(each) if step.opcode in dis.hasname]
                yield each, [step.opname.partition("_")[0] for step in named if step.argval == name]


def is_cache(place: str) -> bool:
    """Whether one function both looks at it and fills it, as `if NAME is None: NAME = load()`."""
    for code, uses in _uses(*_module_and_name(place)):
        if "[" not in place:
            if {"LOAD", "STORE"} <= set(uses):
                return True
        elif "setdefault" in code.co_names or (
            len(uses) > 1 and any(each.opname == "STORE_SUBSCR" for each in dis.Bytecode(code))
        ):
            return True
    return False


def is_guard(place: str) -> bool:
    """Whether a flag only says that a library is set up, as `if not _done: library.init()`.

    A worker has yet to do that, so it must not get the script's True.
    """
    module, name = _module_and_name(place)
    readers = [(code, uses) for code, uses in _uses(module, name) if "LOAD" in uses]
    if not name.startswith("_") or len(readers) != 1:
        return False
    [(code, uses)] = readers
    named = [vars(sys.modules[module]).get(each) for each in code.co_names]
    has_data = any(isinstance(each, list | dict | set) for each in named)  # It would fill it twice.
    return "STORE" in uses and len(named) > 1 and not has_data
