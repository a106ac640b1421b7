"""Running code around the import of chosen modules, which a worker may import at any time."""

import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

Around = Callable[[str], AbstractContextManager[None]]


def watch(wants: Callable[[str], bool], around: Around) -> None:
    """From now on, a module whose name `wants` accepts runs in the context `around(name)`."""
    sys.meta_path.insert(0, _Finder(wants, around))


class _Finder:
    def __init__(self, wants: Callable[[str], bool], around: Around) -> None:
        self._wants, self._around = wants, around
        self._searching: set[tuple[int, str]] = set()  # A later finder may call this one again.

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        search = threading.get_ident(), name
        if target is not None or search in self._searching or not self._wants(name):
            return None
        self._searching.add(search)
        try:
            later = sys.meta_path[sys.meta_path.index(self) + 1 :]
            specs = (each.find_spec(name, path) for each in later if hasattr(each, "find_spec"))
            spec: Any = next(filter(None, specs), None)
        finally:
            self._searching.discard(search)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec, self._around)
        return spec


class _Loader:
    """Wraps a spec's loader, and puts that back before the module runs, which may look at it."""

    def __init__(self, spec: Any, around: Around) -> None:
        self._spec, self._loader, self._around = spec, spec.loader, around

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        with self._around(self._spec.name):
            self._loader.exec_module(module)
