"""The benchmark suite's statistics and tables, on made-up samples."""

import sys
from pathlib import Path

import numpy as np
import pytest

from ringstep._cli import measure

sys.path.insert(0, str(Path(__file__).parents[3] / "bench"))

import arena
from reporting import report
from reporting.results import ROOT, Figure, Result, Row, Target, load, save
from rows import all_rows


def result(machine="A machine.", **samples):
    return Result(machine, [Figure(name, "steps/s", each) for name, each in samples.items()])


def row(name, *targets):
    return Row(name, "rates", name.title(), lambda effort: [], targets)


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
    samples = arena.alternate(samplers, 3, 0, lambda: None)
    assert "".join(turns) == "abcbcacab"
    assert samples == {"a": [1, 6, 8], "b": [2, 4, 9], "c": [3, 5, 7]}


@pytest.mark.parametrize(
    ("target", "cells"),
    [
        (Target("", "ours", "peer", "at least", 3), "at least 3x | 3x | met"),
        (Target("", "ours", "peer", "at least", 3.1), "at least 3.1x | 3x | **missed**"),
        (Target("", "peer", "ours", "at least", 30, "%"), "at least 30% | 33.3% | met"),
        (Target("", "ours", "peer", "at most", 2), "at most 2x | 3x | **missed**"),
        (Target("", "peer", "ours", "within", 1.5), "within 1.5x | 3x | **missed**"),
        (Target("", "peer", ("peer", "ours"), "at least", 1), "at least 1x | 0.333x | **missed**"),
        (Target("", "peer", None, "under", 100, "%"), "under 100% | 100% | **missed**"),
        (Target("", "close", "peer", "at least", 3), "at least 3x | 2.999x | **missed**"),
    ],
)
def test_a_target_judges_the_ratio_of_medians(target, cells):
    measured = result(ours=[290, 300, 9000], peer=[1, 100, 101], close=[299.9])
    assert report.target_table([(row("work", target), measured)]).endswith(f"| {cells} |\n")


def test_a_table_has_a_column_for_each_contestant_of_any_row():
    measured = [(row("one"), result(a=[900, 1000, 1100])), (row("two"), result(b=[5], a=[7]))]
    assert report.figure_table(measured).splitlines() == [
        "|  | a | b |",
        "| --- | --- | --- |",
        "| One | 1k ±5% |  |",
        "| Two | 7 | 5 |",
    ]


def test_rows_from_different_machines_say_so():
    results = {"one": result("Old.", a=[1]), "two": result("New.", a=[1])}
    text = report.blocks([row("one"), row("two")], results)["machine"]
    assert text == "- `one`: Old.\n- `two`: New.\n"


def test_filling_a_page_replaces_its_blocks_and_leaves_its_prose():
    page = "a\n<!-- bench:x -->\nold\n<!-- /bench -->\nb\n<!-- bench:y -->\n<!-- /bench -->\nc"
    texts = {"x": "\\1\n", "y": "new\n"}
    filled = report.fill(page, texts)
    assert filled == (
        "a\n<!-- bench:x -->\n\n\\1\n\n<!-- /bench -->\nb\n"
        "<!-- bench:y -->\n\nnew\n\n<!-- /bench -->\nc"
    )
    assert report.fill(filled, texts) == filled
    with pytest.raises(ValueError, match="'z'"):
        report.fill(page, texts | {"z": ""})


def test_results_come_back_as_they_were_stored(tmp_path):
    results = {"one": result(a=[1.5, 2]), "two": Result("B", [Figure("p50", "µs", [1], "c", "n")])}
    save(tmp_path / "results.json", results)
    assert load(tmp_path / "results.json") == results


def test_the_performance_page_shows_the_stored_results():
    page = (ROOT / "docs" / "performance.md").read_text("utf-8")
    blocks = report.blocks(all_rows.ROWS, load(ROOT / "bench" / "results.json"))
    assert report.fill(page, blocks) == page, "run ./dev bench --only"


def test_the_readme_shows_the_stored_results():
    page = (ROOT / "README.md").read_text("utf-8")
    blocks = report.headlines(load(ROOT / "bench" / "results.json"))
    assert report.fill(page, blocks) == page, "run ./dev bench --only"


def test_headlines_give_the_gain_over_the_fastest_peer_to_two_figures():
    rates = result(ringstep=[2e6], Sync=[2e5], PufferLib=[3e5], Async=[7e3], ideal=[9e6])
    text = report.headlines({"nothing": rates})["headlines"]
    assert text.splitlines()[-1] == "| 64 do-nothing Python envs | 2M | PufferLib | 6.7x | 290x |"
