"""Noticing envs that set environment variables or the working directory differently."""

import contextlib
import os
import reprlib
import sys

from ringstep import _core

_DIRECTORY = b""  # The key of the working directory. No variable has this name.


def _read() -> dict[bytes, bytes]:
    # Unlike os.environ, this has what native code has set, and costs little.
    values = dict(variable.partition(b"=")[::2] for variable in _core.environment())
    with contextlib.suppress(OSError):
        values[_DIRECTORY] = os.getcwdb()
    return values


class EnvironTracker:
    def __init__(self) -> None:
        self._values, self._modules = _read(), len(sys.modules)
        self._changed: set[bytes] = set()

    @property
    def has_changed_directory(self) -> bool:
        return _DIRECTORY in self._changed

    def conflict(self, by_later_factory: bool = False) -> str | None:
        """The evidence, if envs have set something differently since the last call.

        `by_later_factory`: a factory other than the worker's first has just run.
        """
        before, imported = self._values, len(sys.modules) != self._modules
        self._values, self._modules = _read(), len(sys.modules)
        changed = sorted({name for name, _ in before.items() ^ self._values.items()})
        # A variable's first change may come from an import, such as OpenCV's, or be what every env
        # sets. So it counts only if a later factory has made it without importing anything.
        suspect = by_later_factory and not imported
        name = next((name for name in changed if suspect or name in self._changed), None)
        self._changed.update(changed)
        if name is None:
            return None
        old, new = (
            reprlib.repr(os.fsdecode(values[name])) if name in values else "unset"
            for values in (before, self._values)
        )
        what = f"the environment variable {os.fsdecode(name)}" if name else "the working directory"
        return f"envs set {what} differently ({old}, then {new})"
