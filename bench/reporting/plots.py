"""The README's plot."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure as Canvas

from reporting.pages import NAMES
from reporting.results import Results, Row
from ringstep._cli.plot import draw_bars

_ROWS = ("nothing", "cartpole16", "cheetah", "pong", "native", "ppo")
_OURS = {
    "ringstep": "ringstep",
    "drop-in": "ringstep, drop-in",
    "native": "ringstep, native",
}


def draw(rows: Sequence[Row], results: Results, path: Path) -> None:
    """Does nothing unless all of its rows have been measured."""
    if not results.keys() >= set(_ROWS):
        return
    canvas = Canvas(figsize=(11, 7.5), layout="constrained")
    titles = {row.name: row.title for row in rows}
    labels = {key: name.strip("`") for key, name in NAMES.items()} | _OURS
    panels = canvas.subplots(3, 2, gridspec_kw={"hspace": 0.08}).flat
    for axes, name in zip(panels, _ROWS, strict=True):
        shown = [each for each in results[name].figures if each.name in labels]
        draw_bars(axes, titles[name], {labels[each.name]: each.medians for each in shown})
    canvas.supxlabel("env-steps a second on two cores: the median and range of the starts", size=10)
    canvas.savefig(path, dpi=110)
