"""The classes whose state the user saves and loads, by `ringstep.register_state`."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ringstep._errors import BadType

T = TypeVar("T")
Entry = tuple[Callable[[Any], Any], Callable[[Any, Any], object]]

SETTING = "ringstep.register_state"  # the name under which workers get the entries, as by set_attr

# By name, since a worker has its own copy of a class from the script.
_entries: dict[str, Entry] = {}
own_entries: list[tuple[type, Entry]] = []
"""For ringstep's own classes. They need not travel, since importing the class adds its entry."""


def module_name(name: object) -> str:
    """The script is __mp_main__ in a process that multiprocessing has spawned."""
    return "__main__" if name == "__mp_main__" else str(name)


def name_of(cls: type) -> str:
    return f"{module_name(getattr(cls, '__module__', ''))}:{cls.__qualname__}"


def short_name_of(cls: type) -> str:
    """A class that has travelled by value keeps only the last part of its qualified name."""
    return f"{module_name(getattr(cls, '__module__', ''))}:{cls.__name__}"


def register_state(
    cls: type[T], *, save: Callable[[T], Any], load: Callable[[T, Any], object]
) -> None:
    """Tells snapshots how to save the instances of `cls` and of its subclasses.

    `cls` is an env, a wrapper, or any object that an env holds. `save(obj)` returns its state as
    ordinary Python data. `load(obj, state)` puts a copy of that into the object that the restored
    env has in the same place. The other attributes of `obj` are left alone, except that an env's
    `np_random` and action space are restored too.
    """
    if not isinstance(cls, type):
        raise BadType(f"register_state takes a class, and got an instance of {type(cls).__name__}")
    if cls.__module__ == "builtins":
        raise BadType(f"register_state cannot change how {cls.__name__} is saved; use a subclass")
    for name, function, call in ("save", save, "save(obj)"), ("load", load, "load(obj, state)"):
        if not callable(function):
            raise BadType(f"{name} must be a function, called as {call}, and got {function!r}")
    _entries[short_name_of(cls)] = save, load


def version() -> int:
    """It changes whenever another class is registered."""
    return hash((*_entries, len(own_entries)))


def registered() -> dict[str, Entry]:
    return dict(_entries)


def adopt(entries: Mapping[str, Entry]) -> None:
    """Adds the caller's entries in a worker, whose own imports may have registered others."""
    _entries.update(entries)


def entry_of(cls: type) -> Entry | None:
    if _entries:
        for base in cls.__mro__:
            if (entry := _entries.get(short_name_of(base))) is not None:
                return entry
    return next((entry for base, entry in own_entries if issubclass(cls, base)), None)
