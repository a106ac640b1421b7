"""Larger machines, containers, macOS's waitid and a fast clock, as mock_system.c makes them."""

import os
import subprocess
import sys

import pytest

from on_system import BUILD
from script_pools import KINDS, run_script


@pytest.fixture(autouse=True)
def mocked(monkeypatch):
    """For the processes that the test starts."""
    library = (BUILD / "tests/python/support/mock_system.so").resolve(strict=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def set_quota(folder, cores, monkeypatch):
    (folder / "proc/self").mkdir(parents=True)
    (folder / "proc/self/cgroup").write_text("0::/\n")
    (folder / "sys/fs/cgroup").mkdir(parents=True)
    (folder / "sys/fs/cgroup/cpu.max").write_text(f"{int(cores * 1000) if cores else 'max'} 1000\n")
    monkeypatch.setenv("MOCK_ROOT", str(folder))


def budget_of_a_rank(job_cores, own_cores, variables, wrapped=False):
    """This process is the launcher."""
    command = [sys.executable, "-c", "from ringstep import _core; print(_core.core_budget())"]
    if wrapped:
        command = ["sh", "-c", '"$@"; exit', "sh", *command]
    mock = {"MOCK_LAUNCHER": os.getpid(), "MOCK_JOB_CORES": job_cores, "MOCK_CORES": own_cores}
    added = {name: str(value) for name, value in (mock | variables).items()}
    return int(subprocess.check_output(command, env=os.environ | added))


@pytest.mark.parametrize(
    "count",
    [
        "LOCAL_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        "MPI_LOCALNRANKS",
        "MV2_COMM_WORLD_LOCAL_SIZE",
        "SLURM_STEP_TASKS_PER_NODE",
    ],
)
@pytest.mark.parametrize("own_cores", [24, 12, 8])
def test_ranks_divide_their_jobs_cores_whether_or_not_they_are_bound(count, own_cores):
    assert budget_of_a_rank(24, own_cores, {count: 3}) == 8


@pytest.mark.parametrize("count", ["MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE"])
def test_slurm_may_give_a_job_fewer_cores_than_its_masks_have(count):
    assert budget_of_a_rank(64, 64, {count: 3, "SLURM_CPUS_ON_NODE": 24}) == 8


@pytest.mark.parametrize("count", ["LOCAL_WORLD_SIZE", "MPI_LOCALNRANKS"])
def test_on_linux_a_wrapper_script_is_not_taken_for_the_launcher(count):
    assert budget_of_a_rank(24, 8, {count: 3}, wrapped=True) == 8


def test_on_linux_bound_ranks_divide_a_quota(tmp_path, monkeypatch):
    set_quota(tmp_path, 12, monkeypatch)
    assert budget_of_a_rank(48, 16, {"MPI_LOCALNRANKS": 3}) == 4


def test_no_worker_is_started_that_would_not_shorten_the_longest_share(tmp_path, monkeypatch):
    monkeypatch.setenv("MOCK_CORES", "3")
    source = "import ringstep; print(ringstep.make_vec('CartPole-v1', 4).num_workers)"
    assert run_script(tmp_path, source)[0] == "2\n"


@pytest.mark.parametrize(("quota", "yields"), [(None, True), (4, True), (3.5, False), (1, False)])
def test_on_linux_a_pool_does_not_yield_under_a_quota_below_its_mask(
    quota, yields, tmp_path, monkeypatch
):
    source = """
    import os, ringstep
    os.environ["MOCK_YIELDED"] = os.path.abspath("yielded")
    with ringstep.make_vec("ringstep/CartPole-v1", 4, num_workers=4) as envs:
        envs.reset()
        for _ in range(20):
            envs.step([0] * 4)
    """
    set_quota(tmp_path, quota, monkeypatch)
    monkeypatch.setenv("MOCK_CORES", "4")
    run_script(tmp_path, source)
    assert (tmp_path / "yielded").exists() == yields


STOPPED = """
    import os, signal, sys, psutil, pytest, ringstep
    from faulty import wait_until
    from script_pools import Holder, open_pool

    if __name__ == "__main__":
        with open_pool(sys.argv[1], [Holder]) as envs:
            envs.reset()
            worker = psutil.Process(envs.worker_pids[0])
            for last in (signal.SIGCONT, signal.SIGKILL):
                worker.suspend()
                wait_until(lambda: worker.status() == psutil.STATUS_STOPPED)
                envs.step_async([0])
                with pytest.raises(ringstep.WorkerTimeout):
                    envs.step_wait(0.2)
                worker.send_signal(last)
                try:
                    print(envs.step_wait()[1])
                except ringstep.WorkerDied as error:
                    print("SIGKILL" in str(error))
"""


@pytest.mark.parametrize("kind", KINDS)
def test_on_macos_a_stopped_worker_is_not_taken_for_dead(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("MOCK_MACOS", "1")
    assert run_script(tmp_path, STOPPED, kind)[0].split() == ["[0.]", "True"]


STUCK = """
    import ctypes, logging, os, select, sys, threading
    from script_pools import Holder, open_pool, step

    def nap():
        select.select([], [], [], 0.02)  # Other sleeps would go by the mocked clock.

    def wait_for_the_licence(env):
        open("stuck", "w").close()
        while not os.path.exists("go"):
            nap()
        return 7

    def run_the_clock():
        global skipped
        while not os.path.exists("stuck"):
            nap()
        while skipped < 1200 or not heard:
            ctypes.CDLL(None).mock_skip(10)
            skipped += 10
            nap()
        open("go", "w").close()

    if __name__ == "__main__":
        heard, skipped, handler = [], 0, logging.Handler()
        handler.emit = lambda record: heard.append((skipped, record.getMessage()))
        logging.getLogger("ringstep").addHandler(handler)
        factories = [Holder, lambda: Holder(on_step=wait_for_the_licence)]
        envs = open_pool(sys.argv[1], factories, max_restarts=1)
        envs.reset()
        threading.Thread(target=run_the_clock).start()
        assert step(envs) == [0, 7] and envs.stats()["restarts"] == 0
        [(seconds, message)] = [each for each in heard if "worker_timeout" in each[1]]
        assert seconds >= 290
        print(message, flush=True)
        os._exit(0)
"""


@pytest.mark.parametrize("kind", KINDS)
def test_an_env_that_is_stuck_for_five_minutes_is_logged_once_and_waited_for(kind, tmp_path):
    message = run_script(tmp_path, STUCK, kind)[0]
    assert "env 1" in message and "in wait_for_the_licence" in message
