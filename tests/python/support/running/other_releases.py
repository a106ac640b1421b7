"""Runs tests under other releases of packages, which are installed in a directory of their own."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from on_system import path_with_support

ROOT = Path(__file__).parents[4]


def dependency_group(name):
    return tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["dependency-groups"][name]


def python_with(group, folder):
    """Installs a dependency group. Gives a function that runs Python with it, for its output."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", folder, "--group", group], cwd=ROOT, check=True)
    path = path_with_support(folder)

    def python(*arguments):
        variables = os.environ | {"PYTHONPATH": path}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=variables, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return python
