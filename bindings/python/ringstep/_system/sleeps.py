"""Telling a thread that has slept from one that a busy machine has kept waiting."""

import sys

if sys.platform == "win32":
    import ctypes

    _kernel = ctypes.WinDLL("kernel32")

    _TICK = 0.016  # Windows adds to its CPU times only this often.

    def count() -> int:
        """The machine's idle time: while that grows, no thread waits for a core."""
        idle = ctypes.c_uint64()
        _kernel.GetSystemTimes(ctypes.byref(idle), None, None)
        return idle.value

    def has_slept(counted: int, wall: float, cpu: float) -> bool:
        """In a span of so many seconds, over which count() has grown by `counted`."""
        # A thread loses its core to an equal only at a tick, which it is charged for.
        return wall > _TICK and (counted > 0 or cpu == 0)

else:
    import resource

    def count() -> int:
        """How often this thread, or on macOS this process, has slept of its own accord."""
        return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw

    def has_slept(counted: int, wall: float, cpu: float) -> bool:
        return counted > 0
