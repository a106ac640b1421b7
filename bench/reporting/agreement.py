"""Whether two runs agree: the intervals of each published ratio must overlap."""

from collections.abc import Iterable

from reporting.cells import with_interval
from reporting.results import Ratio, Results


def compare(published: Iterable[Ratio], earlier: Results, later: Results) -> str:
    """Figures that are no ratios are left out, since they follow the machine's speed."""
    runs = earlier, later
    both = [
        ratio
        for ratio in dict.fromkeys(published)
        if ratio.bottoms not in ((), (ratio.top,)) and all(map(ratio.is_in, runs))
    ]
    lines = []
    for ratio in both:
        before, now = map(ratio.estimate, runs)
        if not before.overlaps(now):
            lines.append(
                f"  {ratio.row}: {ratio.top} against {ratio.bottom(later)} was "
                f"{with_interval(before, 'x')}, and is {with_interval(now, 'x')}"
            )
    count = f"{len(both) - len(lines)} of {len(both)} ratios agree with the stored results"
    return "\n".join([count + ("; these do not:" if lines else "."), *lines])
