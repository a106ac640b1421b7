"""Evidence that the envs of one worker would share state, from the code of the user's modules.

A variable counts if one env's code may write it and another env reaches it too.
"""

import collections
import contextlib
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ringstep._checks import change_detection, effects, simulators, user_code
from ringstep._checks.aliases import can_change
from ringstep._checks.env_writes import BuiltEnv, EnvWrites, call_may_write
from ringstep._checks.environ import EnvironTracker
from ringstep._checks.findings import Finding
from ringstep._checks.fingerprint import fingerprint_of, has_changed
from ringstep._checks.outer_variables import Variable, Write
from ringstep._sharing.shared_arrays import foreign_owner


class Evidence(NamedTuple):
    text: str
    finding: Finding = Finding.OWN_PROCESS
    # Whether the shared state has really changed yet. A string replaces `text`.
    has_changed: Callable[[], object] = lambda: True
    is_in_steps: Callable[[], bool] = lambda: False  # whether resets and steps may change it too
    is_doubtful: bool = False  # enough for more processes, but not for an error or a warning


def _identity(variable: Variable, by_name: bool) -> Hashable:
    """What two envs must have in common to share it: the variable, or else only its object."""
    return (id(variable.owner), variable.name) if by_name else id(variable.value)


def _can_be_shared(write: Write) -> bool:
    value = write.variable.value
    if write.variable.is_cache:
        return not effects.is_for_each_env(value)
    return write.rebinds or can_change(value)


def _is_in_steps(env: EnvWrites, identity: Hashable) -> bool:
    return any(_identity(each.variable, each.rebinds) == identity for each in env.step_code.writes)


def _goes_to_a_copy(write: Write, named: list[Variable]) -> bool:
    """Whether the env's other code cannot see this write to a global.

    A function that was pickled by value has a copy of its globals for each env, whereas the
    methods of a class have one copy for the whole worker.
    """
    own, identity = write.variable, _identity(write.variable, write.rebinds)
    return "__builtins__" in (own.owner if type(own.owner) is dict else ()) and any(
        each.label == own.label and _identity(each, write.rebinds) != identity for each in named
    )


class SharedState:
    """For a worker's `count` envs. `alike`: their factories are all the same."""

    def __init__(self, count: int, alike: bool, environ: EnvironTracker) -> None:
        self._count, self._alike, self._environ = count, alike, environ
        self._envs_by_code: collections.Counter[Hashable] = collections.Counter()
        self._envs: list[EnvWrites] = []  # They keep alive the objects whose ids are keys below.
        # The next three are keyed by _identity.
        self._reached: collections.Counter[Hashable] = collections.Counter()  # by how many envs
        self._unshared: dict[Hashable, Evidence] = {}  # writes that no second env reaches yet
        self._read_only: dict[Hashable, tuple[Variable, Any]] = {}  # with their fingerprints
        self._writes_by_call: dict[Any, bool] = {}
        # The read-only variables' fingerprints after each env's latest call, until the next step.
        self.after_calls: list[list[Any]] = []
        self.has_writes = False

    def add(self, built: BuiltEnv) -> list[Evidence]:
        """The new evidence. It reads only the first two envs that have the same code."""
        self._envs_by_code[code := built.key()] += 1
        if not code or self._envs_by_code[code] > 2:
            return []
        self._envs.append(env := EnvWrites(built, self._reached))
        writes = list(filter(_can_be_shared, env.all_code.writes))
        self.has_writes |= bool(writes)
        variables = [*env.all_code.named, *(each.variable for each in writes)]
        self._reached.update(
            {_identity(each, True) for each in variables}
            | {id(each.value) for each in variables if each.is_cache or can_change(each.value)}
            | set(map(id, env.held))
        )
        for each in env.all_code.variables.values():
            identity = _identity(each, not can_change(each.value))
            # Another process may change an array that lies over a file or shared memory.
            is_foreign = (
                isinstance(each.value, np.ndarray) and foreign_owner(each.value) is not None
            )
            if identity not in self._read_only and not is_foreign:
                self._read_only[identity] = each, fingerprint_of(each.value)
        found = [*self._of_libraries(env), *self._of_writes(env, writes)]
        shared = [each for each in self._unshared if self._reached[each] > 1]
        return found + [self._unshared.pop(each) for each in shared]

    def _of_writes(self, env: EnvWrites, writes: list[Write]) -> Iterator[Evidence]:
        for write in sorted(writes, key=lambda each: each.variable.label):
            text = f"the envs' code changes {write.variable.label}"
            identity = _identity(write.variable, write.rebinds)
            self._read_only.pop(identity, None)
            if _goes_to_a_copy(write, env.all_code.named):
                yield Evidence(text, Finding.SHARED_GLOBAL)
            elif identity not in self._unshared:
                changed = change_detection.watch(write, self._alike)
                in_steps = functools.partial(_is_in_steps, env, identity)
                self._unshared[identity] = Evidence(text, Finding.SHARED_GLOBAL, changed, in_steps)

    def _of_libraries(self, env: EnvWrites) -> Iterator[Evidence]:
        for name in env.all_code.foreign:
            is_known = simulators.named(name) or name.startswith(effects.NUMBAS_GENERATOR)
            yield Evidence(f"the envs use {name}", is_doubtful=not is_known)
        for name in filter(user_code.is_yet_to_import, sorted(env.all_code.imports)):
            text = f"the envs use the module {name}, which they import only as they run"
            yield Evidence(text, is_doubtful=True)
        for label in env.all_code.opaque:
            yield Evidence(f"the envs' code may change {label}", is_doubtful=True)
        if found := simulators.among_names(env.all_code.names):
            yield Evidence(found)
        if env.all_code.sets_environ and env.step_code.sets_environ:
            text = "the envs set an environment variable or the working directory as they run"
            yield Evidence(text, has_changed=self._environ.conflict, is_in_steps=lambda: True)

    def end_of_building(self) -> None:
        """Keeps only the variables that the envs share, and that their code only reads."""
        self._read_only = {
            key: each for key, each in self._read_only.items() if self._reached[key] > 1
        }
        self._envs.clear()
        self._unshared.clear()

    def unexpected_change(self) -> str | None:
        """The evidence, if a variable that the code only seemed to read has changed."""
        for identity, (variable, first) in self._read_only.items():
            if self._reached[identity] > 1 and has_changed(first, fingerprint_of(variable.value)):
                return f"the envs have changed {variable.label}"
        return None

    def accept_changes(self) -> None:
        """After a call of the user's, which may set a global for all envs."""
        for identity, (variable, _) in self._read_only.items():
            self._read_only[identity] = variable, fingerprint_of(variable.value)

    def call_may_write(self, classes: Iterable[type], target: Any) -> bool:
        """As the function of that name, but cached, and False if the envs share no variable."""
        key = target if isinstance(target, str) else getattr(target, "__code__", type(target))
        if self._read_only and key not in self._writes_by_call:
            self._writes_by_call[key] = call_may_write(classes, target)
        return self._writes_by_call.get(key, False)

    def _fingerprints(self) -> list[Any]:
        return [fingerprint_of(variable.value) for variable, _ in self._read_only.values()]

    @contextlib.contextmanager
    def calling(self, index: int) -> Iterator[None]:
        self.after_calls = self.after_calls or [self._fingerprints()] * self._count
        try:
            yield
        finally:
            self.after_calls[index] = self._fingerprints()

    def uneven_change(self) -> str | None:
        """The evidence, if the calls since the last time have not set a variable alike for all."""
        by_env, self.after_calls = self.after_calls, []
        for (variable, _), *values in zip(self._read_only.values(), *by_env, strict=True):
            if any(each != values[0] for each in values):
                return f"calls have changed {variable.label} for only some envs, or differently"
        return None
