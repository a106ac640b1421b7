"""Noticing envs that mostly wait, and so keep the other envs of their worker waiting too."""

import threading
import time
from collections.abc import Callable
from typing import Any

from ringstep._system import sleeps

_LEAST_STEPS, _LEAST_SECONDS = 4, 0.02
_STALL_SECONDS = 5


class SleepDetector:
    """Reports steps that spend most of their time asleep."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._steps = self._waits = 0
        self._wall = self._cpu = 0.0  # summed over the steps that waited

    def run_step(self, step: Callable[[], Any]) -> Any:
        slept, wall, cpu = sleeps.count(), time.perf_counter(), time.process_time()
        result = step()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        self._steps += 1
        # On a busy machine wall time exceeds CPU time too, but the thread has not asked to sleep.
        if wall < 4 * cpu or not sleeps.has_slept(sleeps.count() - slept, wall, cpu):
            return result
        self._waits, self._wall, self._cpu = self._waits + 1, self._wall + wall, self._cpu + cpu
        if self._waits >= max(_LEAST_STEPS, self._steps / 2) and self._wall >= _LEAST_SECONDS:
            wall, cpu = (1e3 * each / self._waits for each in (self._wall, self._cpu))
            self._report(
                f"the envs mostly wait (a step takes {wall:.3g} ms, and uses a CPU for {cpu:.2g})"
            )
        return result


class StallDetector:
    """Reports an operation that does nothing for seconds.

    It may be waiting for another of the worker's `count` envs, and would then never end.
    """

    def __init__(self, report: Callable[[str], None], first_env: int, count: int) -> None:
        self._report, self._first_env, self._stopped = report, first_env, threading.Event()
        self._operation: tuple[int, str] | None = None  # a new tuple for each, even if it is equal
        if count > 1:
            threading.Thread(target=self._watch, name="ringstep-watch", daemon=True).start()

    def run(self, index: int, name: str, operation: Callable[[], Any]) -> Any:
        self._operation = self._first_env + index, name
        try:
            return operation()
        finally:
            self._operation = None

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        seen, cpu, seconds = self._operation, time.process_time(), 0
        # It counts its own waits, since a clock would also run while the job is suspended.
        while not self._stopped.wait(1.0):
            seconds += 1
            if self._operation is not seen or time.process_time() - cpu > 0.02:
                seen, cpu, seconds = self._operation, time.process_time(), 0
            elif seen is not None and seconds >= _STALL_SECONDS:
                return self._report(
                    f"env {seen[0]} has waited for {_STALL_SECONDS:g} s in its {seen[1]}, "
                    "perhaps for another env that cannot run meanwhile"
                )
        return None
