"""State that a script can change inside an object, and that the object's pickle leaves out.

That is a cached function's result, a ContextVar's value, and the weights of a PyTorch module that
cannot be pickled. An Event and a thread's locals are left out: a worker lacks the script's threads.
"""

import contextvars
import inspect
import sys
from typing import Any

from ringstep._checks.user_code import is_users
from ringstep._codec import pickling


def _holds_one_result(value: Any) -> bool:
    """Whether it is like `@functools.cache def settings()`, and has been called."""
    if type(value) is not pickling.CACHED or value.cache_info().currsize != 1:
        return False
    return is_users(value.__wrapped__) and not inspect.signature(value).parameters


def read(value: Any, has_pickle: bool) -> list[Any] | None:
    """The values hidden in one of those three kinds of object, or None for any other."""
    cls = type(value)
    if _holds_one_result(value):
        return [value()]
    if cls is contextvars.ContextVar and value in contextvars.copy_context():
        return [value.get()]
    if not has_pickle and issubclass(cls, getattr(sys.modules.get("torch.nn"), "Module", ())):
        return [dict(value.state_dict()), value.training]
    return None


def write(target: Any, values: list[Any]) -> None:
    """For a ContextVar or a PyTorch module. A cache has no way to store a given result."""
    if type(target) is contextvars.ContextVar:
        target.set(values[0])
    else:
        target.load_state_dict(values[0])
        if target.training != values[1]:
            target.train(values[1])
