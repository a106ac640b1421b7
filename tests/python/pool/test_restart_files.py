"""A restart destroys nothing that the envs have written, and Monitors can share a file."""

import functools
import os
import zlib

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.monitor import Monitor, load_results

import ringstep
import writing_envs as writing
from faulty import kill
from on_system import QUICKEST

KINDS = ["fast", QUICKEST]


def opened(kind, factories, **options):
    options["autoreset_mode"] = "SameStep"
    if kind == "fast":
        return ringstep.ShmVectorEnv(factories, max_restarts=2, **options)
    return ringstep.AsyncVectorEnv(factories, context=kind, max_restarts=2, **options)


def restart(envs):
    kill(envs.worker_pids[0])
    assert envs.step(np.zeros(envs.num_envs, int))[4]["restarted"][0]


def write_through_restarts(envs):
    """The actions 1 to 6, two in each worker."""
    envs.reset()
    for action in range(1, 7):
        envs.step([action] * envs.num_envs)
        if action in (2, 4):
            restart(envs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "cls",
    [
        writing.OpenLog,
        writing.ReopenedLog,
        writing.RemovedLog,
        writing.ClearedFolder,
        writing.Logged,
    ],
)
def test_a_log_goes_on_under_one_header(kind, cls, tmp_path):
    folders = [tmp_path / "a", tmp_path / "b"]
    for folder in folders:
        folder.mkdir()
    factories = [functools.partial(cls, each) for each in folders[: 2 if kind == "fast" else 1]]
    with opened(kind, factories, num_workers=1) as envs:
        write_through_restarts(envs)
    logs = [each / "log.csv" for each in folders[: len(factories)]]
    assert sorted(each for each in tmp_path.rglob("*") if each.is_file()) == logs
    for log in logs:
        assert log.read_text().split() == ["action", *"123456"]


def test_a_first_line_that_differs_is_appended(tmp_path):
    with opened("fast", [lambda: writing.DatedLog(tmp_path)]) as envs:
        write_through_restarts(envs)
    lines = (tmp_path / "log.csv").read_text().splitlines()
    assert "".join(each[0] for each in lines) == "a#12#34#56"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cls", [writing.Numbered, writing.Renamed, writing.ByAProgram])
def test_numbered_files_are_all_kept(kind, cls, tmp_path):
    with opened(kind, [lambda: cls(tmp_path)]) as envs:
        write_through_restarts(envs)
    names = [
        f"{n}{mark}.txt" for mark in (".before-restart-1", ".before-restart-2", "") for n in "01"
    ]
    found = {each.name: each.read_text() for each in tmp_path.iterdir()}
    assert found == dict(zip(names, "123456", strict=True))


def test_a_compressed_log_is_kept_apart(tmp_path):
    with opened("fast", [lambda: writing.Compressed(tmp_path)]) as envs:
        write_through_restarts(envs)
    texts = [zlib.decompressobj(31).decompress(each.read_bytes()) for each in tmp_path.iterdir()]
    assert sorted(b"".join(each.split()) for each in texts) == [b"12", b"34", b"56"]


def test_an_env_reads_back_what_it_has_written_itself(tmp_path):
    with opened("fast", [lambda: writing.ReadsBack(tmp_path)]) as envs:
        envs.reset()
        envs.step([1])
        restart(envs)
        assert envs.call("read", "model.xml") == ("<model/>",)
        assert envs.call("read", "pid") == (str(envs.worker_pids[0]),)
        assert envs.call("read", "log.csv") == ("action\n",)
    assert (tmp_path / "log.before-restart-1.csv").read_text() == "action\n1\n"
    assert len(list(tmp_path.glob("model*"))) == 1


def test_the_files_of_an_earlier_run_are_overwritten_as_without_a_restart(tmp_path):
    (tmp_path / "0.txt").write_text("old")
    os.utime(tmp_path / "0.txt", (0, 0))
    with opened("fast", [lambda: writing.Numbered(tmp_path)]) as envs:
        envs.reset()
        restart(envs)
        envs.step([1])
    assert [each.read_text() for each in tmp_path.iterdir()] == ["1"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("names", ["abc", "aaa"])
def test_monitors_log_every_episode_in_order(kind, names, tmp_path):
    def monitored(name, length):
        env = gym.make("CartPole-v1", max_episode_steps=length)
        if length == 1:  # Its header is then longer than the others.
            env = gym.wrappers.TimeLimit(gym.make("MountainCar-v0"), 1)
            env.observation_space, env.action_space = spaces
            env = gym.wrappers.TransformObservation(env, lambda _: np.zeros(4), spaces[0])
        return Monitor(env, str(tmp_path / name))

    with gym.make("CartPole-v1") as env:
        spaces = env.observation_space, env.action_space
    factories = [functools.partial(monitored, name, 1 + i) for i, name in enumerate(names)]
    lengths = []
    workers = {"num_workers": 2} if kind == "fast" else {}
    with opened(kind, factories, **workers) as envs:
        envs.reset(seed=0)
        for step in range(12):
            if step == 6:
                kill(envs.worker_pids[0])
            final = envs.step([0, 0, 0])[4]["final_info"]
            if "episode" in final:
                lengths += final["episode"]["l"][final["_episode"]].tolist()
        assert envs.stats()["restarts"] == 1
    assert len(list(tmp_path.iterdir())) == len(set(names))
    assert sorted(load_results(str(tmp_path))["l"]) == sorted(lengths)
    rows = np.loadtxt(tmp_path / "a.monitor.csv", delimiter=",", skiprows=2)
    times = rows[rows[:, 1] == 1, 2]
    assert len(times) == 11 and (np.diff(times) >= 0).all()


@pytest.mark.filterwarnings("ignore:.*Overwriting existing videos")
@pytest.mark.parametrize(("unit", "numbers"), [("episode", range(5)), ("step", range(0, 8, 2))])
def test_record_video_goes_on_counting(unit, numbers, tmp_path):
    def filmed():
        env = gym.make("CartPole-v1", max_episode_steps=2, render_mode="rgb_array")
        trigger = {f"{unit}_trigger": lambda number: unit == "episode" or number % 2 == 0}
        return gym.wrappers.RecordVideo(env, tmp_path / "videos", **trigger)

    with opened("fast", [filmed]) as envs:
        envs.reset(seed=0)
        for _ in range(4):
            envs.step([0])
        before = {each: each.read_bytes() for each in (tmp_path / "videos").iterdir()}
        restart(envs)
        for _ in range(3 if unit == "episode" else 4):
            envs.step([0])
    assert len(before) == 2 and all(each.read_bytes() == data for each, data in before.items())
    names = sorted(each.name for each in (tmp_path / "videos").iterdir())
    assert names == [f"rl-video-{unit}-{number}.mp4" for number in numbers]
