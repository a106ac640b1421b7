"""Evidence that the envs of one worker would share state, from the code of the user's modules.

A variable counts if one env's code may write it and another env reaches it too.
"""

import collections
import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ringstep._checks import effects, simulators
from ringstep._checks.change_detection import ChangeDetector, fingerprints
from ringstep._checks.env_writes import BuiltEnv, EnvWrites, can_change
from ringstep._checks.findings import Finding
from ringstep._checks.fingerprint import has_changed
from ringstep._checks.outer_variables import Variable, Write


class Evidence(NamedTuple):
    text: str
    finding: Finding = Finding.OWN_PROCESS
    has_changed: Callable[[], object] = lambda: True  # whether any harm has been done yet
    is_in_steps: Callable[[], bool] = lambda: False  # whether resets and steps may do harm too
    is_doubtful: bool = False  # It is worth processes, but no error and no warning.


def _identity(variable: Variable, by_name: bool) -> Hashable:
    return (id(variable.owner), variable.name) if by_name else id(variable.value)


def _counts(write: Write) -> bool:
    value = write.variable.value
    if write.variable.is_cache:
        return not effects.is_for_each_env(value)
    return write.rebinds or can_change(value)


def _is_in_steps(env: EnvWrites, identity: Hashable) -> bool:
    return any(_identity(each.variable, each.rebinds) == identity for each in env.running.writes)


def _is_lost(write: Write, named: list[Variable]) -> bool:
    """A function that came by value has a copy of its globals, and its class reads another."""
    own, identity = write.variable, _identity(write.variable, write.rebinds)
    return "__builtins__" in (own.owner if type(own.owner) is dict else ()) and any(
        each.label == own.label and _identity(each, write.rebinds) != identity for each in named
    )


def _others_may_write(value: Any) -> bool:
    """As another process may, to an array over a file or over shared memory."""
    while isinstance(value, np.ndarray) and value.base is not None:
        if not isinstance(value := value.base, np.ndarray):
            return True
    return False


class SharedState:
    """`alike`: as for a ChangeDetector. `surroundings`: tells of a conflict in os.environ."""

    def __init__(self, alike: bool, surroundings: Callable[[], object]) -> None:
        self._alike, self._surroundings = alike, surroundings
        self._kinds: collections.Counter[Hashable] = collections.Counter()
        self._envs: list[EnvWrites] = []  # They keep alive what the ids below stand for.
        self._reached: collections.Counter[Hashable] = collections.Counter()  # by how many envs
        self._unshared: dict[Hashable, Evidence] = {}
        self._seen: dict[Hashable, tuple[Variable, Any]] = {}  # for `surprise`
        self.has_writes = False

    def add(self, built: BuiltEnv) -> list[Evidence]:
        """The new evidence. It reads only the first two envs that have the same code."""
        self._kinds[kind := built.key()] += 1
        if not kind or self._kinds[kind] > 2:
            return []
        self._envs.append(env := EnvWrites(built, self._reached))
        writes = list(filter(_counts, env.whole.writes))
        self.has_writes |= bool(writes)
        variables = [*env.whole.named, *(each.variable for each in writes)]
        self._reached.update(
            {_identity(each, True) for each in variables}
            | {id(each.value) for each in variables if each.is_cache or can_change(each.value)}
            | set(map(id, env.held))
        )
        for each in env.whole.variables.values():
            identity = _identity(each, not can_change(each.value))
            if identity not in self._seen and not _others_may_write(each.value):
                self._seen[identity] = each, fingerprints.of(each.value)
        found = [*self._of_libraries(env), *self._of_writes(env, writes)]
        shared = [each for each in self._unshared if self._reached[each] > 1]
        return found + [self._unshared.pop(each) for each in shared]

    def _of_writes(self, env: EnvWrites, writes: list[Write]) -> Iterator[Evidence]:
        for write in sorted(writes, key=lambda each: each.variable.label):
            text = f"the envs' code changes {write.variable.label}"
            identity = _identity(write.variable, write.rebinds)
            self._seen.pop(identity, None)
            if _is_lost(write, env.whole.named):
                yield Evidence(text, Finding.SHARED_GLOBAL)
            elif identity not in self._unshared:
                watch = ChangeDetector(write, self._alike).has_changed
                in_steps = functools.partial(_is_in_steps, env, identity)
                self._unshared[identity] = Evidence(text, Finding.SHARED_GLOBAL, watch, in_steps)

    def _of_libraries(self, env: EnvWrites) -> Iterator[Evidence]:
        for name in env.whole.foreign:
            is_known = simulators.named(name) or name.startswith(effects.NUMBAS_GENERATOR)
            yield Evidence(f"the envs use {name}", is_doubtful=not is_known)
        for label in env.whole.opaque:
            yield Evidence(f"the envs' code may change {label}", is_doubtful=True)
        if text := simulators.among_names(env.whole.names):
            yield Evidence(text)
        if env.whole.sets_surroundings and env.running.sets_surroundings:
            text = "the envs set an environment variable or the working directory as they run"
            yield Evidence(text, has_changed=self._surroundings, is_in_steps=lambda: True)

    def end_of_building(self) -> list[Variable]:
        """Gives the variables that the envs share, and that their code only reads."""
        self._seen = {key: each for key, each in self._seen.items() if self._reached[key] > 1}
        self._envs.clear()
        self._unshared.clear()
        return [variable for variable, _ in self._seen.values()]

    def surprise(self) -> str | None:
        """The evidence, if a variable that the code only seemed to read has changed."""
        for identity, (variable, first) in self._seen.items():
            if self._reached[identity] > 1 and has_changed(first, fingerprints.of(variable.value)):
                return f"the envs have changed {variable.label}"
        return None

    def accept_changes(self) -> None:
        """After a call of the user's, which may set a global for all envs."""
        for identity, (variable, _) in self._seen.items():
            self._seen[identity] = variable, fingerprints.of(variable.value)
