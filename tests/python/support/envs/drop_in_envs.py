"""Envs and values for comparing the drop-ins with their originals. Nothing here imports PyTorch."""

import collections
import contextlib
import dataclasses
import enum
import fractions
import functools
import multiprocessing
import os
import random
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from on_system import SIGKILL, WINDOWS

PATIENCE = 60  # seconds; it only tells a hang from a busy machine
ACTIONS = np.array([0, 1])
BOX = spaces.Box(-9, 9, (2,), np.float32)
DICT = spaces.Dict(box=BOX, a=spaces.Discrete(9))
TUPLE = spaces.Tuple((BOX, spaces.Discrete(9)))
ONES = np.ones(2, np.float32)


class Each(tuple):
    """A value for each env."""


class Colour(enum.IntEnum):
    RED = 1


@dataclasses.dataclass
class Point:
    x: int


class Record(dict):
    pass


class Points(gym.Space):
    def sample(self, mask=None):
        return Point(int(self.np_random.integers(9)))

    def __eq__(self, other):
        return isinstance(other, Points)


Pair = collections.namedtuple("Pair", "first second")


class Player(gym.Env):
    """Env i ends after 2 + i steps. It gives what `play` was told, and plain values for the rest.

    The two flags are told as pairs: the value during an episode, and that at its end.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 7, "own": 1}  # noqa: RUF012
    render_mode = "rgb_array"

    def __init__(self, index, observation_space=BOX, action_space=None):
        self.index, self.time = index, 0
        self.observation_space = observation_space
        self.action_space = spaces.Discrete(3) if action_space is None else action_space
        self.play({})

    def play(self, script):
        self.script, self.received = script, []
        self.observation_space.seed(self.index)

    def _part(self, name, plain):
        value = self.script.get(name, plain)
        value = value[self.index] if isinstance(value, Each) else value
        return value.copy() if isinstance(value, dict) else value  # SB3 writes to an info.

    def _observe(self):
        return self._part("observation", self.observation_space.sample())

    def reset(self, **keywords):
        super().reset(seed=keywords.get("seed"))
        self.received.append(keywords)
        self.time = 0
        return self._observe(), self._part("reset_info", {"started": self.index})

    def step(self, action):
        self.received.append(action)
        self.time += 1
        ends = self.time >= 2 + self.index
        return (
            self._part("final", self._observe()) if ends else self._observe(),
            self._part("reward", self.time / 3),
            self._part("terminated", (False, True))[ends],
            self._part("truncated", (False, False))[ends],
            self._part("info", {"time": self.time}),
        )

    def render(self):
        return np.full((2, 2, 3), self.index, np.uint8)

    def echo(self, *args, **kwargs):
        return self.index, args, kwargs


def players(observation_space=BOX, action_space=None):
    return [functools.partial(Player, index, observation_space, action_space) for index in (0, 1)]


# Each of these works with both originals.
SCRIPTS = {
    "plain": {},
    "float64 observation": {"observation": np.array([0.1, 1e300])},
    "list observation": {"observation": [1, 2]},
    "observation with an axis more": {"observation": ONES[None]},
    "scalar observation": {"observation": 0.5},
    "None observation": {"observation": None},
    "observations of two dtypes": {"observation": Each((ONES, np.array([0.1, 2])))},
    "strided observation": {"observation": np.arange(4, dtype=np.float32)[::2]},
    "float64 final observation": {"final": np.array([0.1, 2])},
    "None final observation": {"final": None},
    "int reward": {"reward": 2**60 + 1},
    "bool reward": {"reward": True},
    "float32 reward": {"reward": np.float32(0.1)},
    "rewards of two types": {"reward": Each((np.float32(0.1), 1))},
    "0-d reward": {"reward": np.array(0.1, np.float32)},
    "fraction reward": {"reward": fractions.Fraction(1, 3)},
    "None reward": {"reward": None},
    "int flags": {"terminated": (0, 2), "truncated": (0, 0)},
    "NumPy flags": {"terminated": (np.False_, np.True_), "truncated": (np.False_, np.False_)},
    "None flag": {"terminated": (None, None), "truncated": (False, True)},
    "text flag": {"terminated": ("", "fell")},
    "both flags": {"truncated": (False, True)},
    "plain info": {
        "info": {"a": 1, "b": np.float32(2), "c": np.True_, "d": "x", "e": None, "f": [1], 3: ONES}
    },
    "objects in info": {"info": {"a": Point(1), "b": Colour.RED, "c": Pair(1, 2), "d": {1}}},
    "dict subclasses in info": {"info": {"a": Record(x=1), "b": collections.Counter("aab")}},
    "dict subclass as info": {
        "info": collections.defaultdict(list, a=1),
        "reset_info": collections.OrderedDict(b=2),
    },
    "infos with other keys": {"info": Each(({"a": 1, "n": {"x": 1}}, {"b": 2, "n": {"y": 2}}))},
    "info values of two types": {"info": Each(({"a": 0, "b": None}, {"a": 1.0, "b": 1}))},
    "info with SB3's keys": {"info": {"TimeLimit.truncated": 5, "z": 1}},
}

NARROW = spaces.Discrete(9)
NARROW.dtype = np.dtype(np.int32)  # Gymnasium takes it as a keyword only from 1.2.2 on.

# A space, and an observation that is not what its `sample` gives.
LOOSE_OBSERVATIONS = {
    "uint8": (spaces.Box(0, 255, (2,), np.uint8), np.array([30.7, 2])),
    "scalar box": (spaces.Box(0, 1, ()), 0.1),
    "discrete": (NARROW, 3),
    "dict": (DICT, collections.OrderedDict(box=[1, 2], a=True, surplus=1)),
    "dict in another order": (DICT, {"a": np.int64(1), "box": ONES}),
    "tuple": (TUPLE, Pair(ONES, 1)),
}

# A space, and batches that both originals hand out.
LOOSE_ACTIONS = {
    "discrete": (
        spaces.Discrete(3),
        [[0, True], (None, "a"), np.array([0.5, 1]), np.array([[0], [1]], np.int32), range(2)],
    ),
    "box": (
        BOX,
        [np.ones((2, 2)), [[1, 2], [3, 4.0]], np.ones(2), np.ones((2, 3)), [ONES, np.ones(3)]],
    ),
    "scalar box": (spaces.Box(0, 1, ()), [np.ones((2, 1)), np.ones(2)]),
    "custom": (Points(), [(Point(1), Point(2))]),
    "tuple": (spaces.Tuple([spaces.Discrete(3)] * 2), [np.array([[0, 1], [2, 2]])]),
}


@contextlib.contextmanager
def opened(classes, *args, **kwargs):
    """A vector env of each class, from the same arguments."""
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(contextlib.closing(cls(*args, **kwargs))) for cls in classes]


class Host(gym.Env):
    """Holds what it is given, and runs functions of itself: on request, in a step or in close."""

    observation_space = BOX
    action_space = spaces.Discrete(3)
    on_step = on_close = None

    def __init__(self, index=0, **held):
        self.index = index
        vars(self).update(held)

    def reset(self, *, seed=None, options=None):
        return ONES, {}

    def step(self, action):
        return ONES, 1.0, False, False, (self.on_step and self.on_step(self, action)) or {}

    def run(self, function):
        return function(self)

    def close(self):
        # AsyncVectorEnv closes an env in the caller too.
        if self.on_close and multiprocessing.parent_process():
            self.on_close(self)


def hosts(count=2, **held):
    return [functools.partial(Host, index, **held) for index in range(count)]


def pid(env):
    return os.getpid()


def describe_process(env):
    process = multiprocessing.current_process()
    return {
        "daemon": process.daemon,
        "parent": multiprocessing.parent_process().pid,
        "start method": multiprocessing.get_start_method(),
        "key": bytes(process.authkey),
        "directory": os.getcwd(),
        "variables": {name: value for name, value in os.environ.items() if "HASH" not in name},
        "SIGINT": repr(signal.getsignal(signal.SIGINT)),
        "SIGTERM": repr(signal.getsignal(signal.SIGTERM)),
        "blocked": WINDOWS or signal.pthread_sigmask(signal.SIG_BLOCK, ()),
        "group": WINDOWS or os.getpgrp(),
        "cores": WINDOWS or os.sched_getaffinity(0),
    }


def process_name(env):
    return multiprocessing.current_process().name


def draw(env):
    return np.random.random(), random.random()


def use_shared_objects(env, action):
    env.barrier.wait(PATIENCE)
    with env.lock:
        env.value.value += 1
    env.array[env.index] = env.index + 1
    env.managed[env.index] = "captured"
    env.queue.put(env.index)
    env.pipe.send(env.index)


def use_sent_objects(env):
    env.sent_managed[env.index] = "sent"
    env.sent_pipe.send(env.index)


def add_to_tensors(env):
    env.captured[env.index] += 1
    env.sent[env.index] += 1


def misbehave(env, action):
    """Action 0 is harmless, 1 kills the process, and 2 hangs."""
    if action == 1:
        os.kill(os.getpid(), SIGKILL)
    if action == 2:
        time.sleep(10 * PATIENCE)


def fail(env, action):
    if action:
        raise (KeyError, ZeroDivisionError)[env.index](env.index)


def count_company(env, action):
    """Reports how many envs are in their steps."""
    with env.inside.get_lock():
        env.inside.value += 1
    time.sleep(0.02)
    company = env.inside.value
    with env.inside.get_lock():
        env.inside.value -= 1
    return {"company": company}


def leave_mark(env):
    Path(env.folder, str(env.index)).touch()


def step_inner_envs(env, action):
    with contextlib.closing(env.inner_class(players())) as inner:
        inner.reset()
        return {"rewards": inner.step(ACTIONS)[1]}
