"""The native MuJoCo envs under a release whose mjData has another layout."""

from pathlib import Path

import mujoco
import pytest

from other_releases import dependency_group, python_with


@pytest.mark.heavy
def test_the_same_build_passes_under_an_older_mujoco(tmp_path):
    python = python_with("older-mujoco", tmp_path)
    version = python("-c", "import mujoco; print(mujoco.mj_versionString())").strip()
    assert f"mujoco=={version}" in dependency_group("older-mujoco")
    assert version != mujoco.mj_versionString()
    tests = Path(__file__).with_name("test_mujoco_envs.py")
    assert " passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", tests)
