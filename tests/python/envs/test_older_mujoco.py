"""The native MuJoCo envs under a release whose mjData has another layout."""

import os
import subprocess
import sys
from pathlib import Path

import mujoco
import pytest

ROOT = Path(__file__).parents[3]
REQUIREMENTS = ROOT / "requirements" / "older-mujoco.txt"


@pytest.mark.heavy
def test_the_same_build_passes_under_an_older_mujoco(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--target", tmp_path, "--requirement", REQUIREMENTS], check=True)
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])

    def python(*arguments):
        variables = os.environ | {"PYTHONPATH": path}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=variables, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    version = python("-c", "import mujoco; print(mujoco.mj_versionString())").strip()
    assert f"mujoco=={version}" in REQUIREMENTS.read_text()
    assert version != mujoco.mj_versionString()
    tests = Path(__file__).with_name("test_mujoco_envs.py")
    assert " passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", tests)
