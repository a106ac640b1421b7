"""Locks on single bytes of a file, which end with the process that holds them."""

import sys

if sys.platform == "win32":
    import ctypes
    import time
    from ctypes import wintypes

    _kernel = ctypes.WinDLL("kernel32")

    def try_lock(file: int, byte: int) -> bool:
        return bool(_kernel.LockFile(wintypes.HANDLE(file), byte, 0, 1, 0))

    def lock(file: int, byte: int) -> None:
        # A call that waited would hold up every other process's calls on the handle.
        while not try_lock(file, byte):
            time.sleep(0.001)

    def unlock(file: int, byte: int) -> None:
        _kernel.UnlockFile(wintypes.HANDLE(file), byte, 0, 1, 0)

else:
    import fcntl

    def try_lock(file: int, byte: int) -> bool:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def lock(file: int, byte: int) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX, 1, byte)

    def unlock(file: int, byte: int) -> None:
        fcntl.lockf(file, fcntl.LOCK_UN, 1, byte)
