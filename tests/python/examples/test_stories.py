"""Runs examples/stories. Each example asserts what it shows, and prints a last line if all held."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import ringstep
import tensortrade_environment
from on_system import WINDOWS

STORIES = Path(__file__).resolve().parents[3] / "examples" / "stories"
pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]


def run(*command):
    # The examples need their asserts. Without cached bytecode, each worker compiles TensorFlow.
    environment = {**os.environ, "PYTHONOPTIMIZE": "", "PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def run_on_loopback(*command):
    """In a network namespace that has no other interface."""
    if WINDOWS:  # It has none. Of the two, only PyBaMM runs there, with its telemetry off.
        assert os.environ["PYBAMM_DISABLE_TELEMETRY"] == "true"
        return run(*command)
    script = f"ip link set lo up && exec {shlex.join(map(str, command))}"
    return run("unshare", "-n" if os.geteuid() == 0 else "-rn", "sh", "-c", script)


def test_each_mpi_rank_trains_on_a_single_env_of_its_own_pool():
    # Unbound, each rank sees every core, and it is for ringstep to take only a share.
    mpiexec = ["mpiexec", "-n", "2", "--bind-to", "none", "--oversubscribe", "--allow-run-as-root"]
    workers, log = run_on_loopback(*mpiexec, sys.executable, STORIES / "one_env_per_rank.py")
    first, second = json.loads(workers.partition(":")[2])
    with ringstep.make_vec("ringstep/Probe-v0", 16) as alone:
        assert len(first) == len(second) == max(1, alone.num_workers // 2)
    assert not set(first) & set(second)
    assert not any(os.path.exists(f"/proc/{pid}") for pid in first + second)
    assert log == "episodes in the shared log: 8"


def test_a_tensortrade_env_is_refused_as_a_factory_and_copied_by_a_lambda():
    tensortrade_environment.install()
    lines = run(tensortrade_environment.PYTHON, STORIES / "env_in_place_of_factory.py")
    assert lines[-1] == "the copies are independent, and a seeded run repeats"


def test_td3_trains_on_pybamm_cells_whose_infos_stay_in_their_workers():
    lines = run_on_loopback(sys.executable, STORIES / "battery_with_td3.py")
    assert lines[0] == "<ringstep.Remote: the list under the info key 'solutions'>"
    assert lines[-1] == "each class resets the env as the one that it replaces"


def test_trading_envs_run_to_their_ends_and_keep_their_histories(tmp_path):
    lines = run(sys.executable, STORIES / "trading_to_the_end.py", tmp_path)
    assert lines[-1] == "16 whole episodes were drawn"
    assert len({file.read_bytes() for file in tmp_path.glob("*.png")}) == 16


def test_a_flag_from_a_callback_reaches_the_env():
    assert run(sys.executable, STORIES / "flag_from_a_callback.py")[-1] == "the pool steps on"
