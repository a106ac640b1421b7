"""The caller has resource limits, closed streams, or signals that it ignores or blocks."""

import resource
import signal
import subprocess
import time

import pytest

import ringstep
from faulty import PLUGIN, assert_works, kill, make, wait_until_gone
from on_system import WORKER
from script_pools import Holder, open_pool, play, run_script

LIMITS = """
    import ctypes, os, resource, signal
    import numpy as np, psutil, ringstep
    from faulty import make
    from script_pools import Holder

    def attempt(limit, value, function):
        before = resource.getrlimit(limit)
        resource.setrlimit(limit, (value, before[1]))
        try:
            function()
        except OSError as error:
            print(error)
        resource.setrlimit(limit, before)

    def open_in_c():
        library = ctypes.CDLL(ringstep.get_library())
        library.ringstep_error_message.restype = ctypes.c_char_p
        pool = ctypes.byref(ctypes.c_void_p())
        assert library.ringstep_pool_open(b"ringstep/CartPole-v1", 4, None, pool) != 0
        print(library.ringstep_error_message().decode())

    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # as in a C program
    table = np.ones(1_000_000)
    attempt(resource.RLIMIT_FSIZE, 1000, open_in_c)
    attempt(resource.RLIMIT_FSIZE, 1_000_000, lambda: make("native", words=100_000))
    attempt(resource.RLIMIT_FSIZE, 1_000_000, lambda: ringstep.make_vec(lambda: Holder(a=table)))
    room = psutil.Process().memory_info().vms + 20_000_000
    attempt(resource.RLIMIT_AS, room, lambda: make("native", words=400_000))
    assert not psutil.Process().children()
"""


def test_a_limit_on_file_sizes_or_address_space_is_an_error_that_names_it(tmp_path):
    *files, memory = run_script(tmp_path, LIMITS)[0].splitlines()
    assert len(files) == 3 and all("ulimit -f" in each for each in files)
    assert "ulimit -v" in memory


# For a new process: memory that earlier tests have freed would be room beyond the limit.
LITTLE_ROOM = """
    import contextlib, gc, resource
    import psutil, pytest, ringstep
    from faulty import assert_works, make
    from interrupting import Busy

    MIB = 2**20
    ROOMS = (35 * MIB, 105 * MIB, 175 * MIB)

    @contextlib.contextmanager
    def running_out(room):
        gc.collect()  # A later collection would make more room.
        limits = resource.getrlimit(resource.RLIMIT_AS)
        used = psutil.Process().memory_info().vms
        resource.setrlimit(resource.RLIMIT_AS, (used + room, limits[1]))
        with pytest.raises(MemoryError):
            yield
        resource.setrlimit(resource.RLIMIT_AS, limits)
"""


def test_too_little_address_space_for_what_is_sent_changes_nothing(tmp_path):
    source = """
    blob = bytes(70 * MIB)
    with make("python", 2) as envs:
        for room in ROOMS:
            for call in (
                lambda: envs.reset(options={"map": blob}),
                lambda: envs.set_attr("map", blob),
                lambda: envs.set_autoreset(options={"map": blob}),
            ):
                with running_out(room):
                    call()
                assert_works(envs)
                print("works")
    """
    assert run_script(tmp_path, LITTLE_ROOM + source)[0].split() == ["works"] * 9


def test_too_little_address_space_for_a_result_leaves_it_pending(tmp_path):
    source = """
    class Talkative(Busy):
        def step(self, action):
            return *super().step(action)[:4], {"log": bytes(70 * MIB)}

    with ringstep.ShmVectorEnv([lambda: Talkative(0)], num_workers=1) as envs:
        for room in ROOMS:
            envs.reset()
            with running_out(room):
                envs.step([0])
            print(len(envs.step_wait()[4]["log"][0]) / MIB)
    """
    assert run_script(tmp_path, LITTLE_ROOM + source)[0].split() == ["70.0"] * 3


@pytest.mark.parametrize("size", [128 * 1024, 2**45])
def test_workers_run_under_any_limit_on_the_stack(size):
    hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
    most = size if hard == resource.RLIM_INFINITY else min(size, hard)
    script = f'ulimit -s {most // 1024} && exec "$0" "$1"'
    command = ["sh", "-c", script, WORKER, PLUGIN]
    with ringstep.make_vec(command, 4, plan="", words=8) as envs:
        assert_works(envs)


def test_a_stack_that_does_not_fit_the_limit_on_files_does_not_kill_its_worker():
    def limit_and_wait(env):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        time.sleep(1.5)

    with open_pool("fork", [lambda: Holder(on_step=limit_and_wait)], worker_timeout=1) as envs:
        with pytest.raises(ringstep.WorkerTimeout):
            play(envs, 1)
        assert envs.step_wait()[1].tolist() == [0]


CLOSED_STREAMS = """
    import os
    from script_pools import Holder, open_pool, play

    def write(env):
        with open("own", "w"):
            return os.write(1, b"out") + os.write(2, b"err")

    kept = os.dup(1)
    os.closerange(0, 3)
    with open_pool("fast", [lambda: Holder(on_step=write)]) as envs:
        os.write(kept, str(play(envs, 1)).encode())
"""


def test_with_closed_streams_a_workers_output_goes_nowhere(tmp_path):
    assert run_script(tmp_path, CLOSED_STREAMS)[0] == "[6]"
    assert (tmp_path / "own").read_text() == ""


def test_with_sigchld_ignored_a_dead_worker_is_replaced_and_its_children_end():
    def start_child(env):
        env.child = subprocess.Popen(["sleep", "600"])
        return env.child.pid

    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with make("python", num_workers=1, max_restarts=1) as envs:
            children = envs.apply(start_child, env_ids=[0])
            kill(envs.worker_pids[0])
            assert_works(envs)
            wait_until_gone(children)
    finally:
        signal.signal(signal.SIGCHLD, before)


@pytest.mark.parametrize("kind", ["fast", "fork"])
def test_a_hung_env_shows_its_stack_though_the_caller_blocks_signals(kind):
    def linger(env):
        time.sleep(1.3)

    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        envs = open_pool(kind, [lambda: Holder(on_step=linger)], worker_timeout=1)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    with envs:
        with pytest.raises(ringstep.WorkerTimeout, match="in linger"):
            play(envs, 1)
        envs.step_wait()
