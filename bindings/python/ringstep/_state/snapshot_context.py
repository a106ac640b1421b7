"""What the snapshots of one env know about it, and cache from one snapshot to the next."""

import functools
from collections.abc import Callable
from typing import Any

from ringstep._state.constants import Constants
from ringstep._state.definitions import Definitions
from ringstep._state.external_state import ExternalState, Scans
from ringstep._state.initial_env import InitialEnv
from ringstep._state.shared_data import SharedData


class SnapshotContext:
    """Make it right after the env. The envs of a worker have one `external` between them."""

    def __init__(
        self, env: Any, factory: Any = None, end: Any = None, external: ExternalState | None = None
    ) -> None:
        self.initial = InitialEnv(env, factory, end)
        self.constants, self.definitions = Constants(), Definitions(self.initial)
        self.external = external or ExternalState(is_alone=True, local=True)
        self.external.add(self.initial)
        if external is None:
            self.external.note_first_values()
        self.proxied: list[Any] = []  # keeps alive the restored arrays that only weak proxies hold
        self.captured: list[Any] | None = None  # see buffers.captured_by
        # How the Writer saves the instances of each class, under this version of the registry.
        self.reducers: dict[type, Callable[[Any, Any], Any]] = {}
        self.registry_version = -1
        self.functions: dict[Any, Any] = {}  # those that have been saved, by their code
        self._scans: tuple[Any, Scans | None] = None, None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # A copy of a Replay wraps another env, and makes its own context.

    @property
    def kinds_seen(self) -> tuple[int, ...]:
        """It changes when a snapshot meets a new class or function, or a class is registered."""
        return self.registry_version, len(self.reducers), len(self.functions)

    def scans(self) -> Scans | None:
        """Of the user's code in all the classes and functions that the env has held so far."""
        if self._scans[0] != self.kinds_seen:
            found = self.external.scans(self.initial, self.reducers, self.functions.values())
            self._scans = self.kinds_seen, found
        return self._scans[1]

    @functools.cached_property
    def shared(self) -> SharedData:
        return SharedData(self.initial, self.external)
