"""Tells which calls may change an env. A replacement worker and a Replay must not lose those."""

import types
from typing import Any

from ringstep._checks.reading_calls import KNOWN_READERS, only_reads
from ringstep._core import Verb
from ringstep._state.initial_env import reachable_sample
from ringstep._worker import verbs


class Changes:
    """For one env."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._verdicts: dict[types.CodeType, bool] = {}

    def name_of(self, verb: Verb, arguments: tuple[Any, ...]) -> str:
        """The name of a call that may change the env. Empty if the call only reads."""
        if verb not in (Verb.CALL, Verb.INVOKE, Verb.APPLY):
            return ""
        name, target = verbs.target_of(self._env, verb, arguments)
        if not callable(target) or name.rpartition(".")[2] in KNOWN_READERS:
            return ""
        code = getattr(getattr(target, "__func__", target), "__code__", None)
        if (reads := self._verdicts.get(code)) is None:  # type: ignore[arg-type]
            reads = only_reads(target, map(type, reachable_sample([self._env], through_code=False)))
            # A decorator's code is the same for all that it wraps.
            if code is not None and not code.co_freevars:
                self._verdicts[code] = reads
        return "" if reads else name
