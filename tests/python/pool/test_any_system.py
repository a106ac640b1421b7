"""What each system does in a way of its own: many workers, paths, Ctrl-C, and a killed caller."""

import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import ringstep
from facts import mentions, naming
from faulty import PATIENCE, PLUGIN, arm, assert_works, kill, make, wait_until_gone
from on_system import BUILD, KILLED, SO, WINDOWS
from script_pools import KINDS, Holder, open_pool


def test_more_workers_than_one_wait_of_windows_takes():
    with make("native", 70, num_workers=70, max_restarts=1) as envs:
        assert len(set(envs.worker_pids)) == 70
        assert_works(envs)
        kill(envs.worker_pids[69])
        assert_works(envs)
        assert envs.stats()["restarts"] == 1
        kill(envs.worker_pids[66])
        with pytest.raises(ringstep.WorkerDied, match=naming("env 66:", KILLED)):
            envs.step(np.zeros(70, np.int64))
        pids = envs.worker_pids
    wait_until_gone(pids)


@pytest.mark.parametrize("kind", KINDS)
def test_worker_pids_are_those_that_run_the_envs_and_have_the_callers_environment(kind):
    with open_pool(kind, [Holder]) as envs:
        assert envs.apply(lambda env: (os.getpid(), sys.prefix)) == [
            (envs.worker_pids[0], sys.prefix)
        ]


@pytest.mark.parametrize("num_workers", [0, 1])
def test_paths_may_have_spaces_and_any_letters(num_workers, tmp_path, monkeypatch):
    folder = tmp_path / "my größe 模拟"
    folder.mkdir()
    monkeypatch.chdir(folder)
    shutil.copy(PLUGIN, f"сим{SO}")
    for name in (f"сим{SO}", f".{os.sep}сим{SO}", str(folder / f"сим{SO}")):
        with ringstep.make_vec(name, 2, plan="", words=8, num_workers=num_workers) as envs:
            assert_works(envs)
    with ringstep.make_vec("ringstep/CartPole-v1", 2, num_workers=num_workers) as envs:
        first, _ = envs.reset(seed=1)
        envs.snapshot().save("снимок")
        envs.reset(seed=2)
        assert np.array_equal(envs.restore(ringstep.Snapshot.load(folder / "снимок"))[0], first)
    with pytest.raises(FileNotFoundError, match="нет"):
        ringstep.Snapshot.load("нет")


def test_a_restart_never_loads_another_plug_in_that_has_taken_the_path(tmp_path):
    shutil.copy(PLUGIN, path := tmp_path / f"env{SO}")
    with ringstep.make_vec(path, 2, plan="", words=8, num_workers=1, max_restarts=1) as envs:
        path.rename(tmp_path / f"old{SO}")
        shutil.copy(BUILD / f"lib/libcorridor{SO}", path)
        kill(envs.worker_pids[0])
        try:
            assert_works(envs)
        except ringstep.WorkerDied as error:  # Only Linux's back end can always reach the first.
            assert mentions(str(error), path.name, "replaced") and BUILD.name != "build"


def start(tmp_path, source, *arguments, **options):
    (tmp_path / "caller.py").write_text(textwrap.dedent(source))
    return subprocess.Popen(
        [sys.executable, tmp_path / "caller.py", tmp_path, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=subprocess.PIPE,
        text=True,
        **options,
    )


OPEN = """
    import os, signal, sys, threading, time
    import numpy as np
    import faulty
    from script_pools import open_pool

    if __name__ == "__main__":
        plan, kind = sys.argv[1:]
        envs = open_pool(kind, faulty.factories(2, plan))
        envs.reset()
        pids = envs.worker_pids
"""


@pytest.mark.parametrize("kind", ["fast", "spawn"])
def test_a_killed_callers_workers_close_their_envs_and_end(kind, tmp_path):
    source = OPEN + "        print(os.getpid(), *pids, flush=True), time.sleep(600)"
    with start(tmp_path, source, kind) as caller:
        own, *pids = map(int, caller.stdout.readline().split())
        armed = arm(tmp_path, "close", 1, "raise")
        kill(own)
        wait_until_gone(pids)
    assert not armed.exists()


@pytest.mark.parametrize("kind", ["fast", "spawn"])
def test_the_terminals_ctrl_c_interrupts_a_step_and_spares_the_workers(kind, tmp_path):
    source = f"""{OPEN}
        def press():
            faulty.wait_until(lambda: not armed.exists())
            os.kill(0, signal.CTRL_C_EVENT if os.name == "nt" else signal.SIGINT)

        if os.name == "nt":  # A parent may have turned Ctrl-C off.
            __import__("ctypes").windll.kernel32.SetConsoleCtrlHandler(None, False)
        armed = faulty.arm(plan, "step", 1, "wait")
        threading.Thread(target=press).start()
        try:
            envs.step(np.zeros(2, np.int64))
        except KeyboardInterrupt:
            time.sleep(0.2)
            faulty.release(plan)
            times = envs.step_wait()[0][:, faulty.TIME].tolist()
            print(times, envs.worker_pids == pids)
    """
    # In a console, or a session, of its own: the key reaches all that is there.
    apart = {"creationflags": subprocess.CREATE_NO_WINDOW} if WINDOWS else {"process_group": 0}
    with start(tmp_path, source, kind, **apart) as caller:
        assert caller.communicate(timeout=PATIENCE)[0] == "[1, 1] True\n"
