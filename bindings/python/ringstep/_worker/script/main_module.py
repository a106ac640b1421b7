"""The script's classes and functions, for a worker that looks for them under __main__."""

import contextlib
import pkgutil
import sys
from typing import Any

from ringstep._codec import module_paths, pickling
from ringstep._codec.objects import defined_at
from ringstep._errors import BadState
from ringstep._sharing.object_server import Reference


def adopt(caller_hooks: Reference, received: set[Any]) -> None:
    """Has __main__ ask the caller for a name that it lacks. `received`: the classes it has."""
    main = sys.modules["__main__"]
    loading: set[str] = set()

    def find(name: str) -> Any:
        data = None
        # Tools probe every module for names such as __file__. And an object may be pickled as its
        # own name, so that loading it looks that name up again.
        if not name.startswith("__") and name not in loading:
            tokens = [pickling.token_of(each) for each in received]
            with contextlib.suppress(BadState, OSError, EOFError):
                data = caller_hooks.call("pickle_from_main", name, tokens)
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


def reduce_to_name(cls: type) -> Any:
    """A reducer that names a class of the script, for a worker that has imported the script."""
    if cls.__module__ in module_paths.SCRIPT and defined_at("__main__", cls.__qualname__) is cls:
        return pkgutil.resolve_name, (f"__main__:{cls.__qualname__}",)
    return None
