"""An env closes descriptors that are not its own, and opens files that get their numbers."""

import functools
import os
import shlex
import time
from multiprocessing import resource_tracker, shared_memory

import numpy as np
import psutil
import pytest

import ringstep
from facts import naming
from faulty import KINDS, PLUGIN, arm, assert_works, factories, make, reuse_descriptors
from on_system import CRASHED, WORKER
from script_pools import Holder, play, run_script

ACTIONS = np.zeros(4, np.int64)


def opened(how, plan, **options):
    if how in KINDS:
        return make(how, plan=plan, num_workers=1, **options)
    return ringstep.AsyncVectorEnv(factories(4, plan), context=how, **{"num_workers": 1} | options)


@pytest.mark.parametrize("how", [*KINDS, "fork"])
@pytest.mark.parametrize("operation", ["construction", "step"])
def test_the_pool_works_on_and_a_crash_leaves_the_envs_file_alone(how, operation, tmp_path):
    armed = arm(tmp_path, operation, 1, "descriptors")
    with opened(how, tmp_path) as envs:
        assert_works(envs)
        assert not armed.exists()
        assert psutil.Process(envs.worker_pids[0]).num_fds() >= 256
        arm(tmp_path, "step", 2, "segfault")
        with pytest.raises(ringstep.WorkerDied, match=CRASHED):
            assert_works(envs)
    assert (tmp_path / "own").read_bytes() == b""


def test_a_timeout_leaves_the_envs_file_alone(tmp_path):
    with opened("python", tmp_path, worker_timeout=1) as envs:
        arm(tmp_path, "reset", 1, "descriptors")
        envs.reset()
        arm(tmp_path, "step", 2, "wait")
        with pytest.raises(ringstep.WorkerTimeout):
            envs.step(ACTIONS)
        (tmp_path / "go").touch()
        assert_works(envs)
    assert (tmp_path / "own").read_bytes() == b""


def test_a_worker_under_a_wrapper_does_not_take_its_caller_for_dead(tmp_path):
    command = shlex.join([str(WORKER), str(PLUGIN)]) + "; exit"
    arm(tmp_path, "construction", 0, "descriptors")
    with ringstep.make_vec(
        ["sh", "-c", command], 4, plan=str(tmp_path), words=8, num_workers=1
    ) as envs:
        time.sleep(0.5)  # The worker looks for its caller several times.
        assert_works(envs)


def test_captured_arrays_are_not_read_from_another_file(tmp_path):
    table = np.ones(10_000)
    (tmp_path / "own").write_bytes(bytes(table.nbytes))
    with pytest.raises(OSError, match="has closed descriptor"):
        ringstep.ShmVectorEnv(
            [lambda: Holder(table=table)],
            initializer=functools.partial(reuse_descriptors, tmp_path),
        )


def test_permits_are_not_taken_on_another_file(tmp_path):
    arm(tmp_path, "construction", 1, "descriptors")
    with (
        opened("fork", tmp_path, num_workers=2, max_concurrency=1) as envs,
        pytest.raises(RuntimeError, match=naming("has closed descriptor", "max_concurrency")),
    ):
        envs.reset()


def test_the_resource_trackers_messages_do_not_go_to_another_file(tmp_path):
    def use_shared_memory(env):
        reuse_descriptors(tmp_path)
        block = shared_memory.SharedMemory(create=True, size=8)
        block.close()
        block.unlink()
        return os.path.getsize(tmp_path / "own")

    resource_tracker.ensure_running()
    with ringstep.ShmVectorEnv([lambda: Holder(on_step=use_shared_memory)]) as envs:
        assert play(envs, 1) == [0]


IN_THE_CALLER = """
    import os, ringstep
    from faulty import arm, assert_works, kill, make

    def attempt(function):
        try:
            function()
        except ringstep.Error as error:
            print(str(error).splitlines()[-1])

    other = make("native", max_restarts=1)
    arm(".", "construction", 0, "descriptors")
    attempt(lambda: make("native", plan=".", num_workers=0))
    assert_works(other)
    kill(other.worker_pids[0])
    attempt(other.reset)
    other.close()
    print({os.path.basename(os.readlink(f"/proc/self/fd/{each}")) for each in range(3, 256)})
"""


def test_an_env_in_the_caller_gets_errors_and_keeps_its_files(tmp_path):
    opening, restart, files = run_script(tmp_path, IN_THE_CALLER)[0].splitlines()
    assert "has closed descriptor" in opening and "has closed descriptor" in restart
    assert files == "{'own'}" and (tmp_path / "own").read_bytes() == b""
