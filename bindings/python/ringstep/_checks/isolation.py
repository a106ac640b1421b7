"""Keeps the envs of one worker from sharing state, and notices those that wait for each other.

On evidence of shared state, the pool starts again with a process for each env. A pool that cannot
raises once that state has really changed. If the user chose the number of workers, it only warns.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gymnasium as gym

from ringstep import _core
from ringstep._checks import simulators
from ringstep._checks.env_writes import BuiltEnv
from ringstep._checks.environ import EnvironTracker
from ringstep._checks.findings import ONE_FOR_EACH_PROCESS, Finding, Findings
from ringstep._checks.shared_state import Evidence, SharedState
from ringstep._checks.waiting import SleepDetector, StallDetector
from ringstep._errors import BadState
from ringstep._sharing import messages

UNBUILT = object()

_FIRST_STEPS = 32  # of each env, during which the costly checks run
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
    even_alone: bool = False  # for `ringstep check`: also check a worker with only one env


class IsolationChecker:
    """For the `count` envs from number `first` on. `alike`: their factories are all the same.

    Make it once the factories are loaded.
    """

    def __init__(self, options: CheckOptions, first: int, count: int, alike: bool) -> None:
        self._options, self._count = options, count
        self._environ = EnvironTracker()
        self._state = SharedState(count, alike, self._environ)
        report_waiting = functools.partial(self._report, Finding.WAITING)
        self._sleeps = SleepDetector(report_waiting)
        self._stalls = StallDetector(report_waiting, first, count)
        self._reported: set[Finding] = set()
        self._to_check: list[Evidence] = []  # after each operation, for a real change
        self._asked_for_processes = self._was_called = False
        self._is_building = self._in_first_steps = True
        self._operations, self._next_check = 0, 1

    def _report(self, finding: Finding, evidence: str) -> None:
        if finding not in self._reported:
            self._reported.add(finding)
            messages.post(Findings.add, finding, evidence)

    def _ask_for_processes(self, evidence: str) -> bool:
        """Whether the caller will start again with a process for each env."""
        may_ask = self._is_building and not self._asked_for_processes
        more = self._options.more_processes if may_ask else 0
        if more and more * _core.private_memory() < _core.memory_headroom():
            self._report(Finding.NEEDS_PROCESSES, evidence)
            self._asked_for_processes = True
        return self._asked_for_processes

    def _act_on(self, evidence: Evidence) -> None:
        if self._ask_for_processes(evidence.text) or evidence.is_doubtful:
            return
        if self._options.is_chosen:
            self._report(evidence.finding, evidence.text)
        else:
            self._to_check.append(evidence)

    def _act_on_change(self, text: str | None, finding: Finding = Finding.OWN_PROCESS) -> None:
        """`text`, if any, tells of shared state that has changed already."""
        if text is not None:
            self._act_on(Evidence(text, finding))

    def _raise_if_changed(self) -> None:
        for evidence in () if self._asked_for_processes else self._to_check:
            if change := evidence.has_changed():
                text = change if isinstance(change, str) else evidence.text
                # The envs' state stays mixed up, so every later operation raises too.
                self._to_check = [Evidence(text)]
                raise BadState(
                    f"{text}, and envs that share a worker would see each other's state. Pass "
                    f"num_workers={self._options.num_envs} to give each env a process, or a "
                    "smaller num_workers= if they may share it"
                )

    def build(self, index: int, factory: Callable[[], Any]) -> Any:
        """The env; or UNBUILT, once the caller has been told to start again with more workers."""
        if self._asked_for_processes:
            return UNBUILT
        try:
            return self._stalls.run(index, "factory", factory)
        except Exception as error:
            found = self._state.add(BuiltEnv(factory))
            is_suspect = index > 0 and (
                self._environ.has_changed_directory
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
        """Checks the env that `build` has returned."""
        self._act_on_change(simulators.in_use())
        self._act_on_change(self._environ.conflict(by_later_factory=index > 0))
        for evidence in self._state.add(built):
            self._act_on(evidence)
        # This is costly, and the check after the last env also sees what those before it changed.
        if index < 3 or index == self._count - 1:
            self._act_on_change(self._state.unexpected_change(), Finding.SHARED_GLOBAL)
        self._raise_if_changed()

    def calling(
        self, index: int, classes: Iterable[type], target: Any
    ) -> contextlib.AbstractContextManager[None]:
        """A context for a call such as `env_method`. The last two are as for call_may_write."""
        self._was_called = True
        if self._is_building or target is None or not self._state.call_may_write(classes, target):
            return contextlib.nullcontext()
        self._steppers[:] = self._wrapped
        return self._state.calling(index)

    def check_steps(self, steppers: list[Any]) -> None:
        """Wraps the envs in the list that the engine steps.

        After the first steps it puts the bare envs back, so that the checks cost nothing, unless
        their steps may write a variable that they share.
        """
        self._is_building = False
        self._state.end_of_building()
        # Copied without `is_in_steps`, which keeps alive every object that the envs have held.
        self._to_check = [Evidence(*each[:3]) for each in self._to_check if each.is_in_steps()]
        self._steppers, self._bare = steppers, list(steppers)
        runs = (functools.partial(self.operate, index) for index in range(len(steppers)))
        self._wrapped = list(map(Intercepted, steppers, runs))
        steppers[:] = self._wrapped

    def operate(
        self, index: int, operation: str, call: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Runs a reset or a step, with the checks that are due."""
        if self._state.after_calls:
            self._act_on_change(self._state.uneven_change(), Finding.SHARED_GLOBAL)
        if self._in_first_steps:
            result = self._operate_early(index, operation, functools.partial(call, *args, **kwargs))
        else:
            result = call(*args, **kwargs)
        self._raise_if_changed()
        if not self._in_first_steps and not self._to_check:
            self._steppers[:] = self._bare
        return result

    def _operate_early(self, index: int, operation: str, call: Callable[[], Any]) -> Any:
        if self._was_called:
            self._was_called = False
            self._state.accept_changes()
        timed = functools.partial(self._sleeps.run_step, call) if operation == "step" else call
        result = self._stalls.run(index, operation, timed)
        self._operations += 1
        self._in_first_steps = self._operations < (_FIRST_STEPS + 1) * self._count
        # The gaps grow, since a check costs as much as many steps and sees all earlier changes.
        if self._operations >= self._next_check or not self._in_first_steps:
            self._next_check = self._operations + max(self._operations // 2, 1)
            self._act_on_change(simulators.in_use() or self._environ.conflict())
            self._act_on_change(self._state.unexpected_change(), Finding.SHARED_GLOBAL)
        if not self._in_first_steps:
            self._stalls.stop()
        return result


class Intercepted:
    """An env whose resets and steps go through `run(operation, method, *args, **kwargs)`."""

    def __init__(self, env: Any, run: Callable[..., Any]) -> None:
        self._env, self._run = env, run

    def reset(self, **keywords: Any) -> Any:
        return self._run("reset", self._env.reset, **keywords)

    def step(self, action: Any) -> Any:
        return self._run("step", self._env.step, action)
