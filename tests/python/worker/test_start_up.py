"""Factories, classes from scripts, and what a worker inherits."""

import os
import random
import subprocess
import sys
import textwrap
import threading

import gymnasium as gym
import numpy as np
import psutil
import pytest

import ringstep
from facts import naming
from sample_envs import Counting
from script_pools import one_core

SCRIPT = textwrap.dedent("""
    import enum, gymnasium as gym, ringstep
    print("ran")

    class Mood(enum.Enum):
        CALM = 1

    class Mine(gym.Env):
        observation_space = action_space = gym.spaces.Discrete(2)
        built = 0
        def __init__(self):
            Mine.built += 1
        def reset(self, *, seed=None, options=None):
            return 0, {"mood": Mood.CALM}

    gym.register("Mine-v0", Mine)
    reset = Mine.reset
    with ringstep.ShmVectorEnv([Mine, lambda: Mine()], num_workers=1) as envs:
        assert envs.reset()[1]["mood"][1] is Mood.CALM
        assert envs.apply(lambda env: (isinstance(env, Mine), Mine.built)) == [(True, 2)] * 2
        assert type(envs.apply(lambda env: env)[0]) is Mine
    with ringstep.ShmVectorEnv([lambda: gym.make("Mine-v0")]) as envs:
        assert envs.reset()[1]["mood"][0] is Mood.CALM
    assert Mine.built == 0
    with ringstep.make_vec(Mine, num_workers=0) as envs:
        assert envs.reset()[1]["mood"][0] is Mood.CALM
    assert Mine.reset is reset
""")


@pytest.mark.parametrize("how", ["file", "-c", "stdin", "notebook"])
def test_classes_from_a_script_work_and_it_runs_once(how, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    cell = f"import IPython; IPython.InteractiveShell().run_cell({SCRIPT!r}).raise_error()"
    arguments = {"file": ["train.py"], "-c": ["-c", SCRIPT], "stdin": [], "notebook": ["-c", cell]}
    output = subprocess.check_output(
        [sys.executable, *arguments[how]],
        input=SCRIPT,
        cwd=tmp_path,
        env={**os.environ, "IPYTHONDIR": str(tmp_path)},
        text=True,
    )
    assert output.split() == ["ran"]


def test_an_env_in_place_of_a_factory_is_refused_before_any_process_starts():
    children = psutil.Process().children()
    with pytest.raises(TypeError, match=r"env 1.*lambda"):
        ringstep.ShmVectorEnv([Counting, Counting()])
    with pytest.raises(TypeError, match="lambda"):
        ringstep.make_vec(Counting(), 2)
    assert psutil.Process().children() == children


def test_a_factory_that_cannot_be_pickled_is_explained():
    guard = threading.Lock()
    with pytest.raises(TypeError, match=naming("env 0", "lock", "`guard`", "inside the factory")):
        ringstep.ShmVectorEnv([lambda: Counting(info=guard)])


@pytest.mark.parametrize("workers", [0, 1])
def test_a_captured_env_is_copied_for_each(workers):
    env = Counting()
    with ringstep.make_vec(lambda: env, 2, num_workers=workers) as envs:
        envs.reset()
        assert [len(resets) for resets in envs.get_attr("resets")] == [1, 1]
    assert env.resets == []


_SHARED = Counting()


def the_same_env():
    return _SHARED


def test_one_object_for_two_envs_is_refused():
    with pytest.raises(ValueError, match=r"env 1.*very object"):
        ringstep.make_vec(the_same_env, 2, num_workers=1)


def test_exactly_the_envs_asked_for_are_built_and_closed_in_workers(tmp_path):
    def note(event):
        with (tmp_path / event).open("a") as file:
            print(os.getpid(), file=file)

    def factory():
        note("built")
        env = Counting()
        env.close = lambda: note("closed")
        return env

    with ringstep.make_vec(factory, 5, num_workers=2, observation_mode="different") as envs:
        first, second = envs.worker_pids
    for event in ("built", "closed"):
        assert sorted(map(int, (tmp_path / event).read_text().split())) == sorted(
            [first] * 2 + [second] * 3
        )


def test_workers_get_the_callers_surroundings_without_mpis(tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("ANSWER = 42")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMPI_MCA_ess", "pmi")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def look(env):
        names = ("OMPI_MCA_ess", "OMP_NUM_THREADS", "RINGSTEP_WORKER")
        return __import__("only_here").ANSWER, os.getcwd(), *map(os.environ.get, names)

    with ringstep.make_vec(Counting) as envs:
        assert envs.apply(look) == [(42, str(tmp_path), None, "1", None)]


def test_there_is_one_worker_per_allowed_core():
    with one_core(), ringstep.make_vec("ringstep/Probe-v0", 8) as envs:
        assert envs.num_workers == 1


def test_there_is_at_most_one_worker_per_env():
    with ringstep.make_vec("ringstep/Probe-v0", 3, num_workers=9) as envs:
        assert len(envs.worker_pids) == 3


def draws(envs, **reset):
    envs.reset(**reset)
    return envs.apply(lambda env: (random.random(), np.random.random()))


def test_a_seeded_reset_seeds_each_workers_global_generators_differently():
    with ringstep.make_vec(Counting, 2, num_workers=2) as envs:
        first = draws(envs, seed=1)
        assert len({*first[0], *first[1]}) == 4
        assert draws(envs, seed=1) == first
        assert draws(envs, seed=2) != first
        assert draws(envs, seed=1, options={"reset_mask": np.array([True, False])}) != first
    with ringstep.make_vec(Counting, 1, seed_globals=False) as envs:
        assert draws(envs, seed=1) != draws(envs, seed=1)


def test_the_callers_global_generators_are_never_seeded():
    with ringstep.make_vec(Counting, 1, num_workers=0) as envs:
        assert draws(envs, seed=1) != draws(envs, seed=1)


def test_an_unknown_id_raises_gymnasiums_error():
    with pytest.raises(gym.error.NameNotFound):
        ringstep.make_vec("Nonesuch-v0")
    with pytest.raises(ValueError, match="ringstep/CartPole-v1"):
        ringstep.make_vec("ringstep/Nonesuch-v0")
