"""Tells from its code that a call into an env only reads. In doubt the answer is no."""

import builtins
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from ringstep._checks.code_uses import COPY, ITEM, RESULT, Path, Root, is_item, uses_in
from ringstep._checks.effects import CHANGING_NAMES
from ringstep._checks.user_code import functions_in

# Trainers call these at every step.
KNOWN_READERS = {
    "render",
    "action_masks",
    "compute_reward",
    "compute_terminated",
    "compute_truncated",
}

_MOST_FUNCTIONS = 64
_MAKE_NEW = {
    *("zeros", "ones", "empty", "full", "zeros_like", "ones_like", "empty_like", "full_like"),
    *("array", "copy", "deepcopy", "astype", "tolist"),
    *("list", "dict", "set", "sorted", "float", "int"),
}
_READING_METHODS = {name for cls in (np.ndarray, dict, list, set, str) for name in dir(cls)}
_READING_METHODS -= {"setflags", "setfield", "byteswap", *CHANGING_NAMES}
_READING_METHODS = {name for name in _READING_METHODS if "__" not in name and "update" not in name}
_NOT_ONLY_READING = {"exec", "eval", "vars", "map", "filter", "apply_along_axis", "vectorize"}


def _is_new(path: Path) -> bool:
    """Whether it leads to a container that the code has made itself."""
    if path.last_name == COPY:
        return True
    if path.root is Root.LITERAL:
        return not path.steps
    return path.last_name == RESULT and path.parent.last_name in _MAKE_NEW


def _global_at(function: types.FunctionType, path: Path) -> Any:
    """What a path through modules alone leads to, or None."""
    if path.root is not Root.GLOBAL:
        return None
    found = function.__globals__.get(path.name, getattr(builtins, path.name, None))
    for step in path.steps:
        found = vars(found).get(step) if type(found) is types.ModuleType else None
    return found


def _is_pure_library_function(function: Any, path: Path) -> bool:
    module = "numpy" if type(function) is np.ufunc else str(getattr(function, "__module__", ""))
    is_known = module.partition(".")[0] in ("builtins", "math", "numpy", "copy", "posix", "nt")
    return is_known and "random" not in module and path.last_name not in _NOT_ONLY_READING


def only_reads(target: Any, classes: Iterable[type]) -> bool:
    """Whether calling `target` leaves the env as it is.

    `classes`: those of the env's objects. A method that the code names may be that of any of them.
    """
    members: dict[str, list[Any]] = {}
    for base in {base for cls in classes for base in cls.__mro__}:
        for name, member in vars(base).items():
            members.setdefault(name, []).append(member)
    waiting, seen = list(functions_in(target)), set()
    if not waiting:
        return False
    while waiting:
        if (function := waiting.pop()) in seen:
            continue
        seen.add(function)
        uses = uses_in(function.__code__)
        # A tuple with "out" is the keywords of a call such as `np.add(a, b, out=a)`.
        if len(seen) > _MOST_FUNCTIONS or any(
            type(each) is tuple and "out" in each for each in function.__code__.co_consts
        ):
            return False
        for path in uses.writes | uses.possible_writes:
            if path.last_name != ITEM or not _is_new(path.parent):
                return False
        for path in uses.reads:
            is_call = path.last_name == RESULT
            path = path.parent if is_call else path
            named = members.get(path.last_name, []) if path.steps else []
            waiting += [
                each.fget
                for each in named
                if isinstance(each, property) and type(each.fget) is types.FunctionType
            ]
            is_method = bool(path.steps) and not is_item(path.last_name)
            if not is_call or (is_method and _is_new(path.parent)):
                continue
            if (found := _global_at(function, path)) is not None:
                if _is_pure_library_function(found, path):
                    continue
                named = [found]
            callees = [each for member in named for each in functions_in(member)]
            is_reader = path.steps and path.last_name in _READING_METHODS | KNOWN_READERS
            is_inner = path.root is Root.LITERAL and not path.steps  # Its code has been read.
            if not (callees or is_inner or (is_reader and found is None)):
                return False
            waiting += [] if path.last_name in KNOWN_READERS else callees
    return True
