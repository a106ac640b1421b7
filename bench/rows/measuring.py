"""What the rows of the benchmark are made of."""

import functools
from collections.abc import Callable
from typing import Any

import contestants
from arena import Entry, enter, race
from reporting.results import Effort, Figure

CARTPOLE, CHEETAH, PONG = "CartPole-v1", "HalfCheetah-v5", "ale_py:ALE/Pong-v5"
NATIVE_CARTPOLE = "ringstep/CartPole-v1"


def vector(kind: str, **keywords: Any) -> Entry:
    return Entry(contestants.vector_env, {"kind": kind, **keywords})


def racing(env: str, count: int, entries: dict[str, Entry]) -> Callable[[Effort], list[Figure]]:
    return functools.partial(race, env, count, entries)


def once_a_process(
    cases: dict[str, tuple[Entry, str, int]], units: dict[str, str], rounds: int, effort: Effort
) -> list[Figure]:
    """Each sample has a new process, or freed memory would be used again and not counted."""
    figures = {
        case: [Figure(name, unit, [], case) for name, unit in units.items()] for case in cases
    }
    for case in [*cases] * min(effort.rounds, rounds):
        with enter(*cases[case]) as (sample, _):
            for figure, value in zip(figures[case], sample(effort.seconds), strict=True):
                figure.samples.append(value)
    return [figure for each in figures.values() for figure in each]
