"""Telling whether a variable that an env's code may write has really changed."""

import pickle
import types
from collections.abc import Callable
from typing import Any

from ringstep._checks.code_uses import ITEM
from ringstep._checks.fingerprint import fingerprint_of
from ringstep._checks.outer_variables import CONTAINERS, Write, items_of
from ringstep._checks.user_code import is_users
from ringstep._codec import digests
from ringstep._system.interruptions import unless_it_fails


class _Pickler(pickle.Pickler):
    """For comparing only: a class, a function or a module is pickled as its id."""

    def reducer_override(self, obj: object) -> Any:
        is_code = isinstance(obj, type | types.FunctionType | types.ModuleType)
        return (int, (id(obj),)) if is_code and obj is not int else NotImplemented


def checksum_of(value: Any) -> digests.Checksum | None:
    """None if it cannot be pickled."""
    return unless_it_fails(lambda: digests.of_value(value, lambda file: _Pickler(file, 5))[0], None)


def _contents(value: Any) -> Any:
    """An object that cannot be read, such as a queue, gives a result that never equals another."""
    is_open = isinstance(value, CONTAINERS) or is_users(type(value))
    return checksum_of(value) or (fingerprint_of(value) if is_open else object())


def _is_data(value: Any) -> bool:
    if isinstance(value, CONTAINERS):
        return all(each is value or _is_data(each) for each in items_of(value))
    return type(value).__module__.partition(".")[0] in ("builtins", "numpy", "pandas")


def watch(write: Write, alike: bool) -> Callable[[], bool]:
    """A function that says whether the variable has changed since the first env was built.

    `alike`: the factories are the same, so that each would load the same data.
    """
    variable, value = write.variable, write.variable.value
    is_empty = value is None or (isinstance(value, CONTAINERS) and not value)
    # Later envs will use what the first has lazily stored, unless they would load the same.
    is_filled = write.only_fills and not is_empty and not (alike and _is_data(value))
    # A cache cannot be read, and nor can a variable whose name the code computes.
    if is_filled or variable.is_cache or variable.name == ITEM:
        return lambda: True
    if write.rebinds:
        first = fingerprint_of(value)
        return lambda: variable.value is not value and fingerprint_of(variable.value) != first
    first = _contents(value)
    return lambda: _contents(variable.value) != first
