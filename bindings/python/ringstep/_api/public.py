"""The names of the package `ringstep`."""

from ringstep._api.async_vector_env import AsyncVectorEnv
from ringstep._api.episodes import Episode, run_episodes
from ringstep._api.make import make_vec
from ringstep._api.native_env import NativeEnv
from ringstep._api.vector_env import ShmVectorEnv
from ringstep._api.wrapped import restore, snapshot
from ringstep._core import version as __version__
from ringstep._errors import EnvError, Error, WorkerDied, WorkerTimeout
from ringstep._pool.remote import Remote
from ringstep._session.results import Batch, Rollout
from ringstep._session.snapshot import Snapshot
from ringstep._state.registry import register_state
from ringstep._state.replay import Replay
from ringstep._system.libraries import get_include, get_library

__all__ = [
    "AsyncVectorEnv",
    "Batch",
    "EnvError",
    "Episode",
    "Error",
    "NativeEnv",
    "Remote",
    "Replay",
    "Rollout",
    "ShmVectorEnv",
    "Snapshot",
    "WorkerDied",
    "WorkerTimeout",
    "__version__",
    "get_include",
    "get_library",
    "make_vec",
    "register_state",
    "restore",
    "run_episodes",
    "snapshot",
]

# Tracebacks and pickles then name the public place, which will not move.
for _name in __all__:
    if isinstance(_class := globals()[_name], type):
        _class.__module__ = "ringstep"
