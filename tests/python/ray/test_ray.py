"""Runs whatever starts Ray in a network namespace that has only loopback."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import mean

import gymnasium as gym
import pytest

import ringstep

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1200)]


def run_isolated(*arguments):
    path = os.pathsep.join([str(ROOT / "bench"), *sys.path])
    done = subprocess.run(
        [sys.executable, ROOT / "bench" / "local_ray.py", *arguments],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_cases_on_two_nodes_pass():
    run_isolated("-m", "pytest", "-qx", "-p", "no:cacheprovider", "tests/python/ray_cases.py")


def test_the_example_starts_a_local_ray_and_gets_gymnasiums_episodes():
    reference = gym.make_vec("CartPole-v1", 8, vectorization_mode="sync")
    episodes = ringstep.run_episodes(reference, lambda obs: (obs[:, 3] > 0).astype(int), 8, seed=0)
    lines = run_isolated("examples/several_machines.py").splitlines()
    assert "8 envs on 1 node(s)" in lines
    assert f"mean length {mean(map(len, episodes)):.1f}" in lines
