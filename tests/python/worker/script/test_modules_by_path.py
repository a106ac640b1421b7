"""Modules that their names would not find: loaded by a path, made in memory, or since removed."""

import importlib.machinery
import importlib.util
import os
import subprocess
import sys
import types

import gymnasium as gym
import pytest

import ringstep
from facts import naming
from on_system import NOT_FORK, SIGKILL
from script_pools import run_script

SOURCE = """
import enum
from sample_envs import Counting

class Mood(enum.Enum):
    CALM = 1

class Note:
    pass

class Env(Counting):
    origin = {origin!r}

    def reset(self, **keywords):
        return super().reset(**keywords)[0], dict(mood=Mood.CALM, note=Note())

def origin(env):
    return {origin!r}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(name, file="loaded.py", source=None):
        (path := tmp_path / file).parent.mkdir(exist_ok=True, parents=True)
        path.write_text(source or SOURCE.format(origin=file))
        loader = importlib.machinery.SourceFileLoader(name, str(path))
        spec = importlib.util.spec_from_file_location(name, path, loader=loader)
        monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
        loader.exec_module(module)
        return module

    return load


def assert_runs(module, factory=None, cls=ringstep.ShmVectorEnv, **options):
    with cls([factory or module.Env] * 2, num_workers=1, opaque_info="copy", **options) as envs:
        infos = envs.reset()[1]
        assert infos["mood"][1] is module.Mood.CALM and type(infos["note"][1]) is module.Note
        assert envs.apply(lambda env, cls: type(env.unwrapped) is cls, module.Env) == [True] * 2
        assert envs.get_attr("origin") == (module.Env.origin,) * 2


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("by_path", "loaded.py"),
        ("no.such.package", "loaded.py"),
        ("sample_envs.inside_a_module", "loaded.py"),
        ("gated_envs", "another_of_that_name.py"),
        ("by_path", "no_suffix"),
        ("by_path", "site-packages/plug_ins/loaded.py"),
    ],
)
def test_a_module_that_was_loaded_by_its_path_is_found(load, name, file):
    assert_runs(load(name, file))


def test_so_it_is_by_a_drop_in_that_does_not_fork(load):
    assert_runs(load("by_path"), cls=ringstep.AsyncVectorEnv, context=NOT_FORK)


def test_an_entry_point_finds_it_and_its_relative_imports(load, tmp_path, monkeypatch):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/inner.py").write_text(SOURCE.format(origin="inner"))
    package = load("by_path", "folder/__init__.py", "from .inner import *")
    spec = gym.envs.registration.EnvSpec("ByPath-v0", "by_path:Env", disable_env_checker=True)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert_runs(package, lambda: gym.make("ByPath-v0"))
    del sys.modules["by_path.inner"]


def test_a_call_finds_one_that_is_loaded_later_or_takes_anothers_name(load):
    with ringstep.make_vec(load("by_path", "first.py").Env) as envs:
        assert envs.apply(load("later", "second.py").origin) == ["second.py"]
        assert envs.apply(load("by_path", "third.py").origin) == ["third.py"]


@pytest.mark.parametrize("how", ["removed", "in memory"])
def test_one_without_a_file_is_copied(load, monkeypatch, how):
    if how == "removed":
        os.remove((module := load("by_path")).__file__)
    else:
        monkeypatch.setitem(sys.modules, "by_path", module := types.ModuleType("by_path"))
        exec(SOURCE.format(origin=how), vars(module))
    assert_runs(module, lambda: module.Env())


@pytest.mark.parametrize("named_by", ["class", "entry point", "registered class"])
def test_a_restart_names_a_file_that_has_gone(load, monkeypatch, named_by):
    module = load("by_path")
    entry_point = "by_path:Env" if named_by == "entry point" else module.Env
    spec = gym.envs.registration.EnvSpec("ByPath-v0", entry_point, disable_env_checker=True)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    factory = module.Env if named_by == "class" else lambda: gym.make("ByPath-v0")
    with ringstep.ShmVectorEnv([factory], max_restarts=1, opaque_info="copy") as envs:
        envs.reset()
        os.remove(module.__file__)
        assert envs.apply(module.origin) == ["loaded.py"]
        os.kill(envs.worker_pids[0], SIGKILL)
        with pytest.raises(Exception, match=naming(os.path.basename(module.__file__), "not there")):
            envs.step(envs.action_space.sample())


def test_pytests_importlib_mode_works(tmp_path):
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/test_mine.py").write_text(
        SOURCE.format(origin="suite") + "\nimport ringstep\ndef test_it():\n"
        "    with ringstep.make_vec(Env) as envs:\n        assert envs.apply(origin) == ['suite']\n"
    )
    command = [sys.executable, "-P", "-m", "pytest", "--import-mode=importlib", "suite"]
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)


def test_a_factory_that_changes_the_path_gets_the_module_that_it_asks_for(tmp_path):
    for version in ("one", "two"):
        (tmp_path / version / "sim").mkdir(parents=True)
        (tmp_path / version / "sim/__init__.py").touch()
        (tmp_path / version / "sim/rules.py").write_text(f"VERSION = {version!r}")
    source = """
        import sys
        from script_pools import Holder, open_pool

        def factory(folder):
            sys.path.insert(0, folder)
            from sim import rules
            return Holder(version=rules.VERSION)

        factory("one")
        factories = [lambda: factory("one"), lambda: factory("two")]
        print(open_pool("fast", factories, num_workers=2).get_attr("version"))
    """
    assert run_script(tmp_path, source)[0] == "('one', 'two')\n"
