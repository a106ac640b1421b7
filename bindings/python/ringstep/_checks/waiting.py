"""Noticing envs that mostly wait, and so keep the other envs of their worker waiting too."""

import threading
import time
from collections.abc import Callable

from ringstep._system import sleeps

_LEAST_STEPS, _LEAST_SECONDS = 4, 0.02
_BLOCKED_SECONDS = 5

Clocks = tuple[float, float, int]


def clocks() -> Clocks:
    """Wall time, CPU time, and a count that grows when this thread sleeps of its own accord."""
    slept = sleeps.count()
    return time.perf_counter(), time.process_time(), slept


class SleepDetector:
    def __init__(self) -> None:
        self._steps = self._waits = 0
        self._wall = self._cpu = 0.0

    def add_step(self, start: Clocks) -> str | None:
        """The evidence, once there is enough."""
        end = clocks()
        wall, cpu = end[0] - start[0], end[1] - start[1]
        self._steps += 1
        # On a busy machine wall time exceeds CPU time too, but the thread has not asked to sleep.
        if wall < 4 * cpu or not sleeps.has_slept(end[2] - start[2], wall, cpu):
            return None
        self._waits, self._wall, self._cpu = self._waits + 1, self._wall + wall, self._cpu + cpu
        if self._waits < max(_LEAST_STEPS, self._steps / 2) or self._wall < _LEAST_SECONDS:
            return None
        wall, cpu = (1e3 * each / self._waits for each in (self._wall, self._cpu))
        return f"the envs mostly wait (a step takes {wall:.3g} ms, and uses a CPU for {cpu:.2g})"


class StallDetector:
    """Reports an operation that does nothing for seconds. It may be waiting for another env of its
    worker, and would then never end.

    `operation` is a new tuple (env, name) for each one, and None between them.
    """

    def __init__(self, report: Callable[[str], None]) -> None:
        self.operation: tuple[int, str] | None = None
        self._report, self._stopped = report, threading.Event()
        threading.Thread(target=self._watch, name="ringstep-watch", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        seen, cpu, seconds = self.operation, time.process_time(), 0
        while not self._stopped.wait(1.0):  # Counted, since a clock runs on while a job is stopped.
            seconds += 1
            if self.operation is not seen or time.process_time() - cpu > 0.02:
                seen, cpu, seconds = self.operation, time.process_time(), 0
            elif seen is not None and seconds >= _BLOCKED_SECONDS:
                return self._report(
                    f"env {seen[0]} has waited for {_BLOCKED_SECONDS:g} s in its {seen[1]}, "
                    "perhaps for another env that cannot run meanwhile"
                )
        return None
