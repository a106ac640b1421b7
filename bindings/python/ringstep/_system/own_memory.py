"""This process's memory by address, where a wrong one is an error and no crash."""

import sys

if sys.platform == "win32":
    import ctypes

    _kernel, _THIS_PROCESS = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.c_void_p(-1)

    class OwnMemory:
        def read(self, address: int, size: int) -> bytes:
            """As much as can be read."""
            buffer = ctypes.create_string_buffer(size)
            start, count = ctypes.c_void_p(address), ctypes.c_size_t(size)
            if _kernel.ReadProcessMemory(_THIS_PROCESS, start, buffer, count, None):
                return buffer.raw
            whole_pages = (address + size - 1) // 4096 * 4096 - address
            return self.read(address, whole_pages) if whole_pages > 0 else b""

        def write(self, address: int, data: bytes) -> None:
            start, count = ctypes.c_void_p(address), ctypes.c_size_t(len(data))
            if not _kernel.WriteProcessMemory(_THIS_PROCESS, start, data, count, None):
                raise ctypes.WinError(ctypes.get_last_error())

        def close(self) -> None:
            pass

else:
    import os

    class OwnMemory:
        """Raises OSError on a system without /proc."""

        def __init__(self) -> None:
            self._file = os.open("/proc/self/mem", os.O_RDWR)

        def read(self, address: int, size: int) -> bytes:
            try:
                return os.pread(self._file, size, address)
            except (OSError, OverflowError):
                return b""

        def write(self, address: int, data: bytes) -> None:
            os.pwrite(self._file, data, address)

        def close(self) -> None:
            os.close(self._file)
