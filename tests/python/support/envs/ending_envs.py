"""An env whose code ends its process, or raises, at the place that the variable ENDING names."""

import asyncio
import atexit
import logging
import os
import sys
import time
from pathlib import Path

import gymnasium as gym

from on_system import SIGKILL, c_library

PLACE, _, HOW = os.environ.get("ENDING", "").partition(" ")


def throw(error):
    raise error


def linger():
    Path(os.environ["LINGERING"]).write_text(str(os.getpid()))
    time.sleep(600)


WAYS = {
    "sys.exit": sys.exit,
    "sys.exit(1)": lambda: sys.exit(1),
    "os._exit(0)": lambda: os._exit(0),
    "os._exit(1)": lambda: os._exit(1),
    "exit(0)": lambda: c_library().exit(0),
    "kill": lambda: os.kill(os.getpid(), SIGKILL),
    "interrupt": lambda: throw(KeyboardInterrupt()),
    "cancel": lambda: throw(asyncio.CancelledError()),
    "print": lambda: c_library().puts(b"from C"),
    "parse": lambda: __import__("argparse").ArgumentParser().parse_args(),
    "linger": linger,
    "quietly": lambda: os._exit(0),
    "raise": lambda: throw(OSError("the disk is full")),
}


def reach(place):
    if place == PLACE:
        WAYS[HOW]()


if HOW == "quietly":
    logging.disable()
reach("import")
atexit.register(reach, "exit")


class Ending(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self):
        reach("factory")

    def reset(self, *, seed=None, options=None):
        reach("reset")
        return 0, {}

    def step(self, action):
        reach("step")
        return 0, 0.0, False, False, {}

    def close(self):
        reach("close")
