"""Envs whose every observation can be checked, and which go wrong on request.

`FaultyEnv` and the plug-in faulty_env.c behave alike. An observation is five named
words, filler that follows from the state, and a checksum. Before an operation ends, the env looks
for a file such as `step-2` in its plan directory, removes it, and commits the fault that it names.
"""

import contextlib
import functools
import os
import signal
import sys
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

import ringstep
from on_system import (
    BUILD,
    SIGKILL,
    SO,
    USER_SIGNAL,
    WINDOWS,
    c_library,
    crash,
    hang_holding_the_gil,
    is_gone,
)

PLUGIN = BUILD / f"tests/python/support/faulty_env{SO}"
KINDS = ("python", "native")
MODES = ("NextStep", "SameStep", "Disabled")
INDEX, KEY, TIME, STATE, GAIN, FILLER = range(6)
MULTIPLIER = 6364136223846793005
PATIENCE = 60  # seconds; it only tells a hang from a busy machine


class Boom(Exception):
    pass


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.001)


def wait_until_gone(pids):
    wait_until(lambda: all(map(is_gone, pids)))


def kill(pid):
    os.kill(pid, SIGKILL)
    wait_until_gone([pid])


def reuse_descriptors(plan):
    """Closes all but the standard streams, and gives the numbers to the file `own`."""
    os.closerange(3, 256)
    for _ in range(3, 256):
        os.open(Path(plan, "own"), os.O_RDWR | os.O_CREAT)


_FAULTS = {
    "exec": lambda: os.execlp("sleep", "sleep", "600"),
    "segfault": crash,
    "abort": os.abort,
    "exit": lambda: c_library().exit(0),
    "sys.exit": lambda: sys.exit(3),
    "kill": lambda: os.kill(os.getpid(), SIGKILL),
    "hang": hang_holding_the_gil,
}


def _filled(heads, words):
    """Whole observations from their named words."""
    filler = heads[..., STATE, None] + np.arange(FILLER, words - 1, dtype=np.uint64)
    body = np.concatenate([heads, filler], axis=-1)
    return np.concatenate([body, ~body.sum(axis=-1, keepdims=True)], axis=-1)


class FaultyEnv(gym.Env):
    action_space = gym.spaces.Discrete(256)

    def __init__(self, index, plan="", words=8):
        self.observation_space = gym.spaces.Box(0, 2**64 - 1, (words,), np.uint64)
        self.index, self.plan, self.words = index, plan, words
        self.generator = self._gain = 0
        self.misbehave("construction")

    def misbehave(self, operation):
        if not self.plan or not (path := Path(self.plan, f"{operation}-{self.index}")).exists():
            return
        fault = path.read_text()
        if not fault.startswith("always "):
            path.unlink()
        fault = fault.removeprefix("always ")
        if fault == "fork" and (child := os.fork()):
            return os.waitpid(child, 0)
        if fault in ("raise", "fork"):
            raise Boom("boom")
        if fault == "wait":
            return wait_until(Path(self.plan, "go").exists)
        if fault == "descriptors":
            return reuse_descriptors(self.plan)
        globals()["_FAULTS"][fault]()  # If it named their use of ctypes, it could not be saved.

    def observe(self):
        head = [self.index, self.key, self.time, self.state, self._gain]
        return _filled(np.array(head, np.uint64), self.words)

    def reset(self, *, seed=None, options=None):
        self.generator = ((self.generator if seed is None else seed) * MULTIPLIER + 1) % 2**64
        self.key = self.state = self.generator
        self.time = 0
        self.misbehave("reset")
        return self.observe(), {}

    def step(self, action):
        self.state = (self.state * MULTIPLIER + int(action)) % 2**64
        self.time += 1
        self.misbehave("step")
        ended = self.time == 5 + self.index % 3
        return self.observe(), action + 1.0, ended, False, {"time": self.time}

    def render(self):
        self.misbehave("render")

    def close(self):
        self.misbehave("close")

    @property
    def gain(self):
        self.misbehave("get")
        return self._gain

    @gain.setter
    def gain(self, value):
        self.misbehave("set")
        self._gain = value


def factories(count, plan="", words=8):
    return [functools.partial(FaultyEnv, index, str(plan), words) for index in range(count)]


def make(kind, count=4, plan="", words=8, **options):
    options.setdefault("num_workers", 2)
    if kind == "native":
        return ringstep.make_vec(PLUGIN, count, plan=str(plan), words=words, **options)
    return ringstep.ShmVectorEnv(factories(count, plan, words), **options)


def arm(plan, operation, env, fault):
    """Returns the file, which goes when the env commits the fault."""
    draft = Path(plan, "draft")
    draft.write_text(fault)
    return draft.replace(Path(plan, f"{operation}-{env}"))


def release(plan):
    """Lets an env that was told to "wait" go on."""
    Path(plan, "go").touch()


@contextlib.contextmanager
def signalled_once_gone(armed, handler):
    """This process gets a signal, with this handler, once an env has committed the fault."""

    def send():
        wait_until(lambda: not armed.exists())
        if WINDOWS:
            signal.raise_signal(USER_SIGNAL)
        else:
            signal.pthread_kill(threading.main_thread().ident, USER_SIGNAL)

    before, thread = signal.signal(USER_SIGNAL, handler), threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        thread.join()
        signal.signal(USER_SIGNAL, before)


def intact(observations):
    """For each row, whether its filler and checksum agree with its named words."""
    return (_filled(observations[..., :FILLER], observations.shape[-1]) == observations).all(-1)


def assert_works(envs):
    """After a reset, the pool does just what Gymnasium's own does with the same envs."""
    count, words = envs.observation_space.shape
    reference = gym.vector.SyncVectorEnv(factories(count, words=words))
    with contextlib.closing(reference):
        assert data_equivalence(envs.reset(seed=7), reference.reset(seed=7), exact=True)
        for step in range(9):
            actions = np.arange(count) + step
            assert data_equivalence(envs.step(actions), reference.step(actions), exact=True)
