"""Raising an exception at a chosen point of ringstep's Python code, and an env to do it with."""

import dis
import enum
import os
import sys

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import ringstep

PACKAGE = os.path.dirname(ringstep.__file__) + os.sep
_CALLS = {dis.opmap[name] for name in ("CALL", "CALL_KW") if name in dis.opmap}


class Interruption:
    """In this context, raises `kind` at the point with this number, counting from 0.

    The points are the start of each line, and the return from each call that is not a plain one of
    a Python function. Those include all where Python runs a signal's handler.
    """

    def __init__(self, kind, point, spared=()):
        self.error, self.where = kind("interrupted"), None
        self._left, self._spared = point, tuple(os.path.normpath(PACKAGE + each) for each in spared)
        self._after_call = None

    def __enter__(self):
        self._before = sys.gettrace()
        sys.settrace(self._enter_frame)
        return self

    def __exit__(self, kind, error, traceback):
        sys.settrace(self._before)
        assert (error is self.error) == (self.where is not None), (
            f"{self.error!r} at {self.where} became {error!r}"
        )
        return error is self.error

    def _enter_frame(self, frame, event, argument):
        self._after_call = None
        name = frame.f_code.co_filename
        if not name.startswith(PACKAGE) or name.startswith(self._spared):
            return None
        frame.f_trace_opcodes = True
        return self._trace

    def _trace(self, frame, event, argument):
        if event == "line" or (event == "opcode" and self._after_call is frame):
            self._left -= 1
            if self._left == -1:
                self.where = f"{frame.f_code.co_filename.removeprefix(PACKAGE)}:{frame.f_lineno}"
                raise self.error
        if event == "opcode":
            self._after_call = frame if frame.f_code.co_code[frame.f_lasti] in _CALLS else None
        return self._trace


class Mood(enum.Enum):
    CALM = 0
    WILD = 1


class Solver:
    """It is not plain data."""

    def __init__(self, state):
        self.state = state


class Busy(gym.Env):
    """Its results take the slow ways through ringstep too, and show all that was ever done to it.

    Episodes have two steps. Action 9 is an error.
    """

    action_space = spaces.Discrete(10)

    def __init__(self, index, text=True):
        parts = {"image": spaces.Box(0, 255, (20_000,), np.uint8), "state": spaces.Discrete(10**9)}
        self.observation_space = spaces.Dict(parts | ({"word": spaces.Text(9)} if text else {}))
        self.index, self.state, self.time, self.gain = index, index, 0, 0

    def stir(self, number=1):
        self.state = (self.state * 31 + int(number) + self.gain) % 10**9
        return self.state

    def _observe(self):
        parts = {
            "image": np.full(20_000, self.state % 256, np.uint8),
            "state": np.int64(self.state),
            "word": str(self.state),
        }
        return {key: parts[key] for key in self.observation_space}

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.state = seed
        self.time = 0
        self.stir((options or {}).get("level", 2))
        return self._observe(), {"solver": Solver(self.state)}

    def step(self, action):
        self.time += 1
        self.stir(action)
        if action == 9:
            raise ValueError(f"env {self.index} is at {self.state}")
        info = {
            "solver": Solver(self.state),
            "mood": Mood(self.state % 2),
            "mixed": 2 if self.index else 0.5,
        }
        return self._observe(), np.float32(self.state % 64), self.time == 2, False, info


def constant(action, observations, env_ids):
    return np.full(len(env_ids), action)


def plain(value):
    """A result in which each Solver, or its Remote, is its state."""
    if isinstance(value, ringstep.Remote):
        value = value.fetch()
    if isinstance(value, Solver):
        return value.state
    if isinstance(value, dict):
        return {key: plain(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return plain(value.tolist())
    return value
