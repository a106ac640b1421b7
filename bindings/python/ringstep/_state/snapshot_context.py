"""All that is remembered of one env between its snapshots and restores."""

import functools
from collections.abc import Callable
from typing import Any

from ringstep._state.constants import Constants
from ringstep._state.definitions import Definitions
from ringstep._state.external_state import Code, ExternalState
from ringstep._state.initial_env import InitialEnv
from ringstep._state.shared_data import SharedData


class SnapshotContext:
    """Make it right after the env. `external` is shared by the envs of a worker."""

    def __init__(
        self,
        env: Any,
        factory: Any = None,
        end: Any = None,
        external: ExternalState | None = None,
    ) -> None:
        self.initial = InitialEnv(env, factory, end)
        self.external = external or ExternalState(is_alone=True, local=True)
        self.external.add(self.initial)
        if external is None:
            self.external.note_first_values()
        self.proxied: list[Any] = []  # arrays of the last restore that only weak proxies lead to
        self.captured: list[Any] | None = None  # see buffers.captured_by
        # How the Writer saves the instances of each class, under this version of the registry.
        self.reducers: dict[type, Callable[[Any, Any], Any]] = {}
        self.registry_version = -1
        self.codes: dict[Any, Any] = {}  # the functions that have been saved: one for each code
        self._code: tuple[Any, Code | None] = None, None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # A copy of a Replay has other objects to find.

    def code(self) -> Code | None:
        """What the user's code reaches, with all that the env has been seen to hold."""
        seen = self.registry_version, len(self.reducers), len(self.codes)
        if self._code[0] != seen:
            self._code = (
                seen,
                self.external.code(self.initial, self.reducers, self.codes.values()),
            )
        return self._code[1]

    def samples(self, name: str) -> bool:
        """Whether the env's code draws from the space that its class has under this name."""
        code = self.code()
        return code is not None and any(each.endswith(name) for each in code.running.spaces_sampled)

    @functools.cached_property
    def constants(self) -> Constants:
        return Constants()

    @functools.cached_property
    def definitions(self) -> Definitions:
        return Definitions(self.initial)

    @functools.cached_property
    def shared(self) -> SharedData:
        return SharedData(self.initial, self.external)
