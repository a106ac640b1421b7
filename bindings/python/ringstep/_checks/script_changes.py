"""Noticing that the script has changed one of its modules, which a worker imports afresh.

A worker summarizes each such module as its import left it, and again once an env is built. The
caller looks for variables of its own that match neither.
"""

import importlib.machinery
import sys
import zlib
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

from ringstep._checks import user_code
from ringstep._checks.fingerprint import Fingerprints, is_scalar

Summary = dict[str, int]  # by a variable's full name
Summaries = dict[str, tuple[Summary, Summary]]  # by module

_fingerprints = Fingerprints(user_code.is_own_class, portable=True)


def _values(module: str) -> dict[str, Any]:
    return {
        f"{label}.{name}": value
        for label, namespace, _ in user_code.namespaces_of(module)
        for name, value in user_code.variables(namespace)
    }


def digest(value: Any) -> int:
    return zlib.crc32(ascii(_fingerprints.of(value)).encode())


def _summarize(module: str) -> Summary:
    return {name: digest(value) for name, value in _values(module).items()}


class ImportWatch:
    """In a worker: a finder for sys.meta_path. `modules`: the user's own that the script has."""

    def __init__(self, modules: Sequence[str]) -> None:
        self._modules = set(modules)
        self._fresh: dict[str, Summary] = {}
        sys.meta_path.insert(0, self)

    def stop(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._modules:
            return None
        self._modules.remove(name)  # Another finder may start the search again.
        finders = [each for each in sys.meta_path if hasattr(each, "find_spec")]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in finders)), None)
        self._modules.add(name)
        loader: Any = spec and spec.loader
        if type(loader) is importlib.machinery.SourceFileLoader:

            def exec_module(module: ModuleType) -> None:
                del loader.exec_module
                loader.exec_module(module)
                if user_code.is_own_module(name):
                    self._fresh[name] = _summarize(name)

            vars(loader)["exec_module"] = exec_module
        return spec

    def take(self) -> Summaries:
        """Of the modules that have been imported since the last call."""
        fresh, self._fresh = self._fresh, {}
        return {name: (fresh[name], _summarize(name)) for name in fresh if name in sys.modules}


def changed_variables(workers: Sequence[Summaries]) -> Iterator[str]:
    """In the caller: the evidence in these workers' summaries."""
    for module in dict.fromkeys(name for each in workers for name in each):
        if not user_code.is_own_module(module):
            continue
        pairs = [each[module] for each in workers if module in each]
        for name, value in _values(module).items():
            if digest(value) in (summary.get(name) for pair in pairs for summary in pair):
                continue
            # A number or a name that differs between workers too is a time, an id or the like.
            if is_scalar(value) and len({fresh.get(name) for fresh, _ in pairs}) > 1:
                continue
            yield name
