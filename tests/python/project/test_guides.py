"""The examples in the guides for Python run as printed."""

import os

import gymnasium
import numpy as np

import ringstep
from manual import run, snippets


def pasted(code):
    """Runs a page's first example, which must have its own imports."""
    exec(code, names := {})
    return names


def test_migration_steps_the_fast_class():
    [example] = snippets("docs/migration.md")
    names = pasted(example)
    assert names["obs"].shape == (8, 4)
    assert names["rewards"].tolist() == [1] * 8


def test_troubleshooting_runs_envs_in_the_caller():
    [example] = snippets("docs/troubleshooting.md")
    names = pasted(example)
    assert names["envs"].num_workers == 0
    assert names["obs"].shape == (2, 4)


def test_semantics_leaves_out_the_steps_that_reset():
    names = pasted(snippets("docs/semantics.md")[0])
    # CartPole pays 1 for each real step.
    assert (names["rewards"] == names["valid"]).all()


def test_semantics_parks_and_converts():
    names = run(*snippets("docs/semantics.md")[1:])
    with names["envs"]:
        assert names["done"].all()
        assert names["env"].reset(seed=0)[0].shape == (4,)


def test_first_ready_sends_what_it_received():
    [example] = snippets("docs/first-ready.md")
    names = pasted(example)
    assert 8_000 <= names["envs"].stats()["steps"] <= 16_000


def test_processes_puts_two_envs_in_each_worker():
    pids = pasted(snippets("docs/processes.md")[0])["pids"]
    assert pids[0] == pids[1] != pids[2] == pids[3]
    assert os.getpid() not in pids


def test_processes_changes_a_model_in_its_worker():
    with ringstep.make_vec("Hopper-v5", 2, num_workers=1) as envs:
        run(*snippets("docs/processes.md")[1:], envs=envs)
        assert envs.apply(lambda env: env.unwrapped.model.opt.gravity[2]) == [-3.7, -9.81]


def test_reliability_resumes_and_restarts():
    [restart, resume] = snippets("docs/reliability.md")
    with pasted(restart)["envs"] as envs:
        assert envs.reset(seed=0)[0].shape == (16, 17)
        names = {"envs": envs, "actions": np.zeros((16, 6)), "gymnasium": gymnasium}
        assert run(resume, **names)["result"][0].shape == (16, 17)


def test_snapshots_saves_branches_and_rolls_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [save, branch, *rest] = snippets("docs/snapshots.md")
    names = run(branch, **pasted(save))
    with names["envs"], names["other"]:
        assert (names["futures"].observations[0] == names["obs"][4]).all()
    names = run(*rest, Simulator=type("Simulator", (), {}))
    with names["envs"]:
        assert (names["result"].actions == -names["result"].observations[:-1, :, 2:]).all()
