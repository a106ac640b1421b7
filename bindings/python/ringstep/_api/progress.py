"""Progress bars on stderr. Importing this module imports tqdm."""

import threading
from typing import Any

from tqdm import tqdm


class Progress(tqdm):  # type: ignore[type-arg]
    """By default it is silent unless stderr is a terminal."""

    monitor_interval = 0  # tqdm's monitor is a thread, which makes a later fork unsafe.

    def __init__(self, label: str, total: int, disable: bool | None = None) -> None:
        super().__init__(desc=label, total=total, disable=disable)


# tqdm's own lock is from multiprocessing, and making it would fix the program's start method.
_lock: Any = threading.RLock()
Progress.set_lock(_lock)
