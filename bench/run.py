"""Measures ringstep beside its peers, and writes the tables and plots of docs/performance.md."""

import argparse
import importlib.metadata
import os
import platform
import re
import sys
import time
from pathlib import Path

import psutil

import ringstep
from reporting import plots, report
from reporting.results import ROOT, Effort, Result, load, save
from rows.all_rows import ROWS

STORE = ROOT / "bench" / "results.json"
PAGE = ROOT / "docs" / "performance.md"
README = ROOT / "README.md"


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


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {row.name:<23}{row.title}" for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--only",
        nargs="*",
        choices=[row.name for row in ROWS],
        metavar="NAME",
        help="measure these rows and keep the others' results; with no name, only redraw",
    )
    parser.add_argument(
        "--quick", action="store_true", help="one short sample of each; writes nothing"
    )
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("The benchmark needs two cores.")
    os.sched_setaffinity(0, cores)
    loads = psutil.cpu_percent(0.5, percpu=True)
    if max(loads[core] for core in cores) > 20:
        print("The machine is busy, so these figures will mean little.", file=sys.stderr)

    effort = Effort(1, 0.02, quick=True) if arguments.quick else Effort(21, 0.2)
    chosen = [row for row in ROWS if arguments.only is None or row.name in arguments.only]
    results = {} if effort.quick else load(STORE)
    results = {row.name: results[row.name] for row in ROWS if row.name in results}
    machine, failed, began = describe_machine(), [], time.monotonic()
    for row in chosen:
        print(f"== {row.name}", flush=True)
        start = time.monotonic()
        try:
            result = Result(machine, row.measure(effort))
            print(
                report.figure_table([(row, result)]), report.target_table([(row, result)]), sep=""
            )
        except Exception as error:
            # One peer that will not run should not cost the other rows. A stale figure goes.
            print(f"{row.name} failed: {error!r}".replace("\\n", "\n"), file=sys.stderr)
            failed.append(row.name)
            results.pop(row.name, None)
        else:
            for figure in result.figures:
                figure.samples = [float(f"{sample:.5g}") for sample in figure.samples]
            results[row.name] = result
        print(f"{time.monotonic() - start:.0f} s\n", flush=True)
        if not effort.quick:
            save(STORE, results)

    blocks = report.blocks(ROWS, results)
    page = report.fill(PAGE.read_text(), blocks)
    if not effort.quick:
        PAGE.write_text(page)
        README.write_text(report.fill(README.read_text(), report.headlines(results)))
        plots.draw_all(ROWS, results, PAGE.parent / "img")
    if arguments.only is None:
        print(blocks["targets"])
    print(f"{len(chosen) - len(failed)} rows in {time.monotonic() - began:.0f} s")
    if failed:
        print(f"Failed: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
