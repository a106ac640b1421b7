"""Envs that cannot share a process get one each, or else an error."""

import functools
import os

import numpy as np
import pytest

import packed_envs
import ringstep
from facts import in_order, mentions
from packed_envs import ranked
from script_pools import Holder, listening, one_core, open_pool, play


@pytest.fixture(autouse=True)
def envs_would_share_a_worker():
    with one_core():
        yield


@pytest.mark.parametrize(
    ("name", "evidence"),
    [
        ("on_display", ["SIM_DISPLAY", in_order("'0'", "'1'")]),
        ("in_folder", ["working directory"]),
        ("only_one", ["the engine is already running"]),
    ],
)
def test_each_env_gets_a_process_and_the_log_says_why(name, evidence, tmp_path):
    factory = getattr(packed_envs, name)
    factory = functools.partial(factory, tmp_path) if name == "in_folder" else factory
    with listening() as heard, ringstep.ShmVectorEnv(ranked(factory)) as envs:
        assert play(envs) == [0, 1]
        assert len(set(envs.worker_pids)) == envs.num_workers == 2
    [text] = heard
    assert text.startswith("log: ") and mentions(text, *evidence, "num_workers=2")


def test_envs_that_enter_a_relative_directory_get_a_process_each(tmp_path, monkeypatch):
    (tmp_path / "assets").mkdir()
    monkeypatch.chdir(tmp_path)
    with ringstep.make_vec(lambda: os.chdir("assets") or Holder(), 2) as envs:
        assert envs.apply(lambda env: os.getcwd()) == [str(tmp_path / "assets")] * 2


@pytest.mark.heavy
def test_each_pybullet_env_has_its_own_simulation():
    with listening() as heard, ringstep.ShmVectorEnv(ranked(packed_envs.falling)) as envs:
        fallen = np.arange(2) - play(envs, 120)
    assert fallen == pytest.approx([10 * 0.5**2 / 2] * 2, abs=0.05)
    [text] = heard
    assert text.startswith("log: ") and "PyBullet" in text


def test_a_pool_that_is_told_to_pack_warns_once():
    with listening() as heard, open_pool("fast", ranked(packed_envs.on_display)) as envs:
        play(envs)
    [text] = heard
    assert "SIM_DISPLAY" in text and "AsyncVectorEnv" in text and "num_workers=2" in text


def test_a_variable_that_resets_set_gives_each_env_a_process():
    with ringstep.ShmVectorEnv(ranked(packed_envs.on_display_from_reset)) as envs:
        envs.reset()
        assert envs.apply(lambda env: os.environ["SIM_DISPLAY"]) == ["0", "1"]


def pretend_memory_is_short():
    ringstep._core.memory_headroom = lambda: 2**20


@pytest.mark.parametrize(
    ("count", "initializer"), [(17, None), (2, pretend_memory_is_short)], ids=["cores", "memory"]
)
def test_a_pool_that_has_no_room_for_a_process_each_raises(count, initializer):
    with pytest.raises(ringstep.Error, match=f"SIM_DISPLAY.*num_workers={count}"):
        ringstep.ShmVectorEnv(ranked(packed_envs.on_display, count), initializer=initializer)


def test_a_second_env_that_raises_in_a_given_worker_names_the_remedy():
    with pytest.raises(RuntimeError, match=r"(?s)already running.*AsyncVectorEnv"):
        open_pool("fast", ranked(packed_envs.only_one))


def test_a_variable_that_an_import_sets_is_harmless(tmp_path, monkeypatch):
    for rank in range(2):
        (tmp_path / f"vision{rank}.py").write_text(f"import os; os.environ['PLUGINS{rank}'] = 'x'")
    monkeypatch.syspath_prepend(tmp_path)
    factories = ranked(lambda rank: __import__(f"vision{rank}") and Holder())
    with listening() as heard, ringstep.ShmVectorEnv(factories) as envs:
        play(envs)
        assert envs.num_workers == 1
    assert heard == []
