"""Runs tests under other releases of packages, which are installed in a directory of their own."""

import os
import subprocess
import sys
from pathlib import Path

from on_system import path_with_support

ROOT = Path(__file__).parents[4]


def python_with(requirements, folder):
    """Gives a function that runs Python with these arguments, and returns what it printed."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    listed = ROOT / "requirements" / requirements
    subprocess.run([*pip, "--target", folder, "--requirement", listed], check=True)
    path = path_with_support(folder)

    def python(*arguments):
        variables = os.environ | {"PYTHONPATH": path}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=variables, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return python
