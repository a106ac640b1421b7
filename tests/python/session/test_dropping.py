"""Dropping a vector env closes its pool at once: no cycle leaves that to the collector."""

import contextlib
import functools
import gc
import logging
import weakref

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from on_system import QUICKEST
from ringstep.sb3 import ShmVecEnv, SubprocVecEnv

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
FACTORIES = [functools.partial(gym.make, "CartPole-v1")] * 2
ACTIONS = np.zeros(2, int)


class FaultyHandler(logging.Handler):
    def emit(self, record):
        raise OSError("the disk is full")


@pytest.fixture(autouse=True)
def without_collector():
    logger, handler = logging.getLogger("dropped"), FaultyHandler()
    logger.addHandler(handler)
    gc.disable()
    yield
    gc.enable()
    logger.removeHandler(handler)


def use(envs):
    envs.reset()
    envs.step(ACTIONS)
    envs.restore(envs.snapshot())
    envs.rollout(np.array([ACTIONS]), infos=True)
    envs.rollout(policy=lambda observations, env_ids: ACTIONS, steps=2)
    envs.apply(lambda env: print("a line"))
    envs.apply(lambda env: logging.getLogger("dropped").warning("a record"))
    with contextlib.suppress(ZeroDivisionError):
        envs.apply(lambda env: 1 / 0)
    envs.step_async(ACTIONS)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ringstep.make_vec("CartPole-v1", 2, num_workers=1),
        lambda: ringstep.ShmVectorEnv(FACTORIES, num_workers=1),
        lambda: ringstep.AsyncVectorEnv(FACTORIES, context=QUICKEST),
        lambda: ShmVecEnv(FACTORIES, num_workers=1),
        lambda: SubprocVecEnv(FACTORIES, QUICKEST),
    ],
)
def test_a_dropped_vector_env_is_closed_without_the_collector(make):
    envs = make()
    use(envs)
    core, alive = envs._session.pool.core, weakref.ref(envs)
    del envs
    assert alive() is None and core.closed
