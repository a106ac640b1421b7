"""Jitted JAX code trains on ringstep as it does on Gymnasium's SyncVectorEnv.

JAX runs only in processes of its own: its threads would make it unsafe for later tests to fork.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from manual import run
from trainer_examples import (
    CLASSES,
    FACTORIES,
    assert_real_transitions,
    names_of,
    returns_before_and_after,
    snippet_with,
)

pytestmark = pytest.mark.trainers

EXAMPLE = "with_jax.py"


def with_example(check):
    check(names_of(EXAMPLE))


def in_new_process(check):
    """Calls `check`, a function of this file, with the example's names."""
    code = f"from {__name__} import *; with_example({check.__name__})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "os.fork()" not in done.stderr


def test_the_example_learns(tmp_path):
    before, after = returns_before_and_after(EXAMPLE, tmp_path)
    assert before < 60 and after > 150


def compare_weights(example):
    def weights(params):
        return [leaf.tolist() for leaf in example.jax.tree.leaves(params)]

    def trained(envs):
        return weights(example.train(envs, example.make_params(0), steps=1024, seed=0))

    endings = set()

    class NoteEndings(gym.vector.VectorWrapper):
        def step(self, actions):
            result = super().step(actions)
            endings.update(zip(*result[2:4], strict=True))
            return result

    expected = trained(NoteEndings(gym.vector.SyncVectorEnv(FACTORIES, autoreset_mode="SameStep")))
    assert {(True, False), (False, True)} <= endings
    assert expected != weights(example.make_params(0))
    spawned = {"drop-in": partial(CLASSES["drop-in"], context="spawn")}
    for kind, open_envs in (CLASSES | spawned).items():
        # JAX chooses the thread of a callback. With another for training, it is never the opener.
        with open_envs(autoreset_mode="SameStep") as envs, ThreadPoolExecutor() as thread:
            assert thread.submit(trained, envs).result() == expected, kind


def test_training_on_another_thread_ends_with_the_weights_of_sync_vector_env():
    in_new_process(compare_weights)


def check_transitions(example):
    def step(obs, actions):
        next_obs, *results = example.step(envs, obs, actions)
        return next_obs, (obs, *results)

    with CLASSES["fast"](autoreset_mode="SameStep") as envs:
        actions = np.random.default_rng(0).integers(2, size=(200, 4))
        _, batch = example.jax.lax.scan(step, envs.reset(seed=0)[0], actions)
        obs, reached, rewards, terminated, truncated = map(np.concatenate, batch)
    assert terminated.any() and truncated.any() and (rewards == 1).all()
    assert_real_transitions(obs, reached)


def test_a_scan_gives_only_real_transitions_across_both_kinds_of_ending():
    in_new_process(check_transitions)


def check_failure(example):
    def fail(reward):
        raise KeyError("no such reward")

    wrappers = [lambda env: gym.wrappers.TransformReward(env, fail)]
    with (
        ringstep.make_vec("CartPole-v1", 2, wrappers=wrappers, autoreset_mode="SameStep") as envs,
        pytest.raises(example.jax.errors.JaxRuntimeError, match="KeyError: 'no such reward'"),
    ):
        example.train(envs, example.make_params(0), steps=128, seed=0)


def test_an_envs_exception_comes_out_of_the_jitted_call():
    in_new_process(check_failure)


def run_manual(_):
    np.testing.assert_array_equal(
        run(snippet_with("io_callback"))["rewards"], np.ones((100, 16), np.float32), strict=True
    )


def test_the_manual_scans():
    in_new_process(run_manual)
