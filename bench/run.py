"""Measures ringstep beside its peers. Writes bench/report.md, and the tables of the manual."""

import argparse
import fnmatch
import importlib.metadata
import itertools
import os
import platform
import re
import sys
import time
from pathlib import Path

import psutil

import ringstep
from reporting import agreement, pages, plots, report
from reporting.results import ROOT, Effort, Result, Results, Row, load, save
from rows.all_rows import ROWS

STORE = ROOT / "bench" / "results.json"
STARTS = 6  # See Estimate.


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    compilers = "".join(
        path.read_text() for path in ROOT.glob("build/CMakeFiles/*/CMakeCXXCompiler.cmake")
    )
    compiler = re.findall(r'set\(CMAKE_CXX_COMPILER_(?:ID|VERSION) "(.+)"', compilers)[:2]
    packages = ("numpy", "gymnasium", "stable-baselines3", "torch", "mujoco", "ale-py")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    return (
        f"Two of {os.cpu_count()} cores, {model[1] if model else 'unnamed'} "
        f"({platform.machine()}), {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"Linux {platform.release().split('-')[0]}. ringstep {ringstep.__version__} built by "
        f"{' '.join(compiler)}; Python {platform.python_version()}, {versions}."
    )


def rows_named(pattern: str) -> list[Row]:
    if not (rows := [row for row in ROWS if fnmatch.fnmatchcase(row.name, pattern)]):
        raise argparse.ArgumentTypeError(f"there is no row {pattern!r}; --help lists them")
    return rows


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {row.name:<24}{row.title}" for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--only",
        nargs="*",
        type=rows_named,
        metavar="NAME",
        help="measure these rows, where * is any text, and keep the others' results; with no name, "
        "only write the pages again",
    )
    parser.add_argument(
        "--starts", type=int, default=STARTS, help=f"of each contestant; default: {STARTS}"
    )
    parser.add_argument(
        "--quick", action="store_true", help="one short sample of each; writes nothing"
    )
    return parser.parse_args()


def measure(rows: list[Row], starts: int, effort: Effort) -> Results:
    """Goes through all the rows for each start, so that a row's starts span the whole run.

    The machine has moods that last for minutes, and an interval must hold those too. A row that
    fails is left out, since one peer that will not run should not cost the others.
    """
    machine = f"{describe_machine()} Starts of each contestant: {starts}."
    results, failed = Results(), set()
    for start, row in itertools.product(range(starts), rows):
        if row.name in failed:
            continue
        began = time.monotonic()
        try:
            figures = row.measure(effort)
        except Exception as error:
            print(f"{row.name} failed: {error!r}".replace("\\n", "\n"), file=sys.stderr)
            failed.add(row.name)
            results.pop(row.name, None)
            continue
        for figure in figures:
            figure.starts = [[float(f"{each:.4g}") for each in figure.starts[0]]]
        if start == 0:
            results[row.name] = Result(machine, figures)
        else:
            results[row.name].add_start(figures)
        seconds = time.monotonic() - began
        print(f"start {start + 1} of {starts}: {row.name}, {seconds:.0f} s", flush=True)
    return results


def write(results: Results) -> None:
    save(STORE, results)
    STORE.with_name("report.md").write_text(report.text(ROWS, results), "utf-8")
    for name, fill in (("README.md", pages.readme), ("docs/performance.md", pages.performance)):
        (ROOT / name).write_text(fill((ROOT / name).read_text("utf-8"), results), "utf-8")
    plots.draw(ROWS, results, ROOT / "docs" / "img" / "speed.png")


def main() -> int:
    arguments = parse_arguments()
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("The benchmark needs two cores.")
    os.sched_setaffinity(0, cores)
    loads = psutil.cpu_percent(0.5, percpu=True)
    if max(loads[core] for core in cores) > 20:
        print("The machine is busy, so these figures will mean little.", file=sys.stderr)

    only = [ROWS] if arguments.only is None else arguments.only
    chosen = [row for row in ROWS if any(row in rows for rows in only)]
    if arguments.quick:
        measured = measure(chosen, 1, Effort(1, 0.02, quick=True))
    else:
        measured = measure(chosen, arguments.starts, Effort(3, 0.1))
    if measured:
        print(report.text(chosen, measured))
    if not arguments.quick:
        stored = load(STORE)
        kept = {
            row.name: stored[row.name] for row in ROWS if row not in chosen and row.name in stored
        }
        both = kept | measured
        write({row.name: both[row.name] for row in ROWS if row.name in both})
        published = [*pages.ratios(), *report.ratios(ROWS, measured)]
        print(agreement.compare(published, stored, measured))
    if failed := [row.name for row in chosen if row.name not in measured]:
        print(f"Failed: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
