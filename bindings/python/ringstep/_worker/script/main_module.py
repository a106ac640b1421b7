"""The script's classes and functions, for a worker that looks for them under __main__."""

import contextlib
import pkgutil
import sys
from typing import Any

from ringstep._codec import module_paths, pickling
from ringstep._sharing import messages


def adopt(received: set[Any]) -> None:
    """Has __main__ ask the caller for a name that it lacks. `received`: the classes it has."""
    main = sys.modules["__main__"]
    loading: set[str] = set()

    def find(name: str) -> Any:
        data = None
        # Tools probe every module for the first kind. The second is pickled as its own name.
        if not name.startswith("__") and name not in loading:
            data = messages.ask(name, [pickling.token_of(each) for each in received])
        if data is None:
            raise AttributeError(
                f"module '__main__' has no attribute {name!r}: the script has nothing of that name "
                "that can be sent to a worker"
            )
        loading.add(name)
        try:
            setattr(main, name, found := pickling.loads(data, received))
        finally:
            loading.discard(name)
        return found

    vars(main).setdefault("__getattr__", find)


def look_up(name: str, tokens: list[str]) -> tuple[Any, set[Any]]:
    """In the caller: the object, and the classes that the worker has."""
    return getattr(sys.modules["__main__"], name), pickling.classes_of(tokens)


def reduce_to_name(cls: type) -> Any:
    """For a worker that has imported the script, and whose envs may use its class of that name."""
    name = f"__main__:{cls.__qualname__}"
    with contextlib.suppress(AttributeError, ValueError):
        if cls.__module__ in module_paths.SCRIPT and pkgutil.resolve_name(name) is cls:
            return pkgutil.resolve_name, (name,)
    return None
