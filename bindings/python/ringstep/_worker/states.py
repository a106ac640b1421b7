"""A worker's side of snapshots. ringstep._state saves and loads each env."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

from ringstep import _core
from ringstep._codec import passthrough
from ringstep._codec.values import Hooks
from ringstep._core import Verb
from ringstep._state import registry
from ringstep._state.generators import Generators
from ringstep._state.layers import Chain
from ringstep._state.shared_data import Attachments
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._state.snapshotter import Host, Request, Snapshotter
from ringstep._worker import verbs

Latest = tuple[Any, Any]  # an env's last observation and info


def _repeat_call(env: Any, call: tuple[Any, ...]) -> None:
    name, arguments, value = call
    verbs.run(env, Verb[name], arguments, value)


class States:
    """`pool`: an id that no other pool has."""

    def __init__(
        self,
        envs: list[Any],
        context: list[SnapshotContext],
        generators: Generators,
        pool: str,
        begin_operation: Callable[[], object],
    ) -> None:
        self._envs, self._generators = envs, generators
        self._snapshotters = [
            Snapshotter(
                env,
                own,
                Host(pool, generators, functools.partial(_repeat_call, env), begin_operation),
            )
            for env, own in zip(envs, context, strict=True)
        ]
        self._checked: dict[int, tuple[bytes, Callable[[], Latest]]] = {}
        self.common: dict[Any, Any] = {}  # for the envs of one command, after which C++ clears it
        self._takes_keywords = False

    def begin(self, context: dict[str, Any] | None) -> None:
        """At the start of a command. ringstep._session.snapshot makes the context."""
        registry.adopt((context or {}).get("registered", {}))
        self._takes_keywords = (context or {}).get("keywords") == "saved"

    def kind(self, index: int) -> str:
        return f"Python {self._snapshotters[index].kind()}"

    def kind_in_version_1(self, index: int) -> str:
        return f"Python {self._snapshotters[index].kind_in_version_1()}"

    def note_call(
        self, index: int, verb: Verb, arguments: Any, value: Any
    ) -> contextlib.AbstractContextManager[None]:
        return self._snapshotters[index].note_call((verb.name, arguments, value))

    def save(self, index: int, observation: Any, info: Any) -> tuple[bytes, dict[bytes, bytes]]:
        """The state, and its attachments by their keys."""
        self._checked.clear()  # A restore that was refused has left these.
        self._generators.require_whole()
        self._generators.core.enter(index)
        observation, info = passthrough.without_overflow(observation, info)
        latest = observation, dict(info.items()) if hasattr(info, "items") else {}
        attachments = Attachments(self.common, apart=True)
        return self._snapshotters[index].save(latest, attachments), attachments.by_key

    def _prepare(
        self, index: int, state: bytes, attached: Sequence[bytes], is_own: bool = False
    ) -> Callable[[], Latest]:
        request = Request(
            attached, Attachments(self.common), is_own, is_own or self._takes_keywords
        )
        return self._snapshotters[index].prepare(state, request)

    def check(self, index: int, state: bytes, attached: Sequence[bytes]) -> None:
        self._checked[index] = state, self._prepare(index, state, attached)

    def restore(
        self, index: int, state: bytes, attached: Sequence[bytes], is_own: bool = False
    ) -> Latest:
        """A replacement for a worker has not checked the state."""
        checked, load = self._checked.pop(index, (None, None))
        if load is None or checked != state:
            load = self._prepare(index, state, attached, is_own)
        self._generators.core.enter(index)
        return load()

    def adopt(self, index: int, is_own: bool, state: bytes, attached: Sequence[bytes]) -> None:
        self.restore(index, state, attached, is_own)
        Chain(self._envs[index]).end_episode()

    @staticmethod
    def portable(keywords: Any) -> bytes:
        """These hooks know no class by a token, which only this pool's processes would."""
        return _core.encode(keywords, Hooks())
