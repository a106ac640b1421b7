"""What the tests of examples/trainers share."""

import re
import runpy
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np

import ringstep
from manual import ROOT, snippets

EXAMPLES = ROOT / "examples" / "trainers"

# A random CartPole episode lasts about 22 steps, so with this limit episodes end in both ways.
FACTORIES = [partial(gym.make, "CartPole-v1", max_episode_steps=20)] * 4
CLASSES = {
    "fast": partial(ringstep.ShmVectorEnv, FACTORIES),
    "drop-in": partial(ringstep.AsyncVectorEnv, FACTORIES),
    "native": partial(ringstep.make_vec, "ringstep/CartPole-v1", 4, max_episode_steps=20),
}


def names_of(example, **more):
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / example)), **more)


def output_of(example, folder, *flags):
    command = [sys.executable, EXAMPLES / example, *flags]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def returns_before_and_after(example, folder, *flags):
    return map(float, re.findall(r"mean return \w+: (\S+)", output_of(example, folder, *flags)))


def snippet_with(word):
    [code] = [each for each in snippets("docs/trainers.md") if word in each]
    return code


@contextmanager
def one_torch_thread():
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def assert_real_transitions(obs, reached):
    """In a step, the cart and the pole move for 0.02 seconds at the speeds that they had."""
    np.testing.assert_allclose(reached[:, ::2] - obs[:, ::2], 0.02 * obs[:, 1::2], atol=1e-6)
