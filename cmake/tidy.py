"""Runs clang-tidy on the sources whose names come on standard input, each ended by a zero byte.

Those that are compiled as one translation unit are checked as one too, which is several times
quicker. Those that only Windows has get the flags of that build.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GCC_ONLY = "--removed-arg=-fno-keep-inline-dllexport"
QUIET = ["--quiet", "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-w"]


def units_of(build: str) -> dict[Path, set[Path]]:
    """The sources in each translation unit, the units of several first."""
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    units = {}
    for file in (Path(entry["file"]) for entry in entries):
        joined = re.findall(r'#include "(.*)"', file.read_text()) if "Unity" in file.parts else []
        units[file] = set(map(Path, joined)) or {file}
    return dict(sorted(units.items(), key=lambda each: -len(each[1])))


def mingw_headers() -> list[str]:
    """Clang does not find them where conda-forge puts them. It has intrinsics of its own."""
    command = ["build-tools/mingw/bin/x86_64-w64-mingw32-g++", "-xc++", "-E", "-v", os.devnull]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    folders = listing.partition("<...> search starts here:")[2].partition("End of")[0].split()
    wanted = [each for each in folders if not Path(each, "x86intrin.h").exists()]
    return [f"--extra-arg=-isystem{each}" for each in wanted if not each.endswith("-fixed")]


def tidy(arguments: list[str]) -> bool:
    done = subprocess.run(["clang-tidy", *QUIET, *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    left = {Path(name).absolute() for name in sys.stdin.read().split("\0") if name}
    jobs = []
    for build, extra in [("build", []), ("build-windows-lint", [GCC_ONLY, *mingw_headers()])]:
        for unit, sources in units_of(build).items():
            if sources & left:
                left -= sources
                jobs.append(["-p", build, *extra, str(unit)])
    jobs += [["-p", "build", str(source)] for source in left]  # It takes a neighbour's flags.
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        sys.exit(0 if all(list(threads.map(tidy, jobs))) else 1)


if __name__ == "__main__":
    main()
