"""What e71aa3f promised to Python programs, and signatures cannot show."""

import functools
import json
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium as gym
import pytest
import python_surface
from samples import EXIT, Obedient, Solo

import ringstep

TESTS = Path(__file__).parents[1]
POOL_OPTIONS = {
    "num_workers": 1,
    "worker_timeout": 60.0,
    "max_restarts": 1,
    "seed_globals": False,
    "opaque_info": "copy",
}


def python(*words):
    """Runs beside samples.py, since the command looks for modules in its working directory."""
    command = [sys.executable, *words]
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, cwd=TESTS).stdout


@functools.cache
def bench(*words):
    return json.loads(python("-m", "ringstep", "bench", "ringstep/Probe-v0", "--json", *words))


def cores():
    return bench("--seconds", "0")["cores"]


def test_the_default_pool_options():
    with ringstep.make_vec(Obedient, 3) as envs:
        assert envs.num_workers == min(cores(), 3)
        with pytest.warns(match="Remote"):
            _, first = envs.reset(seed=5, options={"object": True})
        assert isinstance(first["object"][0], ringstep.Remote)
        assert first["object"][0].fetch() == Path("here")
        assert envs.reset(seed=5)[1]["draw"].tolist() == first["draw"].tolist()
        with pytest.raises(ringstep.WorkerDied):
            envs.step([EXIT] * 3)


def test_make_vec_keeps_the_pool_options_for_the_pool():
    with ringstep.make_vec(Obedient, 2, **POOL_OPTIONS) as envs:
        assert (envs.num_workers, envs.get_attr("keywords")) == (1, ({}, {}))
        _, first = envs.reset(seed=5, options={"object": True})
        assert first["object"][0] == Path("here")
        assert envs.reset(seed=5)[1]["draw"][0] != first["draw"][0]
        assert envs.step([EXIT] * 2)[3].tolist() == [True, True]
        assert envs.stats()["restarts"] == 1


@pytest.mark.parametrize(
    ("name", "env"),
    [
        ("ringstep:ShmVectorEnv", Obedient),
        ("ringstep.sb3:ShmVecEnv", Obedient),
        ("ringstep.pettingzoo:ParallelVectorEnv", Solo),
    ],
)
def test_each_class_takes_the_pool_options(name, env):
    with pkgutil.resolve_name(name)([env] * 2, **POOL_OPTIONS) as envs:
        assert len(envs.worker_pids) == 1


def test_make_vec_gives_every_other_keyword_to_the_env():
    # A keyword that make_vec took for itself would most likely be a name from elsewhere in the API.
    facts = list(python_surface.of_modules())
    names = {"colour", *re.findall(r"\w+", " ".join(fact.subject for fact in facts))}
    for fact in facts:
        if fact.kind == "takes":
            names |= python_surface.Parameters(fact.detail).keywords
    names -= {"env", "num_envs", "wrappers", "autoreset_mode", "observation_mode", *POOL_OPTIONS}
    names -= {"vectorization_mode", "vector_kwargs"}  # Gymnasium reserves these.
    assert {"copy", "timeout"} < names
    keywords = {name: name for name in names}
    with ringstep.make_vec(Obedient, num_workers=0, **keywords) as envs:
        assert envs.get_attr("keywords") == (keywords,)


class Declaring(Obedient):
    def __init__(self, vectorization_mode=None, *, vector_kwargs=None):
        super().__init__(vectorization_mode=vectorization_mode, vector_kwargs=vector_kwargs)


def declaring(vectorization_mode, vector_kwargs):
    return Declaring(vectorization_mode, vector_kwargs=vector_kwargs)


@pytest.mark.parametrize("factory", [Declaring, declaring])
def test_a_factory_that_declares_a_keyword_of_gymnasiums_make_vec_gets_it(factory):
    keywords = {"vectorization_mode": "its own", "vector_kwargs": {"colour": "red"}}
    with ringstep.make_vec(factory, num_workers=0, **keywords) as envs:
        assert envs.get_attr("keywords") == (keywords,)


def test_bench_has_its_defaults_and_its_report():
    report = bench("--seconds", "0")
    assert (report["env"], report["num_envs"]) == ("ringstep/Probe-v0", 16)
    assert report["settings"].keys() >= {"num_workers"}
    tried = {result["num_workers"] for result in report["results"]}
    assert tried >= {0, 1, min(cores(), 16), min(8 * cores(), 16)}

    report = bench("-n", "3", "--workers", "0", "2", "--seconds", "0", "-k", "size=2")
    assert report["num_envs"] == 3
    assert sorted(result["num_workers"] for result in report["results"]) == [0, 2]
    keys = {"name", "steps_per_second", "samples", "start_seconds", "error"}
    assert report["results"][0].keys() >= keys


@pytest.mark.parametrize(("flags", "steps"), [([], 200), (["--steps", "7"], 7)])
def test_check_plays_three_runs(tmp_path, flags, steps):
    log = tmp_path / "steps"
    command = ["-m", "ringstep", "check", "samples:Logging", "--keyword", f"log={log}", "--json"]
    assert json.loads(python(*command, *flags)) == {"env": "samples:Logging", "findings": []}
    assert len(log.read_text()) == 3 * steps


def test_the_console_script_is_the_command():
    project = tomllib.loads((TESTS.parents[1] / "pyproject.toml").read_text())["project"]
    main = f"pkgutil.resolve_name({project['scripts']['ringstep']!r})"
    printed = python("-c", f"import pkgutil, sys; sys.exit({main}())", "--version")
    assert printed == f"ringstep {ringstep.__version__}\n"


def test_the_worker_module_serves_a_gymnasium_env():
    command = [sys.executable, "-m", "ringstep._worker"]
    with ringstep.make_vec(command, id="CartPole-v1", keywords={}) as envs:
        [observation], _ = envs.reset(seed=3)
    assert observation.tolist() == gym.make("CartPole-v1").reset(seed=3)[0].tolist()
