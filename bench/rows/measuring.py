"""What the rows of the benchmark are made of."""

import dataclasses
from collections.abc import Callable
from typing import Any

import contestants
from arena import Entry, enter, race
from peers import pools
from reporting.results import Effort, Figure, Target

CARTPOLE, CHEETAH, PONG = "CartPole-v1", "HalfCheetah-v5", "ale_py:ALE/Pong-v5"
NATIVE_CARTPOLE = "ringstep/CartPole-v1"
FLOOR = "bare lock-step"

Measure = Callable[[Effort], list[Figure]]
Cases = dict[str, tuple[Entry, str, int]]  # with the env, and the number of envs


def vector(kind: str, **keywords: Any) -> Entry:
    return Entry(contestants.vector_env, {"kind": kind, **keywords})


def each_of(function: Callable[..., Any], *kinds: str, **keywords: Any) -> dict[str, Entry]:
    return {kind: Entry(function, {"kind": kind, **keywords}) for kind in kinds}


def envpool(count: int, **keywords: Any) -> dict[str, Entry]:
    settings = [
        {"batch_size": count // parts, "num_threads": threads, "thread_affinity_offset": offset}
        for parts in (1, 2, 4)
        for threads, offset in ((1, -1), (2, -1), (2, 0))
    ]
    return {"EnvPool": Entry(pools.envpool, keywords, "envpool", settings)}


def at_least(bound: float, top: str, *bottoms: str, unit: Any = "x") -> Target:
    others = bottoms[0] if len(bottoms) == 1 else f"the best of {', '.join(bottoms)}"
    return Target(f"{top} against {others}", top, bottoms, "at least", bound, unit)


def at_most(bound: float, top: str, bottom: str, unit: Any = "x") -> Target:
    return Target(f"{top} against {bottom}", top, (bottom,), "at most", bound, unit)


def racing(
    env: str, count: int, entries: dict[str, Entry], unit: str = "steps/s", **limits: Any
) -> Measure:
    """`limits` replace fields of the Effort, for samples that must be longer, or fewer."""

    def measure(effort: Effort) -> list[Figure]:
        own = effort if effort.quick else dataclasses.replace(effort, **limits)
        return race(env, count, entries, own, unit)

    return measure


def together(*measures: Measure) -> Measure:
    return lambda effort: [figure for measure in measures for figure in measure(effort)]


def once_a_process(cases: Cases, units: dict[str, str]) -> Measure:
    """A start gives one sample, since freed memory would be used again and not counted."""

    def measure(effort: Effort) -> list[Figure]:
        figures = []
        for case, arguments in cases.items():
            with enter(*arguments) as sample:
                values = zip(units.items(), sample(2 * effort.seconds), strict=True)
                figures += [Figure(name, unit, [[value]], case) for (name, unit), value in values]
        return figures

    return measure
