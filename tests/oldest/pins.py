"""Prints the oldest version that pyproject.toml allows of each dependency, extras included."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
for group in (project["dependencies"], *project["optional-dependencies"].values()):
    for requirement in group:
        if ">=" not in requirement:
            raise SystemExit(f"pyproject.toml declares no oldest version of {requirement}")
        print(requirement.replace(">=", "=="))
