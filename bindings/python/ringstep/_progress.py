"""A progress bar on stderr, small enough to need no dependency."""

import sys
from typing import Self

_WIDTH = 30


class Progress:
    """Redraws one line on a terminal. Elsewhere it writes a line for each quarter."""

    def __init__(self, label: str, total: int, enabled: bool = True) -> None:
        self._label, self._total, self._enabled = label, max(total, 1), enabled
        self._terminal = sys.stderr is not None and sys.stderr.isatty()
        self._done = 0
        self._shown = -1

    def __enter__(self) -> Self:
        self.advance(0)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._enabled and self._terminal:
            print(file=sys.stderr)

    def advance(self, count: int = 1) -> None:
        self._done += count
        stage = self._done * (1000 if self._terminal else 4) // self._total
        if not self._enabled or stage == self._shown:
            return
        self._shown = stage
        bar = "#" * (_WIDTH * self._done // self._total)
        line = f"{self._label} [{bar:<{_WIDTH}}] {self._done}/{self._total}"
        print(line, end="\r" if self._terminal else "\n", file=sys.stderr, flush=True)
