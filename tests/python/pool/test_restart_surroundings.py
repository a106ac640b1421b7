"""A replacement starts as the first worker did, whatever has gone or changed since."""

import multiprocessing
import os
import shutil
from pathlib import Path

import pytest

import ringstep
from facts import in_order, mentions, naming
from faulty import PLUGIN, assert_works, kill
from on_system import EXE, SO, START_METHODS, WORKER
from script_pools import Holder, open_pool, run_script

KEYWORDS = {"plan": "", "words": 8, "num_workers": 1, "max_restarts": 4}


@pytest.fixture
def trial(tmp_path, monkeypatch):
    """The current directory, with copies of the worker program and a plug-in."""
    (folder := tmp_path / "trial").mkdir()
    shutil.copy(WORKER, folder / f"worker{EXE}")
    shutil.copy(PLUGIN, folder / f"env{SO}")
    monkeypatch.chdir(folder)
    return folder


def restart(envs):
    before = envs.stats()["restarts"]
    kill(envs.worker_pids[0])
    envs.reset()
    assert envs.stats()["restarts"] == before + 1


@pytest.mark.parametrize("kind", ["fast", *START_METHODS])
def test_it_has_the_first_environment_and_directory(kind, trial, monkeypatch):
    def look(env):
        return trial.samefile("."), os.environ.get("OLD"), os.environ.get("NEW")

    monkeypatch.setenv("OLD", "1")
    with open_pool(kind, [Holder], max_restarts=1) as envs:
        # A fork server's children have its variables, and an earlier test may have started it.
        old = envs.apply(look)[0][1] if kind == "forkserver" else "1"
        monkeypatch.delenv("OLD")
        monkeypatch.setenv("NEW", "1")
        os.chdir("/")
        restart(envs)
        assert envs.apply(look) == [(True, old, None)]
    assert look(None) == (False, None, "1")


@pytest.mark.parametrize("kind", ["fast", *START_METHODS])
def test_it_follows_the_directory(kind, trial):
    def look(env):
        return os.stat(".").st_ino

    with open_pool(kind, [Holder], max_restarts=2) as envs:
        first = envs.apply(look)
        os.chdir("/")
        renamed = trial.rename(trial.with_name("renamed"))
        restart(envs)
        assert envs.apply(look) == first
        os.chdir(renamed)
        shutil.rmtree(renamed)
        restart(envs)
        assert envs.apply(look) == first == [look(None)]


def test_a_directory_that_is_made_again_takes_the_place_of_the_removed_one(trial):
    with ringstep.make_vec(PLUGIN, 4, **KEYWORDS) as envs:
        shutil.rmtree(trial)
        trial.mkdir()
        restart(envs)
        assert Path(f"/proc/{envs.worker_pids[0]}/cwd").samefile(trial)


def test_a_module_is_found_in_the_renamed_directory(trial, monkeypatch):
    (trial / "only_in_trial.py").write_text("from script_pools import Holder")
    monkeypatch.syspath_prepend(trial)
    with open_pool("fast", [lambda: __import__("only_in_trial").Holder()], max_restarts=1) as envs:
        trial.rename(trial.with_name("renamed"))
        restart(envs)


def test_a_failure_names_the_directory_that_is_gone(trial):
    python = open_pool("fast", [lambda: Holder(home=os.getcwd())], max_restarts=1)
    native = ringstep.make_vec(["sh", "-c", "exec ./worker ./env.so"], 4, **KEYWORDS)
    shutil.rmtree(trial)
    for envs in (python, native):
        with envs, pytest.raises(ringstep.WorkerDied, match=naming(in_order(trial, "removed"))):
            restart(envs)


@pytest.mark.parametrize("env", ["./env.so", ["./worker", PLUGIN], ["worker", PLUGIN], ["./wrap"]])
def test_it_runs_the_same_files_after_they_are_moved_rebuilt_or_removed(env, trial, monkeypatch):
    (trial / "wrap").write_text(f"#!/bin/sh\nexec '{WORKER}' '{PLUGIN}'")
    (trial / "wrap").chmod(0o755)
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", f"{trial}:{path}")
    with ringstep.make_vec(env, 4, **KEYWORDS) as envs:
        monkeypatch.setenv("PATH", path)
        os.chdir("/")
        renamed = trial.rename(trial.with_name("renamed"))
        restart(envs)
        renamed.rename(trial)
        for file in list(trial.iterdir()):
            file.unlink()  # as a linker does
            file.write_text("another version")
        restart(envs)
        shutil.rmtree(trial)
        restart(envs)
        assert_works(envs)


def test_a_plug_in_that_was_overwritten_is_named(trial):
    with ringstep.make_vec("./env.so", 4, **KEYWORDS) as envs:
        with open("env.so", "ab") as file:
            file.write(b"changed")
        with pytest.raises(ringstep.WorkerDied, match=naming("env.so", "has been overwritten")):
            restart(envs)


REMOVES_ITSELF = """
    import os, ringstep
    from faulty import kill
    from script_pools import Holder, open_pool

    if __name__ == "__main__":
        envs = open_pool("spawn", [Holder], max_restarts=1)
        os.remove(__file__)
        kill(envs.worker_pids[0])
        try:
            envs.reset()
        except ringstep.WorkerDied as error:
            print(error)
"""


def test_a_script_that_a_drop_in_would_import_again_is_named(tmp_path):
    assert mentions(run_script(tmp_path, REMOVES_ITSELF)[0], in_order("train.py", "gone"))


def test_a_module_that_the_script_imported_is_found_in_the_renamed_directory(trial):
    (trial / "local_env.py").write_text("import script_pools\nclass Env(script_pools.Holder): ...")
    source = """
        import os, local_env
        from faulty import kill
        from script_pools import open_pool

        envs = open_pool("fast", [local_env.Env], max_restarts=1)
        os.rename(os.getcwd(), os.getcwd() + "-renamed")
        kill(envs.worker_pids[0])
        print(envs.reset()[0])
    """
    assert run_script(trial, source)[0] == "[0]\n"


def test_a_program_that_was_installed_again_finds_the_files_beside_it(trial):
    def install():
        (trial / "wrap").unlink(missing_ok=True)
        (trial / "wrap").write_text('#!/bin/sh\ncd "$(dirname "$0")" && exec ./worker ./env.so')
        (trial / "wrap").chmod(0o755)

    install()
    with ringstep.make_vec(["./wrap"], 4, **KEYWORDS) as envs:
        install()
        restart(envs)


def test_a_shared_object_that_only_the_envs_still_hold_is_set_again():
    with open_pool("fast", [Holder] * 2, max_restarts=1) as envs:
        ours, theirs = multiprocessing.Pipe()
        envs.set_attr("pipe", theirs)
        del theirs
        for _ in range(4):
            envs.apply(lambda env, other: None, multiprocessing.Pipe()[0])
        restart(envs)
        envs.apply(lambda env: env.pipe.send("still here"), env_ids=1)
        assert ours.recv() == "still here"


@pytest.mark.parametrize(
    ("kind", "loss"),
    [
        ("forkserver", "shutil.rmtree(util.get_temp_dir()), atexit.register(os._exit, 0)"),
        ("fast", "os.kill(tracker._pid, 9), wait_until_gone([tracker._pid]), ensure_running()"),
    ],
)
def test_it_needs_none_of_multiprocessings_first_helpers(kind, loss, tmp_path):
    source = f"""
        import atexit, os, shutil
        from multiprocessing import util
        from multiprocessing.resource_tracker import _resource_tracker as tracker, ensure_running
        from faulty import kill, wait_until_gone
        from script_pools import Holder, open_pool

        if __name__ == "__main__":
            ensure_running()
            with open_pool("{kind}", [Holder], max_restarts=1) as envs:
                {loss}
                kill(envs.worker_pids[0])
                print(envs.reset()[0], flush=True)
    """
    assert run_script(tmp_path, source)[0] == "[0]\n"
