"""Factories of envs that assume a process of their own, and of some that only seem to."""

import functools
import os
import random
import time

import numpy as np

from on_system import WINDOWS
from script_pools import Holder

ticks = 0
scene = None


def ranked(factory, count=2):
    return [functools.partial(factory, rank) for rank in range(count)]


def on_display(rank):
    os.environ["SIM_DISPLAY"] = str(rank)
    return Holder(on_step=lambda env: int(os.environ["SIM_DISPLAY"]))


def on_display_from_reset(rank):
    return Holder(on_reset=lambda env: os.environ.update(SIM_DISPLAY=str(rank)))


def in_folder(parent, rank):
    (parent / str(rank)).mkdir(exist_ok=True)
    os.chdir(parent / str(rank))
    return Holder(on_step=lambda env: int(os.path.basename(os.getcwd())))


def only_one(rank=0):
    if hasattr(os, "engine_started"):
        raise RuntimeError("the engine is already running")
    os.engine_started = True
    return Holder(on_step=lambda env: rank)


def falling(rank):
    """Reports the height of a ball that starts at `rank`."""
    import pybullet

    pybullet.connect(pybullet.DIRECT)
    pybullet.setGravity(0, 0, -10)
    ball = pybullet.createMultiBody(1, basePosition=[0, 0, rank])

    def fall(env):
        pybullet.stepSimulation()
        return pybullet.getBasePositionAndOrientation(ball)[0][2]

    return Holder(on_step=fall)


def seeds_numpy(rank=0):
    np.random.seed(rank)
    return Holder()


def seeds_random_in_reset(rank=0):
    return Holder(on_reset=lambda env: random.seed(rank))


def counts_in_a_global(rank=0):
    def tick(env):
        global ticks
        ticks += 1
        return ticks

    return Holder(on_step=tick)


def keeps_its_scene_in_a_global(rank=0):
    global scene
    scene = {"rank": rank}
    return Holder(on_step=lambda env: scene["rank"])


class Scoring(Holder):
    score = 0

    def __init__(self, rank=0):
        pass

    def on_step(self, env):
        Scoring.score += 1
        return Scoring.score


def waits(rank=0):
    return Holder(on_step=lambda env: time.sleep(0.04 if WINDOWS else 0.005) or 0)


def innocent(rank=0):
    """Sets what every env sets alike, and draws without seeding."""
    os.environ["SIM_DRIVER"] = "dummy"
    return Holder(on_step=lambda env: np.random.random())
