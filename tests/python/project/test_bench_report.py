"""The benchmark suite's statistics and tables, on made-up samples."""

import sys
from pathlib import Path

import numpy as np
import pytest

from ringstep._cli import measure

sys.path.insert(0, str(Path(__file__).parents[3] / "bench"))

import arena
from reporting import agreement, cells, pages, report
from reporting.results import ROOT, Effort, Estimate, Figure, Ratio, Result, Row, Target, load, save
from rows.all_rows import ROWS
from run import measure as measure_rows

DASH = "\N{EN DASH}"


def result(machine="A machine.", **medians):
    """Each start has one sample."""
    figures = [Figure(name, "steps/s", [[x] for x in each]) for name, each in medians.items()]
    return Result(machine, figures)


def row(name, *targets, **keywords):
    return Row(name, name.title(), lambda effort: [], targets, **keywords)


def test_spread_is_half_of_numpys_interquartile_range_over_the_median():
    samples = np.random.default_rng(0).uniform(1, 2, 8)
    low, middle, high = np.percentile(samples, [25, 50, 75])
    assert measure.spread(list(samples)) == pytest.approx((high - low) / 2 / middle)


@pytest.mark.parametrize(
    ("number", "text"),
    [(0, "0"), (0.012345, "0.0123"), (999.6, "1k"), (232_400, "232k"), (11_250_001, "11.3M")],
)
def test_numbers_keep_three_digits(number, text):
    assert measure.short(number) == text


def test_a_rate_counts_every_env_of_every_call_and_leaves_out_the_warm_up(monkeypatch):
    clock = [0.0]

    def step(action):
        clock[0] += 0.5 if clock[0] == 0 else 0.01

    monkeypatch.setattr(measure.time, "perf_counter", lambda: clock[0])
    assert measure.stepping(step, iter(range(1000)), 16)(1.0) == pytest.approx(1600)


def test_contestants_take_turns_in_a_rotating_order():
    turns = []
    samplers = {name: lambda _, name=name: turns.append(name) or len(turns) for name in "abc"}
    samples = arena.alternate(samplers, 3, 0)
    assert "".join(turns) == "abcbcacab"
    assert samples == {"a": [1, 6, 8], "b": [2, 4, 9], "c": [3, 5, 7]}


def test_every_row_gets_its_first_start_before_any_gets_its_second():
    turns = []

    def measuring(name):
        def measure_once(effort):
            turns.append(name)
            if turns == list("abcab"):
                raise RuntimeError("a peer is broken")
            return [Figure("x", "s", [[len(turns)]])]

        return Row(name, name, measure_once)

    results = measure_rows(list(map(measuring, "abc")), 3, Effort(1, 0))
    assert "".join(turns) == "abcabcac"
    assert {name: each["x"].starts for name, each in results.items()} == {
        "a": [[1], [4], [7]],
        "c": [[3], [6], [8]],
    }


def test_a_ratio_is_of_medians_within_each_start():
    ours = Figure("ours", "s", [[20, 21, 900], [200], [60]])
    peer = Figure("peer", "s", [[0.1, 7, 8], [100], [10]])
    results = {"work": Result("", [ours, peer])}
    assert Ratio("work", "ours", ("peer",)).estimate(results) == Estimate(3, 2, 6)
    assert Ratio("work", "ours").estimate(results) == Estimate(60, 21, 200)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (503, "x", "500x"),
        (4.64, "x", "4.6x"),
        (1.046, "x", "1.05x"),
        (0.958, "x", "0.96x"),
        (0.0162, "%", "1.6%"),
        (1.07, "%", "107%"),
        (283_400, "steps/s", "283k"),
        (7523, "B", "7,520 B"),
    ],
)
def test_a_cell_has_the_digits_that_matter(value, unit, text):
    assert cells.with_unit(value, unit) == text


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        (Target("", "ours", ("peer",), "at least", 2), "met"),
        (Target("", "ours", ("peer",), "at least", 3), "met, but not in every start"),
        (Target("", "ours", ("peer",), "at least", 3.1), "**missed**, but not in every start"),
        (Target("", "ours", ("peer",), "at most", 1.5), "**missed**"),
        (Target("", "peer", ("ours",), "at least", 20, "%"), "met"),
        (Target("", "peer", ("peer", "ours"), "at least", 1), "**missed**"),
        (Target("", "peer", (), "at most", 99, ""), "**missed**"),
    ],
)
def test_a_target_judges_the_median_and_says_if_a_start_differed(target, verdict):
    results = {"work": result(ours=[200, 300, 400], peer=[100] * 3)}
    assert report.target_table([row("work", target)], results).endswith(f"| {verdict} |\n")


def test_a_row_with_a_reference_publishes_only_ratios():
    results = {"work": result(step=[10, 20], other=[5, 6])}
    table = report.figure_table(row("work", reference="step"), results)
    assert table.splitlines()[-1] == f"| other | 40% (30{DASH}50) |  |"


def test_a_line_gives_the_gain_over_the_fastest_rival():
    rates = result(ringstep=[2e6, 3e6], Sync=[2e5] * 2, PufferLib=[4e5] * 2, floor=[9e6] * 2)
    line = pages.versus("Work", "work", "ringstep", "Sync", "PufferLib")
    text = pages.blocks({"table": (pages.VERSUS, [line])}, {"work": rates})["table"]
    assert text.splitlines()[-1] == f"| Work | 2.5M | PufferLib | 6.2x (5{DASH}7.5) |"


def test_two_runs_agree_on_a_ratio_if_its_intervals_overlap():
    earlier = {"work": result(a=[10, 20], b=[10, 20], peer=[10, 10])}
    later = {"work": result(a=[200, 300], b=[210, 300], peer=[100, 100])}
    ratios = [Ratio("work", top, ("peer",)) for top in "ab"]
    assert agreement.compare([*ratios, Ratio("work", "a")], earlier, later).splitlines() == [
        "1 of 2 ratios agree with the stored results; these do not:",
        f"  work: b against peer was 1.5x (1{DASH}2), and is 2.5x (2.1{DASH}3)",
    ]


def test_rows_from_different_machines_say_so():
    results = {"one": result("Old.", a=[1]), "two": result("New.", a=[1])}
    assert report.machines(results) == "- `one`: Old.\n- `two`: New.\n"


def test_filling_a_page_replaces_its_blocks_and_leaves_its_prose():
    page = "a\n<!-- bench:x -->\nold\n<!-- /bench -->\nb\n<!-- bench:y -->\n<!-- /bench -->\nc"
    texts = {"x": "\\1\n", "y": "new\n"}
    filled = pages.fill(page, texts)
    assert filled == (
        "a\n<!-- bench:x -->\n\n\\1\n\n<!-- /bench -->\nb\n"
        "<!-- bench:y -->\n\nnew\n\n<!-- /bench -->\nc"
    )
    assert pages.fill(filled, texts) == filled
    with pytest.raises(ValueError, match="'z'"):
        pages.fill(page, texts | {"z": ""})


def test_results_come_back_as_they_were_stored(tmp_path):
    results = {"one": result(a=[1.5, 2]), "two": Result("B", [Figure("p", "µs", [[1]], "c", "n")])}
    save(tmp_path / "results.json", results)
    assert load(tmp_path / "results.json") == results


@pytest.mark.parametrize(
    ("name", "fill"),
    [
        ("README.md", pages.readme),
        ("docs/performance.md", pages.performance),
        ("bench/report.md", lambda _, results: report.text(ROWS, results)),
    ],
)
def test_the_pages_show_the_stored_results(name, fill):
    page = (ROOT / name).read_text("utf-8")
    assert fill(page, load(ROOT / "bench" / "results.json")) == page, "run ./dev bench --only"


def test_every_published_ratio_is_measured():
    results = load(ROOT / "bench" / "results.json")
    published = [*pages.ratios(), *report.ratios(ROWS, results)]
    assert [each for each in published if not each.is_in(results)] == []


def test_the_performance_page_is_short():
    assert len((ROOT / "docs" / "performance.md").read_text("utf-8").splitlines()) <= 300
