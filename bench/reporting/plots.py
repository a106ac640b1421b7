"""The plots of docs/performance.md."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure as Canvas

from reporting.results import Result, Row
from ringstep._cli.measure import short
from ringstep._cli.plot import draw_bars

_HEADLINE = ("nothing", "cartpole16", "cheetah", "pong", "native", "ppo")
_LOSSES = ("one-env", "one-env-policy", "one-cheetah", "big-infos", "sleepers", "cpp-envs")


def _rates(rows: Sequence[Row], results: dict[str, Result], names: Sequence[str]) -> Canvas:
    canvas = Canvas(figsize=(11, 6.6), layout="constrained")
    titles = {row.name: row.title for row in rows}
    for axes, name in zip(
        canvas.subplots(3, 2, gridspec_kw={"hspace": 0.08}).flat, names, strict=True
    ):
        samples = {
            figure.name: figure.samples
            for figure in results[name].figures
            if not figure.name.startswith(("ideal", "bare kernel"))
        }
        draw_bars(axes, titles[name], samples)
    canvas.supxlabel(
        "env-steps a second on two cores: medians, and the range of the samples", size=10
    )
    return canvas


def _latencies(results: dict[str, Result]) -> Canvas:
    canvas = Canvas(figsize=(9, 6.6), layout="constrained")
    axes = canvas.subplots()
    figures = results["barrier"].figures + results["step"].figures
    for name, marker in (("p50", "o"), ("p99", "s"), ("p99.9", "^")):
        chosen = [figure for figure in figures if figure.name == name]
        axes.plot([f.median for f in chosen], [f.case for f in chosen], marker, label=name)
    axes.set(xscale="log", xlabel="µs for a round trip, or for a step of probe envs")
    axes.xaxis.set_major_formatter(lambda value, _: short(value))
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend()
    return canvas


def draw_all(rows: Sequence[Row], results: dict[str, Result], directory: Path) -> None:
    """Draws each plot whose rows have all been measured."""
    directory.mkdir(exist_ok=True)
    for file, names in (("speed.png", _HEADLINE), ("losses.png", _LOSSES)):
        if results.keys() >= set(names):
            _rates(rows, results, names).savefig(directory / file, dpi=110)
    if results.keys() >= {"barrier", "step"}:
        _latencies(results).savefig(directory / "latency.png", dpi=110)
