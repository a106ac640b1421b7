"""The caller is interrupted, killed or forked, exits in a bad state, or has threads."""

import contextlib
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

import faulty_callers as callers
import ringstep
from facts import mentions, naming
from faulty import (
    KINDS,
    PATIENCE,
    arm,
    assert_works,
    kill,
    make,
    release,
    wait_until,
    wait_until_gone,
)
from on_system import interrupt_self, is_gone

ACTIONS = np.zeros(4, np.int64)


@pytest.mark.parametrize(
    ("kind", "state"),
    [(kind, state) for kind in KINDS for state in ("idle", "spinning", "stuck")]
    + [("native", "forked"), ("python", "without descriptors")],
)
def test_workers_and_their_children_end_with_a_killed_caller(kind, state, tmp_path):
    with callers.started(callers.await_death, tmp_path, kind, state) as (caller, pids):
        assert not any(map(is_gone, pids))
        caller.kill()
        wait_until_gone(pids)
    wait_until(lambda: not list(tmp_path.iterdir()))


@pytest.mark.parametrize("state", ["idle", "stuck", "without descriptors"])
def test_a_workers_process_group_ends_with_a_killed_caller(state, tmp_path):
    with callers.started(callers.await_death, tmp_path, "python", state, "near") as (caller, pids):
        assert not any(map(is_gone, pids))
        caller.kill()
        wait_until_gone(pids)


def test_a_pool_maps_its_segments_and_nothing_with_a_name(tmp_path):
    with callers.started(callers.await_death, tmp_path, "native", "idle") as (caller, _):
        maps = Path(f"/proc/{caller.pid}/maps").read_text().splitlines()
    shared = [line for line in maps if line.split()[1] == "rw-s"]
    assert all(line.endswith("(deleted)") for line in shared)
    names = sorted(re.search(r"ringstep-([a-z]+)", line)[1] for line in shared)
    assert names == ["bell", "control", "control", "data"]


@pytest.mark.parametrize("how", ["native", "python", "fork", "forkserver"])
@pytest.mark.parametrize("descriptors", ["open", "closed"])
def test_workers_end_when_their_caller_calls_exec(how, descriptors, tmp_path):
    with callers.started(callers.exec_on_request, tmp_path, how, descriptors) as (caller, pids):
        assert not any(map(is_gone, pids))
        release(tmp_path)
        wait_until_gone(pids)
        assert psutil.Process(caller.pid).name() == "sleep" and caller.poll() is None


@pytest.mark.parametrize("kind", KINDS)
def test_an_env_that_calls_exec_counts_as_a_death(kind, tmp_path):
    with make(kind, plan=tmp_path) as envs:
        envs.reset()
        worker = envs.worker_pids[1]
        arm(tmp_path, "step", 2, "exec")
        with pytest.raises(ringstep.WorkerDied, match=naming("env 2:", "exec", "during step")):
            envs.step(ACTIONS)
        assert is_gone(worker)


def test_all_works_without_pidfds_and_futex_waitv(tmp_path):
    with callers.started(callers.work_in_a_sandbox, tmp_path) as (caller, pids):
        assert not any(map(is_gone, pids))
        caller.kill()
        wait_until_gone(pids)


def test_close_and_exit_end_whatever_the_envs_do(tmp_path):
    endings = {
        callers.fail_with_a_step_in_flight: (1, ["Boom: uncaught"]),
        callers.close_an_env_that_hangs: (0, ["6 s", "close_timeout", "during close"]),
        callers.close_an_env_that_leaves_a_thread: (0, ["env 0", "exit", "killing"]),
        callers.exit_while_a_daemon_thread_waits: (0, []),
    }
    # Most of these wait out the same five seconds, so they run side by side.
    with contextlib.ExitStack() as stack:
        running = {}
        for program in endings:
            (plan := tmp_path / program.__name__).mkdir()
            running[program] = stack.enter_context(callers.started(program, plan))
        for program, (caller, pids) in running.items():
            errors = caller.communicate(timeout=PATIENCE)[1]
            code, facts = endings[program]
            assert caller.returncode == code and mentions(errors, *facts), (
                program.__name__,
                errors,
            )
            wait_until_gone(pids)


def test_ctrl_c_interrupts_the_caller_once_and_no_worker(tmp_path):
    armed = arm(tmp_path, "step", 2, "wait")
    with callers.started(callers.take_ctrl_c, tmp_path) as (caller, pids):
        wait_until(lambda: not armed.exists())
        for pid in pids:  # A notebook signals every descendant; a terminal, the group.
            os.kill(pid, signal.SIGINT)
        os.killpg(caller.pid, signal.SIGINT)
        assert caller.communicate(timeout=PATIENCE) == ("resumed True\n", "")
        assert caller.returncode == 0


@contextlib.contextmanager
def interrupted_in(plan, operation):
    """Sends this process a SIGINT once env 2 waits in the operation, and then lets the env go."""
    armed = arm(plan, operation, 2, "wait")

    def interrupt():
        wait_until(lambda: not armed.exists())
        interrupt_self()

    try:
        with ThreadPoolExecutor() as threads, pytest.raises(KeyboardInterrupt):
            threads.submit(interrupt)
            yield
    finally:
        release(plan)


def test_an_interrupted_step_is_never_taken_for_the_next(tmp_path):
    with make("native", plan=tmp_path) as envs:
        envs.reset()
        with interrupted_in(tmp_path, "step"):
            envs.step(ACTIONS)
        with pytest.raises(gym.error.AlreadyPendingCallError):
            envs.step(ACTIONS)
        assert envs.get_attr("gain") == (0,) * 4
        assert_works(envs)


@pytest.mark.parametrize("operation", ["reset", "step"])
def test_a_reset_follows_an_interrupted_reset_or_recv(operation, tmp_path):
    with make("native", plan=tmp_path) as envs:
        with interrupted_in(tmp_path, operation):
            envs.reset()
            envs.send(ACTIONS)
            envs.recv(4)
        assert_works(envs)


def test_the_late_reply_to_an_interrupted_call_is_dropped(tmp_path):
    with make("python", plan=tmp_path, num_workers=1) as envs:
        with interrupted_in(tmp_path, "get"):
            envs.get_attr("gain")
        assert envs.get_attr("index") == (0, 1, 2, 3)


def test_an_interrupted_start_leaves_no_process(tmp_path):
    before = set(psutil.Process().children())
    with interrupted_in(tmp_path, "construction"):
        make("native", plan=tmp_path)
    assert set(psutil.Process().children()) <= before


def test_a_pool_outlives_the_thread_that_made_it():
    with ThreadPoolExecutor() as threads:
        envs, thread = threads.submit(lambda: (make("native"), threading.get_native_id())).result()
    wait_until(lambda: not Path(f"/proc/self/task/{thread}").exists())
    with envs:
        assert_works(envs)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_cannot_use_or_close_the_pool_and_keeps_its_arrays():
    context = multiprocessing.get_context("fork")
    parent_has_stepped = context.Event()
    with make("native", words=4096) as envs:
        held = [envs.reset(seed=1)[0]]
        assert not held[0].flags.owndata
        copy = held[0].copy()

        def child():
            with pytest.raises(ringstep.Error, match="forked"):
                envs.step(ACTIONS)
            envs.close()
            with make("native") as own:
                assert_works(own)
            assert parent_has_stepped.wait(PATIENCE)
            assert (held[0] == copy).all()

        process = context.Process(target=child)
        process.start()
        held.clear()
        assert_works(envs)
        parent_has_stepped.set()
        process.join(PATIENCE)
        assert process.exitcode == 0
        assert_works(envs)


def use_children(env):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        squares = pool.map(np.square, [2, 3])
    return squares, subprocess.check_output(["echo", "hello"])


def test_an_env_may_start_children_which_neither_mask_its_death_nor_outlive_it():
    def fork_a_sleeper(env):
        if (pid := os.fork()) == 0:
            signal.pause()
        return pid

    with make("python", num_workers=1) as envs:
        assert envs.apply(use_children, env_ids=[1]) == [([4, 9], b"hello\n")]
        sleepers = envs.apply(fork_a_sleeper, env_ids=[1])
        assert_works(envs)
        kill(envs.worker_pids[0])
        with pytest.raises(ringstep.WorkerDied):
            envs.step(ACTIONS)
        wait_until_gone(sleepers)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("num_workers", [0, 1])
def test_an_envs_child_that_fails_does_not_answer_for_its_parent(kind, num_workers, tmp_path):
    operations = ("construction", "reset", "step", "get", "set", "close")
    armed = [arm(tmp_path, operation, 1, "fork") for operation in operations]
    with make(kind, plan=tmp_path, num_workers=num_workers) as envs:
        assert_works(envs)
        envs.set_attr("gain", 3)
        assert envs.get_attr("gain") == (3, 3, 3, 3)
    assert not any(path.exists() for path in armed)


@pytest.mark.parametrize("num_workers", [0, 1])
@pytest.mark.parametrize(("ending", "status"), [(lambda: None, 1), (lambda: sys.exit(7), 7)])
def test_an_envs_child_that_comes_back_is_ended(num_workers, ending, status):
    def status_of_a_child(env):
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return ending()

    with make("python", num_workers=num_workers) as envs:
        assert envs.apply(status_of_a_child) == [status] * 4
        assert_works(envs)


def test_workers_start_while_the_caller_runs_threads_and_openmp():
    import torch

    threads_before, stop, lock = torch.get_num_threads(), threading.Event(), threading.Lock()

    def compute():
        torch.set_num_threads(2)
        while not stop.wait(0.01):
            with lock:
                torch.ones(200_000).exp().sum()

    with ThreadPoolExecutor() as threads:
        computing = threads.submit(compute)
        try:
            with make("python", num_workers=1, max_restarts=1) as envs:
                kill(envs.worker_pids[0])
                assert_works(envs)
        finally:
            stop.set()
            computing.result()
            torch.set_num_threads(threads_before)
