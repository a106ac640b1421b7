"""Handles, as the engine passes them: file descriptors, or on Windows that system's own."""

import contextlib
import os
import sys
from multiprocessing import context, reduction
from typing import IO, Any

if sys.platform == "win32":
    import _winapi
    import msvcrt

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

    def close(handle: int) -> None:
        _winapi.CloseHandle(handle)

    def stop_inheritance(handle: int) -> None:
        os.set_handle_inheritable(handle, False)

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

    def stop_inheritance(handle: int) -> None:
        os.set_inheritable(handle, False)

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
    stop_inheritance(handle)
    return handle
