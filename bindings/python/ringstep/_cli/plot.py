"""Bar charts of rates. The caller brings matplotlib."""

import statistics
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ringstep._cli.measure import short

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_bars(axes: "Axes", title: str, samples: Mapping[str, Sequence[float]]) -> None:
    """A bar for each median, fastest first, and a line over the range of its samples."""
    names = sorted(samples, key=lambda name: statistics.median(samples[name]))
    for place, name in enumerate(names):
        median, low, high = statistics.median(samples[name]), min(samples[name]), max(samples[name])
        axes.barh(name, median, color="#1f6feb" if name.startswith("ringstep") else "#adb5bd")
        axes.plot([low, high], [name, name], color="#212529", linewidth=1)
        axes.text(high, place, f"  {short(median)}", va="center")
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.set_xlim(0, 1.2 * max(max(each) for each in samples.values()))
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
