"""Estimates as text, and tables of them."""

from collections.abc import Iterable

from reporting.results import Estimate
from ringstep._cli.measure import short


def markdown(header: list[str], lines: Iterable[list[str]]) -> str:
    table = [header, ["---"] * len(header), *lines]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in table)


def _digits(number: float, count: int) -> str:
    return f"{float(f'{number:.{count}g}'):,.12g}"


def number(value: float, unit: str) -> str:
    """Without the unit. A ratio has a third digit only near 1, where it can decide who wins."""
    if unit == "x":
        return _digits(value, 3 if 1 <= value < 2 else 2)
    if unit == "%":
        return _digits(100 * value, 3 if value >= 1 else 2)
    return short(value) if unit == "steps/s" else _digits(value, 3)


def with_unit(value: float, unit: str) -> str:
    suffix = {"x": "x", "%": "%", "steps/s": "", "": ""}.get(unit, f" {unit}")
    return number(value, unit) + suffix


def with_interval(estimate: Estimate, unit: str) -> str:
    ends = "\N{EN DASH}".join(number(end, unit) for end in (estimate.low, estimate.high))
    return f"{with_unit(estimate.value, unit)} ({ends})"
