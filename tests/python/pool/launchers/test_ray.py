"""Runs whatever starts Ray in a network namespace that has only loopback."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import mean

import gymnasium as gym
import pytest

import ringstep
from facts import mentions

ROOT = Path(__file__).parents[4]
pytestmark = [pytest.mark.heavy, pytest.mark.extra, pytest.mark.timeout(1200)]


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
    run_isolated(
        "-m", "pytest", "-qx", "-p", "no:cacheprovider", "tests/python/pool/launchers/ray_cases.py"
    )


def test_the_example_starts_a_local_ray_and_gets_gymnasiums_episodes():
    reference = gym.make_vec("CartPole-v1", 8, vectorization_mode="sync")
    episodes = ringstep.run_episodes(reference, lambda obs: (obs[:, 3] > 0).astype(int), 8, seed=0)
    lines = run_isolated("examples/several_machines.py").splitlines()
    assert "8 envs on 1 node(s)" in lines
    assert f"mean length {mean(map(len, episodes)):.1f}" in lines


ENDINGS = """if True:
    import logging, pathlib, sys, threading, time
    import gymnasium, ray
    from ray_envs import Varied
    from ringstep.ray import RayVectorEnv

    files = pathlib.Path(sys.argv[1])
    logging.getLogger("ringstep").addHandler(logging.StreamHandler(sys.stdout))

    def busy_pool():
        envs = RayVectorEnv([lambda: Varied(0)] * 2, num_workers=2)
        envs.reset()
        envs.envs[0].farewell, envs.envs[1].fate = files / "closed", files / "go"
        envs.send(envs.action_space.sample())
        envs.recv()
        return envs

    envs = busy_pool()
    ray.shutdown()
    try:
        envs.recv()
    except gymnasium.error.ClosedEnvironmentError as error:
        print("=", error)
    envs.close()
    print("=", ray.is_initialized())

    envs = busy_pool()
    (files / "closed").unlink(missing_ok=True)
    (files / "go").touch()
"""


def test_a_busy_pool_outlives_its_ray_with_an_error_and_is_closed_at_exit(tmp_path):
    lines = run_isolated("-c", ENDINGS, tmp_path).splitlines()
    [error, initialized] = [line for line in lines if line.startswith("=") or "closing" in line]
    assert mentions(error, "= envs 0-1:", "Ray", "shut down") and initialized == "= False"
    assert (tmp_path / "closed").exists()
