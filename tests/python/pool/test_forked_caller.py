"""A process that the caller forks has the results as it would have any NumPy arrays."""

import contextlib
import os
import traceback

import numpy as np
import psutil
import pytest

import ringstep
from ringstep.sb3 import ShmVecEnv
from sample_envs import Frames
from script_pools import run_script

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
ACTIONS = np.zeros(3, np.int64)


@contextlib.contextmanager
def forked(check):
    """Forks now. The child calls `check` once the block has ended."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.read(reader, 1)
            check()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    try:
        yield
    finally:
        os.write(writer, b"x")
        status = os.waitpid(child, 0)[1]
        os.close(reader), os.close(writer)
    assert status == 0


def step(envs):
    return envs.step(ACTIONS)[0]


def rollout(envs):
    return envs.rollout(np.zeros((4, 3), np.int64)).observations


SOURCES = {
    "fast": (lambda: ringstep.ShmVectorEnv([Frames] * 3, num_workers=2), step),
    "in the caller": (lambda: ringstep.ShmVectorEnv([Frames] * 3, num_workers=0), step),
    "drop-in": (lambda: ringstep.AsyncVectorEnv([Frames] * 3, context="fork"), step),
    "sb3": (lambda: ShmVecEnv([Frames] * 3, num_workers=1), step),
    "native": (lambda: ringstep.make_vec("ringstep/Probe-v0", 3, size=20_001), step),
    "rollout": (lambda: ringstep.ShmVectorEnv([Frames] * 3, num_workers=1), rollout),
}


@pytest.mark.parametrize("source", SOURCES)
def test_parent_and_child_see_nothing_of_what_the_other_does_to_a_result(source):
    open_envs, advance = SOURCES[source]

    def holding(arrays):
        """A child that finds the arrays as they are now, and then overwrites them."""
        expected = [each.copy() for each in arrays]

        def check():
            assert len(arrays) == len(expected) and all(map(np.array_equal, arrays, expected))
            with forked(lambda: np.testing.assert_array_equal(arrays[0], expected[0])):
                for each in arrays:
                    each[:] = 77

        return forked(check)

    with contextlib.closing(open_envs()) as envs:
        envs.reset()
        held = [advance(envs) for _ in range(3)]
        assert not any(each.flags.owndata for each in held)
        with holding(held):
            held[0][:] = 11
            with holding(held):
                held[0][-1] = 12
                del held[1]
                held.append(advance(envs))
            expected = [each.copy() for each in held]
        assert all(map(np.array_equal, held, expected)) and (held[0][-1] == 12).all()
        with holding(held):
            envs.close()
            held[0][:] = 13
            with holding(held):
                held.clear()


def test_a_step_that_is_under_way_does_not_reach_the_child():
    with ringstep.ShmVectorEnv([Frames] * 3, num_workers=1) as envs:
        envs.reset()
        held = [step(envs)]
        envs.step_async(ACTIONS)
        with forked(lambda: np.testing.assert_array_equal(held[0], 1)):
            held.clear()
            assert (envs.step_wait()[0] == 2).all() and (step(envs) == 3).all()


@pytest.mark.parametrize("advance", [step, rollout])
def test_forks_leave_the_pool_its_shared_memory(advance):
    with ringstep.ShmVectorEnv([Frames] * 3, num_workers=1) as envs:
        envs.reset()
        places = set()
        for _ in range(12):
            held = advance(envs)
            places.add(held.ctypes.data)
            with forked(lambda: None):
                del held
        assert len(places) == 1 and envs.stats()["copied_batches"] == 0


def test_the_copy_for_children_goes_with_the_result():
    with ringstep.make_vec("ringstep/Probe-v0", 3, size=10**7) as envs:
        held = envs.reset()[0]
        size, before = held.nbytes, psutil.Process().memory_info().vms
        with forked(lambda: None), forked(lambda: None):
            assert psutil.Process().memory_info().vms < before + 1.5 * size
        del held
        assert psutil.Process().memory_info().vms < before + 0.5 * size


def test_a_child_for_which_there_is_no_memory_cannot_touch_the_result(tmp_path):
    source = """
    import os, resource, signal, psutil, ringstep

    with ringstep.make_vec("ringstep/Probe-v0", 3, size=10**7) as envs:
        held = envs.reset()[0]
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        room = psutil.Process().memory_info().vms + held.nbytes // 2
        resource.setrlimit(resource.RLIMIT_AS, (room, room))
        if (child := os.fork()) == 0:
            held[:] = 77
            os._exit(0)
        print(os.waitpid(child, 0)[1] == signal.SIGSEGV, held.max() != 77)
    """
    assert run_script(tmp_path, source)[0].split() == ["True", "True"]
