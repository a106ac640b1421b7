"""Whole programs that use a pool, for tests that kill or interrupt the caller itself.

Run one as `python faulty_callers.py <function> <plan directory> [arguments]`.
"""

import contextlib
import ctypes
import errno
import os
import shlex
import struct
import subprocess
import sys
import threading
import time

import numpy as np
import psutil

import faulty
import ringstep
from on_system import SIGKILL, WINDOWS, WORKER, path_with_support

ACTIONS = np.zeros(4, np.int64)


@contextlib.contextmanager
def started(function, plan, *arguments):
    """The running program, and the pids that it has announced."""
    with subprocess.Popen(
        [sys.executable, __file__, function.__name__, str(plan), *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=plan,
        env={
            **os.environ,
            "TMPDIR": str(plan),
            "TMP": str(plan),
            "PYTHONPATH": path_with_support(),
        },
        start_new_session=True,
    ) as caller:
        announced = []
        try:
            pids = [int(word) for word in caller.stdout.readline().split()]
            assert pids, caller.stderr.read()
            with contextlib.suppress(psutil.NoSuchProcess):
                announced.extend(map(psutil.Process, pids))
            yield caller, pids
        finally:
            caller.kill()
            for process in announced:  # Only a test that fails leaves any.
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


def announce(*pids):
    print(*pids, flush=True)


def stick_in_a_step(envs, plan):
    envs.reset()
    armed = faulty.arm(plan, "step", 2, "hang")
    envs.step_async(ACTIONS)
    faulty.wait_until(lambda: not armed.exists())


def start_children(env, where):
    """One in the worker's process group, and a shell, which has a child and may have a session."""
    if WINDOWS:
        sleep = [sys._base_executable, "-Sc", "import time; time.sleep(600)"]
        env.children = [subprocess.Popen(sleep, creationflags=subprocess.DETACHED_PROCESS)]
        return [env.children[0].pid]
    command = ["sh", "-c", "sleep 600 & echo $!; wait"]
    shell = subprocess.Popen(command, start_new_session=where == "detached", stdout=subprocess.PIPE)
    env.children = [subprocess.Popen(["sleep", "600"]), shell]
    return [*(child.pid for child in env.children), int(shell.stdout.readline())]


def await_death(plan, kind, state, where="detached"):
    envs = faulty.make(kind, plan=plan)
    envs.reset()
    pids = envs.worker_pids
    if kind == "python":
        pids += [pid for each in envs.apply(start_children, where, env_ids=[0, 2]) for pid in each]
    if state == "stuck":
        stick_in_a_step(envs, plan)
    if state == "without descriptors":
        envs.apply(lambda env: os.closerange(3, 1024))
    if state == "forked" and os.fork() == 0:
        # It holds all that its parent held, and outlives it.
        faulty.wait_until_gone(pids)
        os._exit(0)
    announce(*pids)
    while True:
        envs.step(ACTIONS) if state == "spinning" else time.sleep(1)


def exec_on_request(plan, how, descriptors):
    """Has a fork that outlives the exec, and an env that may have closed its descriptors."""
    if how in faulty.KINDS:
        envs = faulty.make(how, plan=plan)
    else:
        envs = ringstep.AsyncVectorEnv(faulty.factories(4, plan), context=how, num_workers=2)
    if descriptors == "closed":
        faulty.arm(plan, "reset", 0, "descriptors")
    stick_in_a_step(envs, plan)
    pids = envs.worker_pids
    if os.fork() == 0:
        faulty.wait_until_gone(pids)
        os._exit(0)
    announce(*pids)
    faulty.wait_until(lambda: os.path.exists("go"))
    os.execlp("sleep", "sleep", "600")


def fail_with_a_step_in_flight(plan):
    envs = faulty.make("python", plan=plan, num_workers=1)
    stick_in_a_step(envs, plan)
    announce(*envs.worker_pids)
    raise faulty.Boom("uncaught")


def close_an_env_that_hangs(plan):
    envs = faulty.make("native", plan=plan, vector_kwargs={"close_timeout": 6})
    faulty.arm(plan, "close", 2, "hang")
    announce(*envs.worker_pids)
    envs.close()


def close_an_env_that_leaves_a_thread(plan):
    envs = faulty.make("python", 1, close_timeout=6)
    envs.apply(lambda env: threading.Thread(target=time.sleep, args=[600]).start())
    announce(*envs.worker_pids)
    envs.close()


def exit_while_a_daemon_thread_waits(plan):
    envs = faulty.make("native", plan=plan)
    pids = envs.worker_pids
    stick_in_a_step(envs, plan)
    threading.Thread(target=envs.step_wait, daemon=True).start()
    time.sleep(0.2)

    class Slow:
        def __del__(self, sleep=time.sleep):
            sleep(0.2)  # The thread then comes back for the GIL while the interpreter ends.

    sys.modules["slow"] = Slow()
    announce(*pids)


def forbid_new_system_calls():
    """As an older kernel or a sandbox does, for this process and all that it starts."""
    pidfd_open, futex_waitv = 434, 449
    load, jump_if_equal, answer = 0x20, 0x15, 0x06
    allow, fail = 0x7FFF0000, 0x50000 | errno.ENOSYS
    program = [
        (load, 0, 0, 0),
        (jump_if_equal, 2, 0, pidfd_open),
        (jump_if_equal, 1, 0, futex_waitv),
        (answer, 0, 0, allow),
        (answer, 0, 0, fail),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    libc, word = ctypes.CDLL(None, use_errno=True), ctypes.c_ulong
    no_new_privileges, set_seccomp, by_filter = 38, 22, word(2)
    assert libc.prctl(no_new_privileges, word(1), word(0), word(0), word(0)) == 0
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    assert libc.prctl(set_seccomp, by_filter, header) == 0
    for number in (pidfd_open, futex_waitv):
        assert libc.syscall(word(number), word(0), word(0)) == -1
        assert ctypes.get_errno() == errno.ENOSYS


def work_in_a_sandbox(plan):
    forbid_new_system_calls()
    # Under a shell, a worker is not the caller's own child.
    program = WORKER
    command = ["sh", "-c", shlex.join([str(program), str(faulty.PLUGIN)]) + "; exit"]
    wrapped = ringstep.make_vec(command, 4, plan="", words=8, num_workers=1)
    envs = faulty.make("native", plan=plan, max_restarts=1)
    for pool in (envs, wrapped):
        faulty.assert_works(pool)

    for env in (0, 2):
        faulty.arm(plan, "step", env, "wait")
    envs.reset()
    envs.send(ACTIONS)
    threading.Timer(0.1, faulty.release, [plan]).start()
    assert faulty.intact(envs.recv(4).obs).all()

    os.kill(envs.worker_pids[0], SIGKILL)
    faulty.assert_works(envs)
    assert envs.stats()["restarts"] == 1
    faulty.assert_works(wrapped)
    stick_in_a_step(envs, plan)
    announce(*envs.worker_pids, *wrapped.worker_pids)
    time.sleep(600)


def take_ctrl_c(plan):
    with faulty.make("python", plan=plan) as envs:
        envs.reset()
        pids = envs.worker_pids
        announce(*pids)
        try:
            envs.step(ACTIONS)
        except KeyboardInterrupt:
            faulty.release(plan)
            assert envs.step_wait()[0][:, faulty.TIME].tolist() == [1] * 4
            faulty.assert_works(envs)
            print("resumed", envs.worker_pids == pids)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
