"""Keeps the envs of one worker from sharing state, and notices those that wait for each other.

Evidence of shared state has the pool start again with a process for each env. A pool that cannot do
that raises once harm is done. If the user chose the number of workers, it only warns.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gymnasium as gym

from ringstep import _core
from ringstep._checks import simulators, waiting
from ringstep._checks.env_writes import BuiltEnv
from ringstep._checks.environ import EnvironTracker
from ringstep._checks.findings import ONE_FOR_EACH_PROCESS, Finding
from ringstep._checks.shared_state import Evidence, SharedState
from ringstep._checks.uneven_calls import UnevenCalls
from ringstep._errors import BadState
from ringstep._sharing import messages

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


class CheckOptions(NamedTuple):
    """What the caller tells a worker's IsolationChecker."""

    num_envs: int  # of the pool
    is_chosen: bool  # whether the user gave num_workers
    more_processes: int = 0  # that the pool may start, to give each env its own
    even_alone: bool = False  # for `ringstep check`: a lone env is watched as if it had company


class IsolationChecker:
    """Make it once the factories are loaded. `alike`: they are all the same."""

    def __init__(self, options: CheckOptions, first: int, count: int, alike: bool) -> None:
        self._options, self._first, self._count = options, first, count
        self._surroundings = EnvironTracker()
        self._state = SharedState(alike, lambda: self._surroundings.conflict(False))
        self._waiting = waiting.SleepDetector()
        self._blockage: waiting.StallDetector | None = None
        if count > 1:
            self._blockage = waiting.StallDetector(lambda text: self._report(Finding.WAITING, text))
        self._reported: set[Finding] = set()
        self._watched: list[Evidence] = []
        self._calls = UnevenCalls([], count)
        self._gave_up = self._was_called = False
        self._is_building = self._is_early = True
        self._operations, self._next_look = 0, 1

    def _report(self, finding: Finding, evidence: str | None) -> None:
        if evidence is not None and finding not in self._reported:
            self._reported.add(finding)
            messages.post(messages.Kind.FINDING, finding, evidence)

    def _ask_for_processes(self, evidence: str) -> bool:
        more = self._options.more_processes if self._is_building else 0
        if more and not self._gave_up and more * _core.private_memory() < _core.memory_headroom():
            self._report(Finding.NEEDS_PROCESSES, evidence)
            self._gave_up = True
        return self._gave_up

    def _weigh(self, evidence: Evidence) -> None:
        if self._ask_for_processes(evidence.text) or evidence.is_doubtful:
            return
        if self._options.is_chosen:
            self._report(evidence.finding, evidence.text)
        else:
            self._watched.append(evidence)

    def _note(self, text: str | None, finding: Finding = Finding.OWN_PROCESS) -> None:
        """For harm that is done."""
        if text is not None:
            self._weigh(Evidence(text, finding))

    def _refuse_harm(self) -> None:
        for evidence in () if self._gave_up else self._watched:
            if harm := evidence.has_changed():
                text = harm if isinstance(harm, str) else evidence.text
                self._watched = [Evidence(text)]  # The envs' state stays mixed up.
                raise BadState(
                    f"{text}, and envs that share a worker would see each other's state. Pass "
                    f"num_workers={self._options.num_envs} to give each env a process, or a "
                    "smaller num_workers= if they may share it"
                )

    def build(self, index: int, factory: Callable[[], Any]) -> Any:
        """The env; or UNBUILT, once the caller has been told to start again with more workers."""
        if self._gave_up:
            return UNBUILT
        try:
            return self._run(index, "factory", factory)
        except Exception as error:
            found = self._state.add(BuiltEnv(factory))
            is_suspect = index > 0 and (
                self._surroundings.has_moved
                or self._state.has_writes
                or not isinstance(error, _MISTAKES)
            )
            if not (is_suspect or found):
                raise
            has_asked = self._ask_for_processes(f"an env that shared its process raised {error!r}")
            if has_asked and index > 0:  # A worker without envs cannot finish starting.
                return UNBUILT
            error.add_note(ONE_FOR_EACH_PROCESS)
            raise

    def add(self, index: int, built: BuiltEnv) -> None:
        """After `build`."""
        self._note(simulators.in_use())
        self._note(self._surroundings.conflict(by_later_factory=index > 0))
        for evidence in self._state.add(built):
            self._weigh(evidence)
        # The last look catches what any env in between has left changed.
        if index < 3 or index == self._count - 1:
            self._note(self._state.surprise(), Finding.SHARED_GLOBAL)
        self._refuse_harm()

    def calling(
        self, index: int, classes: Iterable[type], target: Any
    ) -> contextlib.AbstractContextManager[None]:
        """Around a call of the user's. The last two are as for call_may_write."""
        self._was_called = True
        if target is None or not self._calls.may_write(classes, target):
            return contextlib.nullcontext()
        self._steppers[:] = self._wrapped
        return self._calls.calling(index)

    def _run(self, index: int, operation: str, call: Callable[[], Any]) -> Any:
        if self._blockage is not None:
            self._blockage.operation = self._first + index, operation
        try:
            return call()
        finally:
            if self._blockage is not None:
                self._blockage.operation = None

    def check_steps(self, steppers: list[Any]) -> None:
        """Wraps the items of the list that the engine steps. After the first steps it puts them
        back, unless their code may write a variable that they share."""
        self._is_building = False
        self._calls = UnevenCalls(self._state.end_of_building(), self._count)
        lasting = (each for each in self._watched if each.is_in_steps())
        self._watched = [Evidence(*each[:3]) for each in lasting]  # Without all that envs held.
        self._steppers, self._bare = steppers, list(steppers)
        self._wrapped = [_Watched(self, index, each) for index, each in enumerate(steppers)]
        steppers[:] = self._wrapped

    def operate(
        self, index: int, operation: str, call: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        if self._calls.left:
            self._note(self._calls.take_evidence(), Finding.SHARED_GLOBAL)
        if self._is_early:
            result = self._operate_early(index, operation, functools.partial(call, *args, **kwargs))
        else:
            result = call(*args, **kwargs)
        self._refuse_harm()
        if not self._is_early and not self._watched:
            self._steppers[:] = self._bare
        return result

    def _operate_early(self, index: int, operation: str, call: Callable[[], Any]) -> Any:
        if self._was_called:
            self._was_called = False
            self._state.accept_changes()
        start = waiting.clocks()
        result = self._run(index, operation, call)
        if operation == "step":
            self._report(Finding.WAITING, self._waiting.add_step(start))
        self._operations += 1
        self._is_early = self._operations < (_WATCHED_STEPS + 1) * self._count
        # Ever more rarely: a look costs as much as many steps, and sees all since the one before.
        if self._operations >= self._next_look or not self._is_early:
            self._next_look = self._operations + max(self._operations // 2, 1)
            self._note(simulators.in_use() or self._surroundings.conflict(False))
            self._note(self._state.surprise(), Finding.SHARED_GLOBAL)
        if not self._is_early and self._blockage is not None:
            self._blockage.stop()
        return result


UNBUILT = object()


class _Watched:
    def __init__(self, watcher: IsolationChecker, index: int, env: Any) -> None:
        self._checker, self._index, self._env = watcher, index, env

    def reset(self, **keywords: Any) -> Any:
        return self._checker.operate(self._index, "reset", self._env.reset, **keywords)

    def step(self, action: Any) -> Any:
        return self._checker.operate(self._index, "step", self._env.step, action)
