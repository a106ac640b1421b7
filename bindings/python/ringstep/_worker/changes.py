"""Tells which calls may change an env. A replacement worker and a Replay must not lose those."""

from typing import Any

from ringstep._checks.reading_calls import KNOWN_READERS, only_reads
from ringstep._core import Verb
from ringstep._state.initial_env import reachable_sample
from ringstep._worker import verbs


def name_of_change(env: Any, verb: Verb, arguments: Any, verdicts: dict[Any, bool]) -> str:
    """The name of a call that may change the env. Empty if the call only reads.

    `verdicts` remembers for this env whether each code object only reads.
    """
    if verb == Verb.APPLY:
        target = verbs.name_or_function(verb, arguments)
        name = f"apply({getattr(target, '__name__', 'a function')})"
    elif verb in (Verb.CALL, Verb.INVOKE):
        path = (arguments[0],) if verb == Verb.CALL else arguments[0]
        name, target = ".".join(path), verbs.method_at(env, path)
    else:
        return ""
    if not callable(target) or name.rpartition(".")[2] in KNOWN_READERS:
        return ""
    code = getattr(getattr(target, "__func__", target), "__code__", None)
    if (reads := verdicts.get(code)) is None:
        reads = only_reads(target, map(type, reachable_sample([env], through_code=False)))
        # A decorator's code is the same for all that it wraps.
        if code is not None and not code.co_freevars:
            verdicts[code] = reads
    return "" if reads else name
