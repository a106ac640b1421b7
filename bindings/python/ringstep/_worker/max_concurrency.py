"""AsyncVectorEnv's `max_concurrency`: an env resets or steps only while it holds a permit.

A permit is a lock on one byte of a file. Unlike a semaphore's, it returns when its holder dies.
"""

import time
from collections.abc import Callable
from typing import Any

from ringstep._errors import BadState
from ringstep._system import locks
from ringstep._system.handles import CheckedHandle


class Permits:
    """For env `index`. There are `count` permits. `set_queued` pauses worker_timeout."""

    def __init__(
        self, index: int, file: CheckedHandle, count: int, set_queued: Callable[[bool], None]
    ) -> None:
        self._file, self._set_queued = file, set_queued
        self._order = [(index + each) % count for each in range(count)]

    def run(self, operation: str, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self._file.intact:
            raise BadState(
                f"the env has closed descriptor {self._file.number}, which max_concurrency needs; "
                "have it close only the descriptors that it opened"
            )
        byte = self._take()
        try:
            return call(*args, **kwargs)
        finally:
            if self._file.intact:  # Closing it has returned the permit too.
                locks.unlock(self._file.number, byte)

    def _take(self) -> int:
        if (byte := self._try_each()) is not None:
            return byte
        # The system cannot wait for any one of several locks. So one env polls them, and the other
        # envs wait for a further lock, which that env holds.
        queue = len(self._order)
        self._set_queued(True)
        try:
            locks.lock(self._file.number, queue)
            start = time.monotonic()
            while (byte := self._try_each()) is None:
                time.sleep(min((time.monotonic() - start) / 8, 0.005))
            return byte
        finally:
            locks.unlock(self._file.number, queue)
            self._set_queued(False)

    def _try_each(self) -> int | None:
        return next((byte for byte in self._order if locks.try_lock(self._file.number, byte)), None)
