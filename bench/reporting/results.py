"""What a row of the benchmark is, what it yields, and how that is judged and kept."""

import dataclasses
import json
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Effort:
    """For one start of a row: how many samples each contestant gives, and the length of one."""

    rounds: int
    seconds: float
    quick: bool = False


@dataclass(frozen=True)
class Estimate:
    """The median of one value from each start, and their range.

    Whatever their distribution, the range of six holds its median 97 times in 100.
    """

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Estimate":
        ordered = sorted(values)
        return cls(statistics.median(ordered), ordered[0], ordered[-1])

    def overlaps(self, other: "Estimate") -> bool:
        return self.low <= other.high and other.low <= self.high


@dataclass
class Figure:
    """`starts` has the samples of each fresh start. `case` tells apart figures of one name."""

    name: str
    unit: str
    starts: list[list[float]]
    case: str = ""
    note: str = ""

    @property
    def key(self) -> str:
        return f"{self.case}: {self.name}" if self.case else self.name

    @property
    def medians(self) -> list[float]:
        return [statistics.median(samples) for samples in self.starts]


@dataclass
class Result:
    machine: str
    figures: list[Figure]

    def __getitem__(self, key: str) -> Figure:
        return {figure.key: figure for figure in self.figures}[key]

    def add_start(self, figures: list[Figure]) -> None:
        for own, later in zip(self.figures, figures, strict=True):
            own.starts += later.starts


Results = dict[str, Result]  # by row


@dataclass(frozen=True)
class Ratio:
    """One figure of a row over the largest of some others; or, with no others, the figure itself.

    It is taken within each start, since the machine's speed drifts from one start to the next.
    """

    row: str
    top: str
    bottoms: tuple[str, ...] = ()

    def bottom(self, results: Results) -> str:
        return max(self.bottoms, key=lambda key: statistics.median(results[self.row][key].medians))

    def estimate(self, results: Results) -> Estimate:
        tops = results[self.row][self.top].medians
        if not self.bottoms:
            return Estimate.of(tops)
        bottoms = results[self.row][self.bottom(results)].medians
        return Estimate.of(top / bottom for top, bottom in zip(tops, bottoms, strict=True))

    def is_in(self, results: Results) -> bool:
        keys = {each.key for each in results[self.row].figures} if self.row in results else set()
        return keys >= {self.top, *self.bottoms}


@dataclass(frozen=True)
class Target:
    """A bound on a Ratio of its row. With the unit "%", the bound is in hundredths."""

    label: str
    top: str
    bottoms: tuple[str, ...]
    sense: Literal["at least", "at most"]
    bound: float
    unit: Literal["x", "%", ""] = "x"

    def is_met(self, value: float) -> bool:
        bound = self.bound / 100 if self.unit == "%" else self.bound
        # A value below 0 is noise in a difference, and shows nothing.
        return value >= bound if self.sense == "at least" else 0 <= value <= bound


@dataclass(frozen=True)
class Row:
    """One workload, with all of its contestants. `measure` makes one fresh start of each.

    `name` is for --only. With a `reference`, figures are published only as ratios to that one.
    """

    name: str
    title: str
    measure: Callable[[Effort], list[Figure]]
    targets: Sequence[Target] = ()
    reference: str | None = None

    def ratio(self, target: Target) -> Ratio:
        return Ratio(self.name, target.top, target.bottoms)


def load(path: Path) -> Results:
    stored = json.loads(path.read_text("utf-8")) if path.exists() else {}
    return {
        name: Result(result["machine"], [Figure(**figure) for figure in result["figures"]])
        for name, result in stored.items()
    }


def save(path: Path, results: Results) -> None:
    """One line for each row, so that a change shows which rows were measured again."""
    lines = [
        f"{json.dumps(name)}: {json.dumps(dataclasses.asdict(result), ensure_ascii=False)}"
        for name, result in results.items()
    ]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
