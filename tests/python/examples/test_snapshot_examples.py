"""Runs the examples of snapshots and rollouts, as a user would."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


def run(example, *options):
    command = [sys.executable, EXAMPLES / example, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_planner_swings_a_hanging_pendulum_up_and_plots_it(tmp_path):
    plot = tmp_path / "swing.png"
    # More steps than an episode has: the time limit must end the run.
    output = run("plan_pendulum.py", "--steps=250", f"--plot={plot}")
    first, final = map(float, re.findall(r"angle: (\S+) degrees", output))
    assert abs(first) > 170
    assert abs(final) < 10
    total, steps = re.search(r"return: (\S+) in (\d+) steps", output).groups()
    assert int(steps) == 200
    # A step at the bottom costs nearly 10, so the pendulum stayed up, and was not just passing.
    assert float(total) > -500
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.heavy
def test_a_killed_ppo_run_resumes_on_more_workers_to_the_same_weights():
    output = run("resume_ppo.py", "--steps=3072")
    assert "unbroken run, num_workers=1: steps 0 to 3072, finished" in output
    killed = re.search(r"num_workers=1: steps 0 to (\d+), killed", output)
    resumed = re.search(r"num_workers=2: steps (\d+) to 3072, finished", output)
    assert killed and resumed, output
    # The kill may come between a checkpoint and the line that reports it.
    assert 0 < int(killed[1]) <= int(resumed[1]) < 3072
    unbroken_weights, resumed_weights = re.findall(r"weights: +([0-9a-f]{64})", output)
    assert resumed_weights == unbroken_weights
    assert output.splitlines()[-1] == "the weights are the same, bit for bit"
