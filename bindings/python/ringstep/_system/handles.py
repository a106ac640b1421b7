"""Handles, as the engine passes them: file descriptors, or on Windows that system's own."""

import contextlib
import os
import sys
from multiprocessing import context, reduction
from typing import IO, Any

from ringstep import _core
from ringstep._system.interruptions import unless_it_fails

if sys.platform == "win32":
    import _winapi
    import msvcrt

    close = _winapi.CloseHandle

    def handle_of(file: IO[bytes]) -> int:
        return msvcrt.get_osfhandle(file.fileno())

    def _duplicate(handle: int) -> int:
        own = _winapi.GetCurrentProcess()
        return _winapi.DuplicateHandle(own, handle, own, 0, False, _winapi.DUPLICATE_SAME_ACCESS)

    def descriptor_for(handle: int) -> int:
        """A new one, which appends to the file."""
        return msvcrt.open_osfhandle(_duplicate(handle), os.O_APPEND | os.O_NOINHERIT)

    def status(handle: int) -> os.stat_result:
        descriptor = descriptor_for(handle)
        try:
            return os.fstat(descriptor)
        finally:
            os.close(descriptor)

    def reduce(handle: int) -> tuple[Any, ...]:
        """For a pickle of multiprocessing's, whose reader gets a handle of its own."""
        if (child := context.get_spawning_popen()) is not None:
            return int, (child.duplicate_for_child(handle),)
        return _detach, (reduction.DupHandle(handle, _winapi.FILE_GENERIC_READ),)

    def raise_limit_if_near(handle: int, more: int) -> bool:
        """Raises the soft limit on descriptors, if this new one is close to it. Says if it was."""
        return False

else:
    import resource

    status, close = os.fstat, os.close

    def handle_of(file: IO[bytes]) -> int:
        return file.fileno()

    def descriptor_for(handle: int) -> int:
        return handle

    def reduce(handle: int) -> tuple[Any, ...]:
        return _detach, (reduction.DupFd(handle),)

    def raise_limit_if_near(handle: int, more: int) -> bool:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        near = soft != resource.RLIM_INFINITY and handle + 16 > soft
        if near:
            wanted = soft + more if hard == resource.RLIM_INFINITY else min(soft + more, hard)
            with contextlib.suppress(ValueError, OSError):  # macOS has a further, hidden limit.
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        return near


def _detach(duplicate: Any) -> int:
    handle: int = duplicate.detach()
    _core.stop_inheritance(handle)
    return handle


def _identity(handle: int) -> tuple[int, int] | None:
    found = unless_it_fails(lambda: status(handle), None)
    return found and (found.st_dev, found.st_ino)


class CheckedHandle:
    """One that an env may close, and whose number may then go to another file."""

    def __init__(self, handle: int) -> None:
        self.number, self._identity = handle, _identity(handle)

    @property
    def intact(self) -> bool:
        """Whether it still stands for the same file."""
        return self._identity is not None and _identity(self.number) == self._identity

    def close(self) -> None:
        if self.intact:
            close(self.number)
