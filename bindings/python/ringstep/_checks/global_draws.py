"""Noticing that envs use a global generator, which is their process's and in no snapshot."""

import random
import sys
from typing import Any

import numpy as np


def _states() -> dict[str, Any]:
    numpy = np.random.get_state(legacy=False)
    states = {
        "random": random.getstate(),
        "numpy.random": [
            each.tobytes() if isinstance(each, np.ndarray) else each
            for each in numpy["state"].values()
        ],
    }
    if (generator := getattr(sys.modules.get("torch"), "default_generator", None)) is not None:
        states["torch"] = generator.get_state().tolist()
    return states


class GlobalDraws:
    """`used` names a generator that has moved while only envs ran."""

    def __init__(self) -> None:
        self.used: str | None = None
        self._before: dict[str, Any] = {}

    def watch(self) -> None:
        """From now on a change is the envs' doing."""
        self._before = {} if self.used else _states()

    def look(self) -> None:
        """Comes before other code uses the generators, and ends the watch."""
        before, self._before = self._before, {}
        now = _states() if before else {}
        self.used = next((name for name in before if now.get(name) != before[name]), self.used)
