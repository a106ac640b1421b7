"""Opening a pool costs in proportion to its spaces: to their bounds, and to their leaves."""

import functools
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

import ringstep
from compare import assert_same
from facts import naming
from odd_spaces import Fixed
from ringstep._codec.tensor_specs import space_of

SHAPE = 1080, 1920, 3
FRAME = np.prod(SHAPE)  # bytes. A Box holds four.


@functools.cache
def image(uniform):
    high = np.full(SHAPE, 255, np.uint8)
    high[-1, -1, -1] -= not uniform
    return spaces.Box(0, high, SHAPE, np.uint8)


def memory(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def camera(uniform):
    """Starts its process's peak anew, once the space is built."""
    env = Fixed(spaces.Dict(camera=image(uniform), words=spaces.Text(3)))
    Path("/proc/self/clear_refs").write_text("5")
    env.memory = memory("self", "VmRSS")
    return env


@pytest.mark.parametrize("uniform", [True, False])
def test_a_worker_makes_few_copies_of_an_images_bounds(uniform):
    with ringstep.make_vec(functools.partial(camera, uniform), 4, num_workers=1) as envs:
        added = memory(envs.worker_pids[0], "VmHWM") - envs.get_attr("memory")[-1]
        arrived = envs.single_observation_space["camera"]
    for name in ("low", "high", "bounded_below", "bounded_above"):
        assert_same(getattr(arrived, name), getattr(image(uniform), name))
    assert added < (2 if uniform else 6) * FRAME


def traced_peak(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_caller_holds_little_more_than_the_space_and_its_batch():
    def open_pool():
        ringstep.make_vec(functools.partial(camera, True), 1, num_workers=1).close()

    assert traced_peak(open_pool) < 16 * FRAME


def test_a_native_envs_image_space_is_built_in_its_own_type():
    bounds = {"low": np.array([0.0]), "high": np.array([255.0])}
    tensor = {"name": "", "dtype": 5, "kind": 0, "shape": np.array(SHAPE), **bounds}
    built = []
    assert traced_peak(lambda: built.append(space_of([tensor]))) < 12 * FRAME
    assert_same(built[0].high, image(True).high)


@pytest.mark.parametrize("size", [3, 100_000])
def test_bounds_are_compared_as_gymnasium_does(size):
    def make(last):
        high = np.ones(size)
        high[-1] = last
        return Fixed(spaces.Tuple([spaces.Box(0, high, dtype=np.float64)]))

    def factories(*lasts):
        return [functools.partial(make, last) for last in lasts]

    ringstep.ShmVectorEnv(factories(1, 1 + 1e-9), num_workers=0).close()
    for lasts in ((1, 1 + 1e-9, 2), (2, 2, 3)):
        with pytest.raises(RuntimeError, match=naming("env 2:", "observation space")):
            ringstep.ShmVectorEnv(factories(*lasts), num_workers=0)


def many_leaves(count, order=1):
    leaf = spaces.Box(0, count, (), np.int32)
    space = spaces.Dict([(f"sensor {i}", leaf) for i in range(count)][::order])
    return Fixed(space, {f"sensor {i}": np.int32(i) for i in range(count)}, space)


def test_python_does_as_much_for_each_of_many_leaves_as_for_each_of_few():
    def calls_to_open(count):
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            ringstep.make_vec(lambda: many_leaves(count), 2, num_workers=0).close()
        finally:
            sys.setprofile(None)
        return len(events)

    calls_to_open(1)  # for the imports
    assert calls_to_open(1000) < 11 * calls_to_open(100)


def test_thousands_of_leaves_reach_their_keys():
    factories = [functools.partial(many_leaves, 2000, order) for order in (1, -1)]
    with ringstep.ShmVectorEnv(factories, num_workers=2) as envs:
        observations, _ = envs.reset()
        envs.step(observations)
        assert envs.get_attr("actions") == ([factories[0]().observation],) * 2
    assert_same(observations, SyncVectorEnv(factories).reset()[0])
