"""State that an env's code reaches and no attribute holds. A snapshot of such an env is refused."""

import functools
import types
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from ringstep._checks import simulators
from ringstep._checks.code_scan import CodeScan
from ringstep._checks.effects import is_generator
from ringstep._checks.fingerprint import fingerprint_of, has_changed
from ringstep._checks.outer_variables import Variable
from ringstep._checks.user_code import functions_in, is_users
from ringstep._state import constants, paths, registry
from ringstep._state.definitions import is_importable
from ringstep._state.initial_env import InitialEnv

_STEPS = ("reset", "step")
USES_SIMULATOR = "it uses {}, which keeps its state outside the env"


class Scans(NamedTuple):
    """What the user's code in one env reaches."""

    running: CodeScan  # from reset and step
    whole: CodeScan  # from the constructors too


def _is_registered(obj: Any) -> bool:
    return registry.entry_of(obj if issubclass(type(obj), type) else type(obj)) is not None


def simulator_used_by(definition: Any) -> str | None:
    """The simulator that a class or a function reaches, be it the user's or a package's."""
    if not (imported := simulators.imported()):
        return None
    return _simulator_used_by(definition, tuple(imported), registry.version())


@functools.lru_cache(1024)
def _simulator_used_by(definition: Any, imported: tuple[str, ...], version: int) -> str | None:
    """`version` is only a part of the cache's key."""
    for each in paths.reachable([definition], lambda obj: not _is_registered(obj)):
        if type(each) is types.FunctionType:  # It may import the module for itself.
            for name in set(each.__code__.co_names).intersection(imported):
                return name
        if not _is_registered(each) and (simulator := simulators.behind(each)) is not None:
            return simulator
    return None


class ExternalState:
    """For the envs of one worker. `is_alone`: there is one. `local`: they run in the caller."""

    def __init__(self, is_alone: bool, local: bool) -> None:
        self.is_alone, self._local = is_alone, local
        self.searched: dict[Any, Any] = {}  # for SharedData: what the envs' classes hold
        self._scans: dict[Any, Scans] = {}
        self._first_values: dict[tuple[str, int], tuple[Variable, Any]] = {}

    def scans(
        self, initial: InitialEnv, classes: Iterable[type] = (), functions: Iterable[Any] = ()
    ) -> Scans | None:
        """Of these and the env's first classes and functions. None if none is the user's."""
        all_classes = {*initial.classes, *classes}
        own_classes = [each for each in all_classes if any(map(is_users, each.__mro__))]
        own_functions = {
            function.__code__: each
            for each in (*initial.functions, *functions)
            for function in functions_in(each)
            if is_users(function)
        }
        if not own_classes and not own_functions:
            return None
        key = frozenset((*own_classes, *own_functions)), registry.version()
        if key not in self._scans:

            def has_own(function: types.FunctionType) -> bool:
                """Globals are saved with a function that the env holds, not one that it names."""
                is_held = function.__code__ in own_functions
                return is_held and constants.has_own_globals(function, initial.layer_classes)

            def has_own_cells(function: types.FunctionType) -> bool:
                is_held = function.__code__ in own_functions and not is_importable(function)
                return is_held or not class_cells.isdisjoint(map(id, function.__closure__ or ()))

            layers = initial.layer_classes
            class_cells = {
                id(each) for cls in layers for each in constants.class_cells(cls).values()
            }
            rules: tuple[Any, Any, Any] = _is_registered, has_own, has_own_cells
            own = [*layers, *own_classes], own_functions.values()
            whole = CodeScan((*_STEPS, "__init__"), *own, *rules)
            whole.variables |= whole.shadowed
            whole.variables |= CodeScan((), (), [initial.factory], *rules).variables
            self._scans[key] = Scans(CodeScan(_STEPS, *own, *rules), whole)
        return self._scans[key]

    def add(self, initial: InitialEnv) -> None:
        """Watches the variables that a new env reaches. What constructors change is no state."""
        if (scans := self.scans(initial)) is not None:
            for label, variable in scans.whole.variables.items():
                self._first_values[label, id(scans)] = variable, None

    def note_first_values(self) -> None:
        """Call it once all the envs are built."""
        for key, (variable, _) in self._first_values.items():
            self._first_values[key] = variable, fingerprint_of(variable.value)

    def _changed(self, labels: Container[str], growing: Container[str]) -> Iterable[str]:
        """Of these variables. A dict that has only gained keys counts if it is in `growing`."""
        for key, (variable, first) in self._first_values.items():
            if key[0] not in labels:
                continue
            now = fingerprint_of(variable.value)
            if first in (None, "None"):  # A variable that gets its first value is a lazy constant.
                self._first_values[key] = variable, now
            elif has_changed(first, now) or (key[0] in growing and first != now):
                yield key[0]

    def reasons_to_refuse(
        self, scans: Scans, held: Container[int], is_replayed: bool
    ) -> Iterable[str]:
        """The variables outside the env that are part of its state. `held`: the saved ids."""
        running, whole = scans
        shared = set()  # what this env holds, and others may change
        if not self.is_alone and not self._local:
            shared = {label for label, each in whole.variables.items() if id(each.value) in held}
        drawn = [*running.generators, *(each for each in whole.generators if each in shared)]
        drawn += [each for each in running.variables if is_generator(running.variables[each].value)]
        own_spaces = (".action_space", ".observation_space") if self.is_alone else ()
        drawn += [each for each in running.spaces_sampled if not each.endswith(own_spaces)]
        for label in drawn:
            yield f"it draws from {label}, which is no attribute of its own"
        if is_replayed:
            return
        for label in running.written:
            yield f"its code changes {label}, which is no attribute of its own"
        for label in self._changed(shared | running.variables.keys(), running.growing):
            yield f"{label} has changed since the env was built, and is no attribute of its own"
