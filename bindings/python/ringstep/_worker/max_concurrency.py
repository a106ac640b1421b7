"""AsyncVectorEnv's `max_concurrency`: an env resets or steps only while it holds a permit.

A permit is a lock on one byte of a file. Unlike a semaphore's, it returns when its holder dies.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from ringstep._errors import BadState
from ringstep._system import locks
from ringstep._system.handles import CheckedHandle


class LimitedEnv:
    """Wraps env `index`. `permits` is their number; `set_queued` pauses worker_timeout."""

    def __init__(
        self,
        env: Any,
        index: int,
        file: CheckedHandle,
        permits: int,
        set_queued: Callable[[bool], None],
    ) -> None:
        self._env, self._file, self._set_queued = env, file, set_queued
        self._order = [(index + each) % permits for each in range(permits)]

    def reset(self, **keywords: Any) -> Any:
        with self._permit():
            return self._env.reset(**keywords)

    def step(self, action: Any) -> Any:
        with self._permit():
            return self._env.step(action)

    @contextlib.contextmanager
    def _permit(self) -> Iterator[None]:
        if not self._file.intact:
            raise BadState(
                f"the env has closed descriptor {self._file.number}, which max_concurrency needs; "
                "have it close only the descriptors that it opened"
            )
        byte = self._take()
        try:
            yield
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
