"""A worker's checks, while it builds its envs and in their first steps. Then they step aside."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gymnasium as gym

from ringstep import _core, _messages
from ringstep._checks import waiting
from ringstep._checks.findings import ONE_FOR_EACH_PROCESS, Finding
from ringstep._checks.shared_globals import SharedGlobals
from ringstep._checks.simulators import imported_simulator
from ringstep._checks.surroundings import Surroundings

_WATCHED_STEPS = 32
# A factory that raises one of these has a fault of its own, which another process would not cure.
_MISTAKES = (
    TypeError,
    ValueError,
    LookupError,
    AttributeError,
    NameError,
    ImportError,
    FileNotFoundError,
    gym.error.Error,
)


class Plan(NamedTuple):
    """What the caller tells a worker's Watcher."""

    more_processes: int = 0  # that the pool may start, to give each env its own
    even_alone: bool = False  # for `ringstep check`: a lone env is watched as if it had company


class Watcher:
    def __init__(self, plan: Plan, first: int, count: int) -> None:
        self._plan, self._first, self._count = plan, first, count
        self._shared = count > 1 or plan.even_alone
        self._waiting = waiting.Waiting()
        self._blockage: waiting.Blockage | None = None
        self._reported: set[Finding] = set()
        self._gave_up = False
        self._operations, self._next_look = 0, 1

    def begin(self, definitions: Iterable[Any]) -> None:
        """The factories are loaded. `definitions`: as for SharedGlobals."""
        self._surroundings, self._globals = Surroundings(), SharedGlobals(definitions)
        if self._count > 1:
            self._blockage = waiting.Blockage(lambda text: self._report(Finding.WAITING, text))

    def _report(self, finding: Finding, evidence: str | None) -> None:
        if evidence is not None and finding not in self._reported:
            self._reported.add(finding)
            _messages.post(_messages.Kind.FINDING, finding, evidence)

    def _ask_for_processes(self, evidence: str) -> bool:
        more = self._plan.more_processes
        if more and more * _core.private_memory() < _core.memory_headroom():
            self._report(Finding.NEEDS_PROCESSES, evidence)
            self._gave_up = True
        return self._gave_up

    def _cannot_share(self, evidence: str | None) -> None:
        if evidence is not None and not self._ask_for_processes(evidence):
            self._report(Finding.OWN_PROCESS, evidence)

    def build(
        self, index: int, factory: Callable[[], Any], own_globals: list[dict[str, Any]]
    ) -> Any:
        """The env; or UNBUILT, once the caller has been told to start again with more workers.

        `own_globals`: the copies of modules' globals that came with the factory.
        """
        if index > 0:
            self._cannot_share(imported_simulator())
        if self._gave_up:
            return UNBUILT
        before = [dict(each) for each in own_globals]
        try:
            env = self._run(index, "factory", factory)
        except Exception as error:
            if index == 0 or (isinstance(error, _MISTAKES) and not self._surroundings.has_moved):
                raise
            if self._ask_for_processes(f"a second env in one process raised {error!r}"):
                return UNBUILT
            error.add_note(ONE_FOR_EACH_PROCESS)
            raise
        for pair in zip(before, own_globals, strict=True):
            self._report(Finding.SHARED_GLOBAL, self._globals.lost_write(*pair))
        if self._shared:
            self._cannot_share(self._surroundings.conflict(by_later_factory=index > 0))
        # The last look catches what any env in between has left changed.
        if index < 3 or index == self._count - 1:
            self._look()
        return env

    def _run(
        self, index: int, operation: str, call: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        if self._blockage is not None:
            self._blockage.operation = self._first + index, operation
        try:
            return call(*args, **kwargs)
        finally:
            if self._blockage is not None:
                self._blockage.operation = None

    def _look(self) -> None:
        if self._shared and Finding.SHARED_GLOBAL not in self._reported:
            self._report(Finding.SHARED_GLOBAL, self._globals.change())

    def watch_first_steps(self, steppers: list[Any]) -> None:
        """Wraps the items of the list that the engine steps, and later puts them back."""
        self._steppers, self._unwatched = steppers, list(steppers)
        steppers[:] = [_Watched(self, index, each) for index, each in enumerate(steppers)]

    def operate(
        self, index: int, operation: str, call: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        start = waiting.clocks()
        result = self._run(index, operation, call, *args, **kwargs)
        if operation == "step" and self._shared:
            self._report(Finding.WAITING, self._waiting.add_step(start))
        self._operations += 1
        last = self._operations >= (_WATCHED_STEPS + 1) * self._count
        # Ever more rarely: a look costs as much as many steps, and sees all since the one before.
        if self._operations >= self._next_look or last:
            self._next_look = self._operations + max(self._operations // 2, 1)
            if self._shared:
                conflict = self._surroundings.conflict(by_later_factory=False)
                self._report(Finding.OWN_PROCESS, imported_simulator() or conflict)
            self._look()
        if last:
            self._stop()
        return result

    def _stop(self) -> None:
        self._steppers[:] = self._unwatched
        if self._blockage is not None:
            self._blockage.stop()


UNBUILT = object()


class _Watched:
    def __init__(self, watcher: Watcher, index: int, env: Any) -> None:
        self._watcher, self._index, self._env = watcher, index, env

    def reset(self, **keywords: Any) -> Any:
        return self._watcher.operate(self._index, "reset", self._env.reset, **keywords)

    def step(self, action: Any) -> Any:
        return self._watcher.operate(self._index, "step", self._env.step, action)
