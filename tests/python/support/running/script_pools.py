"""Opening each kind of pool, and hearing what it says."""

import contextlib
import logging
import os
import subprocess
import sys
import textwrap
import warnings

import gymnasium as gym
import numpy as np

import ringstep
from on_system import START_METHODS, path_with_support

KINDS = ["fast", *START_METHODS]


class Holder(gym.Env):
    """Keeps its keywords as attributes. Its info has what `on_step(env)` returns."""

    observation_space = action_space = gym.spaces.Discrete(2)
    on_reset = on_step = on_close = None

    def __init__(self, **attributes):
        vars(self).update(attributes)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.used = True
        if self.on_reset:
            self.on_reset(self)
        return 0, {}

    def step(self, action):
        return 0, 0.0, False, False, {"value": self.on_step(self) if self.on_step else 0}

    def close(self):
        if self.on_close and hasattr(self, "used"):  # A drop-in closes one in the caller too.
            self.on_close(self)


def open_pool(kind, factories, **options):
    """The fast class with one worker, or the drop-in under that start method."""
    if kind == "fast":
        return ringstep.ShmVectorEnv(factories, **{"num_workers": 1} | options)
    return ringstep.AsyncVectorEnv(factories, context=kind, **options)


def step(envs):
    return envs.step(np.zeros(envs.num_envs, np.int64))[4]["value"].tolist()


def play(envs, steps=40):
    envs.reset(seed=0)
    return [step(envs) for _ in range(steps)][-1]


@contextlib.contextmanager
def listening():
    """A list that gains the text of each warning, and of each of ringstep's log records."""
    heard, handler, logger = [], logging.Handler(), logging.getLogger("ringstep")
    handler.emit = lambda record: heard.append(f"log: {record.getMessage()}")
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", ResourceWarning)
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.showwarning = lambda message, *rest: heard.append(str(message))
            yield heard
    finally:
        logger.removeHandler(handler)


@contextlib.contextmanager
def one_core():
    import psutil

    process = psutil.Process()
    cores = process.cpu_affinity()
    process.cpu_affinity([min(cores)])
    try:
        yield
    finally:
        process.cpu_affinity(cores)


def run_script(folder, source, *arguments, flags=()):
    """Runs it from a file, and returns its stdout and stderr."""
    (folder / "train.py").write_text(textwrap.dedent(source), "utf-8")
    variables = {name: text for name, text in os.environ.items() if not name.startswith("PYTHON")}
    done = subprocess.run(
        [sys.executable, *flags, "train.py", *arguments],
        cwd=folder,
        env=variables | {"PYTHONPATH": path_with_support()},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr
