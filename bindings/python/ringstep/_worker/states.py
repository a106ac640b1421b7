"""A worker's side of snapshots. ringstep._state saves and loads each env."""

from collections.abc import Callable
from typing import Any

from ringstep import _core, _messages
from ringstep._checks.findings import Finding
from ringstep._checks.global_draws import GlobalDraws
from ringstep._codec import as_given
from ringstep._codec.values import Hooks
from ringstep._state import registry
from ringstep._state.keeper import Keeper

Latest = tuple[Any, Any]  # an env's last observation and info


class States:
    adopt = staticmethod(registry.adopt)

    def __init__(self, envs: list[Any], draws: GlobalDraws | None) -> None:
        self._keepers = [Keeper(env) for env in envs]
        self._draws = draws
        self._checked: dict[int, tuple[bytes, Callable[[], Latest]]] = {}

    def begin_saving(self) -> None:
        self._checked.clear()  # A restore that was refused has left these.
        if self._draws is None:
            return
        self._draws.look()
        self._draws.watch()
        if self._draws.used:
            evidence = f"an env uses the global generator of {self._draws.used}"
            _messages.post(_messages.Kind.FINDING, Finding.GLOBAL_DRAW, evidence)

    def kind(self, index: int) -> str:
        return f"Python {self._keepers[index].kind()}"

    def save(self, index: int, observation: Any, info: Any) -> bytes:
        observation, info = as_given.put_back(observation, info)
        return self._keepers[index].save(
            (observation, dict(info.items()) if hasattr(info, "items") else {})
        )

    def check(self, index: int, state: bytes) -> None:
        self._checked[index] = state, self._keepers[index].prepare(state)

    def restore(self, index: int, state: bytes) -> Latest:
        """A replacement for a worker has not checked the state."""
        checked, load = self._checked.pop(index, (None, None))
        if load is None or checked != state:
            load = self._keepers[index].prepare(state)
        return load()

    @staticmethod
    def portable(keywords: Any) -> bytes:
        """These hooks know no class by a token, which only this pool's processes would."""
        return _core.encode(keywords, Hooks())
