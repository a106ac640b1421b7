"""Looking into the user's objects and classes, where the usual ways are slow or unsafe."""

import sys
from collections.abc import Iterator
from typing import Any


def own_attribute(obj: object, name: str, default: Any = None) -> Any:
    """An attribute of the object or its class, not one that a wrapper's `__getattr__` forwards.

    For an env, prefer this to `dict_of`. Once anything has read an object's `__dict__`, CPython
    reads its attributes more slowly, which costs a CartPole 3% of each step.
    """
    try:
        return object.__getattribute__(obj, name)
    except AttributeError:
        return default


def dict_of(obj: object) -> dict[str, Any]:
    """An instance's or a module's own `__dict__`, or else an empty dict."""
    try:
        found = object.__getattribute__(obj, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return found if issubclass(type(found), dict) else {}


def defined_at(module: str, qualname: str) -> Any:
    """What a module that is already imported has under this qualified name, or None."""
    found: Any = sys.modules.get(module)
    for name in qualname.split("."):
        found = getattr(found, name, None)
    return found


def subclasses_of(*roots: type) -> Iterator[type]:
    """Their direct and indirect subclasses, each once."""
    seen: set[int] = set()  # Ids, since a metaclass may make its classes unhashable.
    waiting = list(roots)
    while waiting:
        subclasses: list[type] = type.__subclasses__(waiting.pop())
        new = [each for each in subclasses if id(each) not in seen]
        seen.update(map(id, new))
        waiting += new
        yield from new
