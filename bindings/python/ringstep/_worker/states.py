"""A worker's side of snapshots. ringstep._state saves and loads each env."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

from ringstep import _core
from ringstep._codec import passthrough
from ringstep._codec.values import Hooks
from ringstep._core import Verb
from ringstep._state import registry, replayed_episode
from ringstep._state.generators import Generators
from ringstep._state.layers import Chain
from ringstep._state.reader import RestoreOptions
from ringstep._state.replay import Recorder
from ringstep._state.shared_data import Attachments
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._state.snapshotter import Latest, Snapshotter, Worker
from ringstep._worker import verbs


def _repeat_call(env: Any, call: tuple[Any, ...]) -> None:
    name, arguments, value = call
    verbs.run(env, Verb[name], arguments, value)


class States:
    """Of a worker's envs. C++ calls most of these methods. `pool`: an id that no other pool has."""

    def __init__(
        self,
        envs: list[Any],
        contexts: list[SnapshotContext],
        generators: Generators,
        pool: str,
        begin_operation: Callable[[], object],
    ) -> None:
        self._envs, self._generators = envs, generators
        self._snapshotters = []
        for env, context in zip(envs, contexts, strict=True):
            worker = Worker(pool, generators, functools.partial(_repeat_call, env), begin_operation)
            self._snapshotters.append(Snapshotter(env, context, worker))
        self._checked: dict[int, tuple[bytes, Callable[[], Latest]]] = {}
        self.common: dict[Any, Any] = {}  # for the envs of one command, after which C++ clears it
        self._takes_keywords = False

    def begin(self, context: dict[str, Any] | None) -> None:
        """At the start of a command. ringstep._session.snapshot makes the context."""
        registry.adopt((context or {}).get("registered", {}))
        self._takes_keywords = (context or {}).get("keywords") == "saved"

    def kind(self, index: int) -> str:
        return f"Python {self._snapshotters[index].chain.kind}"

    def kind_in_version_1(self, index: int) -> str:
        return f"Python {Chain(self._envs[index], version=1).kind}"

    def note_call(
        self, index: int, verb: Verb, arguments: Any, value: Any
    ) -> contextlib.AbstractContextManager[None]:
        layers = self._snapshotters[index].chain.layers
        replay = next((each for each in layers if isinstance(each, Recorder)), None)
        return replayed_episode.recording(replay, (verb.name, arguments, value))

    def save(self, index: int, observation: Any, info: Any) -> tuple[bytes, dict[bytes, bytes]]:
        """The state, and its attachments by their keys."""
        self._checked.clear()  # A restore that was refused has left these.
        self._generators.require_savable()
        self._generators.core.enter(index)
        observation, info = passthrough.without_overflow(observation, info)
        latest = observation, dict(info.items()) if hasattr(info, "items") else {}
        attachments = Attachments(self.common, separate=True)
        return self._snapshotters[index].save(latest, attachments), attachments.by_key

    def _prepare(
        self, index: int, state: bytes, attached: Sequence[bytes], is_own: bool = False
    ) -> Callable[[], Latest]:
        takes_keywords = is_own or self._takes_keywords
        options = RestoreOptions(attached, Attachments(self.common), is_own, takes_keywords)
        return self._snapshotters[index].prepare(state, options)

    def check(self, index: int, state: bytes, attached: Sequence[bytes]) -> None:
        self._checked[index] = state, self._prepare(index, state, attached)

    def restore(
        self, index: int, state: bytes, attached: Sequence[bytes], is_own: bool = False
    ) -> Latest:
        """Uses what `check` has prepared, unless this worker has replaced the one that checked."""
        checked, load = self._checked.pop(index, (None, None))
        if load is None or checked != state:
            load = self._prepare(index, state, attached, is_own)
        self._generators.core.enter(index)
        return load()

    def adopt(self, index: int, is_own: bool, state: bytes, attached: Sequence[bytes]) -> None:
        """Loads a state into a replacement env, whose next operation is a reset."""
        self.restore(index, state, attached, is_own)
        Chain(self._envs[index]).end_episode()

    @staticmethod
    def portable(keywords: Any) -> bytes:
        """Encodes them for a file: with no tokens for classes, which only this pool would know."""
        return _core.encode(keywords, Hooks())
