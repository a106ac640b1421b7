"""Envs that the user has chosen to pack get one warning, and ordinary envs get none."""

import json
import multiprocessing
import sys

import pytest

import packed_envs
import ringstep
from on_system import QUICKEST
from packed_envs import ranked
from ringstep._cli.command import main
from script_pools import Holder, listening, one_core, open_pool, play, run_script

SUSPECTS = {
    "counts_in_a_global": ("shared-global", "packed_envs.ticks"),
    "keeps_its_scene_in_a_global": ("shared-global", "packed_envs.scene"),
    "Scoring": ("shared-global", "Scoring.score"),
    "waits": ("waiting", "mostly wait"),
}


def heard_from(kind, factories, **options):
    with listening() as heard, open_pool(kind, factories, **options) as envs:
        play(envs)
    return heard


@pytest.mark.parametrize("name", SUSPECTS)
def test_one_warning_has_the_evidence_and_the_remedy(name):
    workers = 2 if name == "counts_in_a_global" else 1  # Each of them finds it.
    factories = ranked(getattr(packed_envs, name), 2 * workers)
    [text] = heard_from("fast", factories, num_workers=workers)
    assert SUSPECTS[name][1] in text
    assert "AsyncVectorEnv" in text and f"num_workers={2 * workers}" in text


@pytest.mark.parametrize(("kind", "options"), [("fast", {"num_workers": 2}), (QUICKEST, {})])
def test_the_remedy_ends_the_warning(kind, options):
    def does_all(rank):
        parts = [packed_envs.counts_in_a_global(), packed_envs.waits(), packed_envs.Scoring()]
        return Holder(
            on_reset=packed_envs.seeds_random_in_reset(rank).on_reset,
            on_step=lambda env: sum(part.on_step(env) for part in parts),
        )

    with listening() as heard, open_pool(kind, ranked(does_all), **options) as envs:
        assert play(envs) == [80, 80]
    assert heard == []


def test_a_drop_in_that_is_told_to_pack_warns_too():
    [text] = heard_from(QUICKEST, ranked(packed_envs.counts_in_a_global), num_workers=1)
    assert "packed_envs.ticks" in text


@pytest.mark.parametrize("name", ["seeds_numpy", "seeds_random_in_reset"])
def test_seeding_a_global_generator_is_no_cause(name):
    assert heard_from("fast", ranked(getattr(packed_envs, name)), num_workers=1) == []


@pytest.mark.parametrize("make", ["Queue", "Lock", "Event", "Value", "RawArray"])
def test_what_only_inheritance_can_pass_is_refused_with_the_remedy(make):
    shared = getattr(multiprocessing, make)(*{"Value": "i", "RawArray": ("i", 2)}.get(make, ()))
    with pytest.raises(TypeError, match=r"`shared`.*AsyncVectorEnv"):
        ringstep.ShmVectorEnv([lambda: Holder(shared=shared)])


def test_draws_and_equal_variables_are_no_evidence():
    with one_core():
        assert heard_from("fast", ranked(packed_envs.innocent, 3), num_workers=None) == []


@pytest.mark.parametrize(
    "name",
    [
        "CartPole-v1",
        "Hopper-v5",
        pytest.param("ale_py:ALE/Pong-v5", marks=pytest.mark.heavy),
        pytest.param("LunarLander-v3", marks=pytest.mark.heavy),
        pytest.param("minigrid:MiniGrid-DoorKey-5x5-v0", marks=pytest.mark.heavy),
    ],
)
def test_common_envs_stay_packed_in_silence(name):
    with one_core(), listening() as heard, ringstep.make_vec(name, 3) as envs:
        envs.reset(seed=0)
        for _ in range(40):
            envs.step(envs.action_space.sample())
        assert envs.num_workers == 1
    assert heard == []


@pytest.mark.parametrize(
    ("name", "check", "evidence"),
    [
        *((name, *SUSPECTS[name]) for name in ("Scoring", "waits")),
        ("only_one", "own-process", "already running"),
        pytest.param("falling", "own-process", "PyBullet", marks=pytest.mark.heavy),
    ],
)
def test_check_reports_the_same_before_a_run(name, check, evidence, capfd, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    with listening() as heard:
        status = main(["check", f"packed_envs:{name}", "-k", "rank=0", "--steps", "10", "--json"])
    found = {each["check"]: each for each in json.loads(capfd.readouterr().out)["findings"]}
    assert (status, heard) == (1, [])
    assert evidence in found[check]["message"] and "AsyncVectorEnv" in found[check]["advice"]


def test_objects_that_defeat_the_checks_fail_no_env(tmp_path, monkeypatch):
    (tmp_path / "awkward.py").write_text("""
class Hostile(type):
    __hash__ = type.__hash__
    def __eq__(cls, other): raise KeyError(other)
    def __getattr__(cls, name): raise KeyError(name)
class Units(metaclass=Hostile):
    count = 0
    def __init__(self): pass
class Vector:
    __slots__ = ("x",)
class Alias:
    x = Vector.x
metre, alias = Units(), Alias()
""")
    monkeypatch.syspath_prepend(tmp_path)
    __import__("awkward")
    factories = ranked(lambda rank: __import__("awkward") and Holder())
    assert heard_from("fast", factories, num_workers=1) == []


def test_what_an_initializer_sets_reaches_envs_and_is_watched(tmp_path):
    source = """
import gymnasium as gym, ringstep, script_pools, warnings
SETTINGS = {"steps": 0}
class Mine(gym.Wrapper):
    level = 0
def set_up():
    Mine.level = SETTINGS["level"] = 3
def make():
    warnings.warn("its own")
    env = gym.wrappers.TransformReward(gym.make("CartPole-v1"), count)
    return Mine(env)
def count(reward):
    SETTINGS["steps"] += 1
    return reward
with script_pools.listening() as heard:
    with ringstep.ShmVectorEnv([make] * 2, num_workers=1, initializer=set_up) as envs:
        assert envs.get_attr("level") == (3, 3)
        envs.reset()
        for _ in range(3):
            envs.step([0, 0])
[text] = heard
print(text)
"""
    assert "__main__.SETTINGS" in run_script(tmp_path, source)[0]
