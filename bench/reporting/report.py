"""bench/report.md: every target, and every figure of every row."""

from collections.abc import Iterator, Sequence

from reporting.cells import markdown, with_interval
from reporting.results import Estimate, Figure, Ratio, Results, Row, Target

_INTRODUCTION = """# Benchmark report

`./dev bench` writes this page from `results.json`, which holds every sample.
[Performance](../docs/performance.md) has the method and the names of the contestants. A figure is
the median of its starts, with their range in brackets. Without a unit it is in env-steps a second.
"""


def machines(results: Results) -> str:
    """Where rows were measured on different machines or versions, it says which."""
    names: dict[str, list[str]] = {}
    for name, result in results.items():
        names.setdefault(result.machine, []).append(f"`{name}`")
    if len(names) == 1:
        return f"{next(iter(names))}\n"
    return "".join(f"- {', '.join(rows)}: {machine}\n" for machine, rows in names.items())


def _verdict(target: Target, reached: Estimate) -> str:
    word = "met" if target.is_met(reached.value) else "**missed**"
    is_sure = target.is_met(reached.low) == target.is_met(reached.high)
    return word if is_sure else f"{word}, but not in every start"


def target_table(rows: Sequence[Row], results: Results) -> str:
    lines = []
    for row in rows:
        for index, target in enumerate(row.targets):
            reached = row.ratio(target).estimate(results)
            lines.append(
                [
                    "" if index else row.title,
                    target.label,
                    f"{target.sense} {target.bound:g}{target.unit}",
                    with_interval(reached, target.unit),
                    _verdict(target, reached),
                ]
            )
    return markdown(["Work", "Measure", "Target", "Reached", ""], lines) if lines else ""


def _shown(row: Row, figure: Figure) -> Ratio:
    return Ratio(row.name, figure.key, (row.reference,) if row.reference else ())


def figure_table(row: Row, results: Results) -> str:
    """A line for each case and a column for each name; without cases, a line for each name."""

    def cell(figure: Figure) -> str:
        unit = "%" if row.reference else figure.unit
        return with_interval(_shown(row, figure).estimate(results), unit)

    figures = results[row.name].figures
    if not any(figure.case for figure in figures):
        return markdown(["", "Figure", "Settings"], [[f.name, cell(f), f.note] for f in figures])
    names = list(dict.fromkeys(figure.name for figure in figures))
    cases: dict[str, dict[str, str]] = {}
    for figure in figures:
        cases.setdefault(figure.case, {})[figure.name] = cell(figure)
    lines = [[case, *(cells.get(name, "") for name in names)] for case, cells in cases.items()]
    return markdown([f'Against "{row.reference}"' if row.reference else "", *names], lines)


def text(rows: Sequence[Row], results: Results) -> str:
    measured = [row for row in rows if row.name in results]
    parts = [_INTRODUCTION, machines(results), "## Targets\n", target_table(measured, results)]
    for row in measured:
        parts += [f"## {row.title}\n", f"`--only {row.name}`\n", figure_table(row, results)]
    return "\n".join(parts)


def ratios(rows: Sequence[Row], results: Results) -> Iterator[Ratio]:
    """Those that it publishes."""
    for row in rows:
        yield from map(row.ratio, row.targets)
        if row.name in results:
            yield from (_shown(row, figure) for figure in results[row.name].figures)
