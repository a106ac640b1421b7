"""Step many reinforcement-learning environments in worker processes, through shared memory."""

import importlib as _importlib
import os as _os
import typing as _typing

from ringstep._built_in import specs as _specs

_specs.register()

if _typing.TYPE_CHECKING or "RINGSTEP_WORKER" not in _os.environ:
    from ringstep._api.public import *  # noqa: F403
    from ringstep._api.public import __all__ as __all__
else:
    # A worker seldom needs the caller's half of the package, and starts sooner without it.

    def __getattr__(name: str) -> object:
        if name.startswith("_") and name not in ("__all__", "__version__"):
            raise AttributeError(f"module 'ringstep' has no attribute {name!r}")
        return getattr(_importlib.import_module("ringstep._api.public"), name)
