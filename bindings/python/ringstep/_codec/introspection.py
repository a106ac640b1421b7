"""Looking at an env without slowing it down."""

from typing import Any


def own_attribute(obj: object, name: str, default: Any = None) -> Any:
    """What the object or its class has, and no wrapper's `__getattr__` passes on.

    Once anything has read an object's `__dict__`, CPython reads its attributes more slowly. That
    costs a CartPole 3% of each step.
    """
    try:
        return object.__getattribute__(obj, name)
    except AttributeError:
        return default
