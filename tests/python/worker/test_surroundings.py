"""What a worker and its children get of the caller's process, and what they must not get."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import ringstep
from facts import mentions, naming
from faulty import KINDS, PLUGIN, assert_works, kill, make, wait_until
from on_system import WINDOWS, WORKER
from script_pools import Holder, open_pool, run_script


def locked_file(path):
    """As a C library opens one: without close-on-exec."""
    import fcntl

    file = os.open(path, os.O_RDWR | os.O_CREAT)
    os.set_inheritable(file, True)
    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return file


@pytest.mark.parametrize("kind", KINDS)
def test_no_worker_or_replacement_keeps_a_file_of_the_callers_locked(kind, tmp_path):
    early = locked_file(tmp_path / "early")
    with make(kind, max_restarts=1) as envs:
        late = locked_file(tmp_path / "late")
        kill(envs.worker_pids[1])
        envs.reset()
        for name, file in (("early", early), ("late", late)):
            os.close(file)
            os.close(locked_file(tmp_path / name))


@pytest.mark.parametrize("argument", ["{}", "--fd={}", "/dev/fd/{}"])
def test_a_program_gets_a_descriptor_that_its_command_names(argument, tmp_path):
    file = locked_file(tmp_path / "given")
    command = [WORKER, PLUGIN, argument.format(file)]
    with ringstep.make_vec(command, plan="", words=8) as envs:
        os.close(file)
        assert Path(f"/proc/{envs.worker_pids[0]}/fd/{file}").samefile(tmp_path / "given")


def test_the_number_of_a_withheld_descriptor_goes_to_no_other_file(tmp_path):
    def write(env):
        for _ in range(file + 1):
            os.open(tmp_path / "other", os.O_WRONLY | os.O_CREAT)
        os.write(file, b"meant for the log")

    file = locked_file(tmp_path / "log")
    with open_pool("fast", [Holder]) as envs, pytest.raises(OSError, match="Bad file descriptor"):
        envs.apply(write)
    os.close(file)


def test_an_env_can_open_a_descriptor_whose_path_the_script_was_given(tmp_path):
    source = """
        import os, sys
        from script_pools import Holder, open_pool

        if not sys.argv[1:]:
            os.execvp("bash", ["bash", "-c", f"exec {sys.executable} train.py <(printf level)"])
        print(open_pool("fast", [Holder]).apply(lambda env: open(sys.argv[1]).read()))
    """
    assert run_script(tmp_path, source)[0] == "['level']\n"


def test_a_factory_may_choose_a_scheduling_policy():
    def factory():
        resets_on_fork = os.sched_getscheduler(0) & os.SCHED_RESET_ON_FORK  # Only root may undo it.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        return Holder(resets_on_fork=resets_on_fork)

    with open_pool("fast", [factory]) as envs:
        assert envs.get_attr("resets_on_fork") == (0,)
        assert os.sched_getscheduler(envs.worker_pids[0]) == os.SCHED_BATCH


@pytest.mark.parametrize("kind", ["fast", "fork"])
def test_an_envs_child_has_the_signals_and_time_slice_of_the_callers_own(kind):
    def settings_of_a_child(env=None):
        pattern = r"^(SigIgn|SigBlk|se\.slice|policy|prio)"
        command = ["grep", "-shE", pattern, "/proc/self/status", "/proc/self/sched"]
        # A worker that has a terminal ignores SIGTTOU on purpose.
        command = ["sh", "-c", 'trap "" TTOU; exec "$@"', "sh", *command]
        return subprocess.run(command, capture_output=True, text=True).stdout

    with open_pool(kind, [Holder]) as envs:
        assert envs.apply(settings_of_a_child) == [settings_of_a_child()] != [""]


def test_a_native_envs_children_do_not_ignore_what_python_ignores():
    with make("native") as envs:
        status = Path(f"/proc/{envs.worker_pids[0]}/status").read_text()
        os.kill(envs.worker_pids[0], signal.SIGPIPE)
        assert_works(envs)
    ignored = int(status.partition("SigIgn:")[2].split()[0], 16)
    assert not any(ignored >> (each - 1) & 1 for each in (signal.SIGPIPE, signal.SIGXFSZ))


@pytest.mark.parametrize("kind", ["fast", "fork"])
def test_an_envs_own_signal_handler_runs_while_its_worker_is_idle(kind, tmp_path):
    def install(env):
        signal.signal(signal.SIGTERM, lambda *_: (tmp_path / "handled").touch())

    with open_pool(kind, [lambda: Holder(on_reset=install)]) as envs:
        envs.reset()
        os.kill(envs.worker_pids[0], signal.SIGTERM)
        wait_until((tmp_path / "handled").exists)


@pytest.mark.parametrize(("threads", "expected"), [(None, "1"), ("3,2", "3")])
def test_a_worker_knows_its_mpi_rank_and_limits_opencv_and_accelerate(
    threads, expected, monkeypatch
):
    kept = {"OMPI_COMM_WORLD_RANK": "3", "PMI_RANK": "3", "PMI_SIZE": "4"}
    dropped = {"PMI_FD": "9", "PMIX_NAMESPACE": "job", "OMPI_MCA_ess": "pmi"}
    for name in ("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "VECLIB_MAXIMUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    for name, value in (kept | dropped | ({"OMP_NUM_THREADS": threads} if threads else {})).items():
        monkeypatch.setenv(name, value)
    with make("native") as envs:
        variables = psutil.Process(envs.worker_pids[0]).environ()
    assert kept.items() <= variables.items()
    assert not {name.upper() for name in dropped} & {name.upper() for name in variables}
    assert variables["OPENCV_FOR_THREADS_NUM"] == variables["VECLIB_MAXIMUM_THREADS"] == expected


@pytest.mark.parametrize(
    ("variables", "shares"),
    [
        ({"LOCAL_WORLD_SIZE": "4096"}, True),
        ({"LOCAL_WORLD_SIZE": "1", "SLURM_STEP_TASKS_PER_NODE": "4096"}, False),
        ({"SLURM_STEP_TASKS_PER_NODE": "4096"}, True),
        ({"SLURM_STEP_TASKS_PER_NODE": "1(x2),4096,1", "SLURM_NODEID": "1"}, False),
        ({"SLURM_STEP_TASKS_PER_NODE": "1(x2),4096,1", "SLURM_NODEID": "2"}, True),
        ({"SLURM_STEP_TASKS_PER_NODE": "4096", "SLURM_PTY_PORT": "1"}, False),
        ({"SLURM_TASKS_PER_NODE": "4096", "SLURM_LOCALID": "0"}, False),  # a batch script
        ({"SLURM_STEP_TASKS_PER_NODE": "(x", "LOCAL_WORLD_SIZE": "-1"}, False),
    ],
)
def test_ranks_of_torchrun_and_srun_share_the_cores(variables, shares, monkeypatch):
    def workers():
        with ringstep.make_vec("ringstep/Probe-v0", 4) as envs:
            return envs.num_workers

    alone = workers()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert workers() == (1 if shares else alone)


BOUND = """
    import ctypes, os, ringstep
    from script_pools import Holder

    def cores_with_openmp(env=None):
        ctypes.CDLL("libgomp.so.1")
        return os.sched_getaffinity(0)

    def workers():
        with ringstep.make_vec("ringstep/Probe-v0", 4) as envs:
            return envs.num_workers

    if __name__ == "__main__":
        cores, usual = os.sched_getaffinity(0), workers()
        os.environ["OMP_PROC_BIND"] = "true"
        assert len(cores_with_openmp()) == 1
        assert workers() == usual
        assert ringstep.make_vec(Holder).apply(cores_with_openmp) == [cores]
        for method in ("fork", "forkserver"):
            envs = ringstep.AsyncVectorEnv([Holder], context=method)
            assert envs.apply(lambda env: os.sched_getaffinity(0)) == [cores]
        print(len(os.sched_getaffinity(0)))
"""


def test_openmps_binding_of_the_caller_does_not_confine_the_workers(tmp_path):
    assert run_script(tmp_path, BOUND)[0] == "1\n"


def test_paths_arguments_and_variables_need_not_be_utf_8(tmp_path, monkeypatch):
    odd = os.fsdecode(b"caf\xe9")
    (folder := tmp_path / odd).mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("ODD", odd)
    monkeypatch.setattr(sys, "argv", [odd])

    def look(env):
        return os.getcwd(), sys.path[0], os.environ["ODD"], sys.argv

    for kind in ("fast", "fork"):
        with open_pool(kind, [Holder]) as envs:
            assert envs.apply(look) == [look(None)]
    plugin, worker = (Path(shutil.copy(each, folder)) for each in (PLUGIN, WORKER))
    for env in (plugin, [worker, plugin]):
        with ringstep.make_vec(env, 4, plan="", words=8) as envs:
            assert_works(envs)
    with pytest.raises(ValueError, match=naming("no plug-in", re.compile("caf"))):
        ringstep.make_vec(folder / "missing.so")
    with pytest.raises(OSError, match=naming("start", "worker", re.compile("caf"))):
        ringstep.make_vec([folder / "missing"])


def test_a_frozen_program_is_refused_and_the_remedies_work(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    with pytest.raises(RuntimeError, match=r"frozen.*num_workers=0.*fork"):
        ringstep.make_vec(Holder)
    ringstep.make_vec(Holder, num_workers=0).close()
    if not WINDOWS:
        open_pool("fork", [Holder]).close()


# Each script ends at its third run, so that a fault cannot fill the machine with processes.
COUNTED = """
    import os, sys, ringstep
    from script_pools import Holder

    with open("runs", "a") as runs:
        runs.write("x")
    if os.path.getsize("runs") > 2:
        os._exit(9)
    try:
        {}
    except Exception as error:
        if __name__ != "__main__" or "RINGSTEP_WORKER" in os.environ:
            raise
        print(error)
"""


@pytest.mark.parametrize(
    ("opening", "facts"),
    [
        ("ringstep.make_vec([sys.executable, __file__])", ["worker", "opens a pool", "serving"]),
        (
            "ringstep.make_vec(lambda: __import__('train').Holder())",
            ["opens a pool when the file is imported"],
        ),
    ],
)
def test_a_worker_that_runs_the_script_again_opens_no_pool(opening, facts, tmp_path):
    assert mentions("".join(run_script(tmp_path, COUNTED.format(opening))), *facts)
    assert (tmp_path / "runs").read_text() == "xx"
