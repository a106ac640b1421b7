"""The rows for the PPO in one file: overlapped, in lock-step, and on SyncVectorEnv."""

import dataclasses
from typing import Any

from arena import Entry, race
from contestants import experiments
from reporting.results import Effort, Figure, Row
from rows.measuring import CHEETAH


def row(name: str, title: str, env: str, learns: bool = False, **options: Any) -> Row:
    entries = {
        kind: Entry(experiments.single_file_ppo, {"kind": kind, "learns": learns, **options})
        for kind in ("overlapped", "lock-step", "Sync")
    }

    def measure(effort: Effort) -> list[Figure]:
        """A sample is a whole rollout, which may take seconds."""
        return race(env, 16, entries, dataclasses.replace(effort, rounds=min(effort.rounds, 7)))

    return Row(f"overlap-{name}", "overlap", title, measure)


ROWS = [
    row("cheetah", "16 HalfCheetahs", CHEETAH),
    row("learning", "16 HalfCheetahs, with the update", CHEETAH, learns=True),
    row("free-core", "16 HalfCheetahs on one worker", CHEETAH, num_workers=1),
    row("waiting", "16 envs that sleep 200 µs", "waiter", num_workers=16),
    row(
        "uneven",
        "16 envs that sleep 1 ms, and 20 ms on one step in 20",
        "continuous-straggler",
        num_workers=16,
    ),
]
