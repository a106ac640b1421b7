"""Freezes the built package as a release: python tests/release/record.py NAME"""

import shutil
import sys
from pathlib import Path

import python_surface
import samples

import ringstep

HERE = Path(__file__).parent


def record(name: str) -> None:
    folder = HERE / name
    if (folder / "python.txt").exists():
        sys.exit(f"{name} is recorded already, and a release does not change")
    shutil.copytree(
        ringstep.get_include(), folder / "include", ignore=shutil.ignore_patterns("*.hpp")
    )
    shutil.copytree(
        HERE.parents[1] / "examples" / "native",
        folder / "examples",
        ignore=shutil.ignore_patterns("*.rs", "__pycache__"),
    )
    with samples.returned_objects() as objects:
        facts = [
            *python_surface.of_modules(),
            *python_surface.of_objects(objects),
            *python_surface.of_errors(samples.raised_errors()),
            *python_surface.of_command(),
        ]
    python_surface.write(folder / "python.txt", facts)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    record(sys.argv[1])
