"""What a row of the benchmark is, what it yields, and how that is judged and kept."""

import dataclasses
import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ringstep._cli.measure import short

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds: float
    quick: bool = False


@dataclass
class Figure:
    """`case` tells apart the figures of one name in a row that has several cases."""

    name: str
    unit: str
    samples: list[float]
    case: str = ""
    note: str = ""

    @property
    def key(self) -> str:
        return f"{self.case}: {self.name}" if self.case else self.name

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


@dataclass
class Result:
    machine: str
    figures: list[Figure]

    def medians(self) -> dict[str, float]:
        return {figure.key: figure.median for figure in self.figures}


@dataclass(frozen=True)
class Target:
    """A bound on the ratio of two figures' medians, or without `bottom` on one median.

    "within" bounds the larger over the smaller. Of several for `bottom`, the largest counts.
    """

    label: str
    top: str
    bottom: str | tuple[str, ...] | None
    sense: Literal["at least", "at most", "under", "within"]
    bound: float
    unit: Literal["x", "%", " s"] = "x"

    def reached(self, medians: dict[str, float]) -> float:
        if self.bottom is None:
            return medians[self.top]
        bottoms = [self.bottom] if isinstance(self.bottom, str) else self.bottom
        ratio = medians[self.top] / max(medians[each] for each in bottoms)
        if self.sense == "within":
            return max(ratio, 1 / ratio)
        return ratio * 100 if self.unit == "%" else ratio

    def is_met(self, reached: float) -> bool:
        if reached < 0:  # Noise in a difference; it shows nothing.
            return False
        if self.sense == "at least":
            return reached >= self.bound
        return reached < self.bound if self.sense == "under" else reached <= self.bound

    def text(self, value: float) -> str:
        # Rounding must not make a miss look like the bound itself.
        ambiguous = short(value) == short(self.bound) and value != self.bound
        return (f"{value:.5g}" if ambiguous else short(value)) + self.unit


@dataclass(frozen=True)
class Row:
    """`name` is for --only. `table` is the block of docs/performance.md that shows its figures."""

    name: str
    table: str
    title: str
    measure: Callable[[Effort], list[Figure]]
    targets: Sequence[Target] = ()


def load(path: Path) -> dict[str, Result]:
    stored = json.loads(path.read_text("utf-8")) if path.exists() else {}
    return {
        name: Result(result["machine"], [Figure(**figure) for figure in result["figures"]])
        for name, result in stored.items()
    }


def save(path: Path, results: dict[str, Result]) -> None:
    """One line for each row, so that a change shows which rows were measured again."""
    lines = [
        f"{json.dumps(name)}: {json.dumps(dataclasses.asdict(result), ensure_ascii=False)}"
        for name, result in results.items()
    ]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
