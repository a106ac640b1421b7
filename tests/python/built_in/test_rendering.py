"""Frames of the built-in envs, against Gymnasium's."""

import os
import subprocess
import sys

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ringstep
from facts import mentions, naming

CLASSIC = {
    "CartPole-v1": {"length": 0.9, "x_threshold": 1.5},
    "Pendulum-v1": {},
    "Acrobot-v1": {"LINK_LENGTH_1": 1.4, "LINK_LENGTH_2": 0.5},
    "MountainCar-v0": {"min_position": -1.5, "max_position": 0.9, "goal_position": 0.2},
    "MountainCarContinuous-v0": {"min_position": -1.5, "max_position": 0.9, "goal_position": 0.2},
}


@pytest.fixture(autouse=True)
def no_screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@pytest.mark.parametrize("name", CLASSIC)
def test_a_classic_envs_frames_are_gymnasiums(name):
    theirs = gym.make_vec(name, 2, "sync", render_mode="rgb_array")
    with ringstep.make_vec(f"ringstep/{name}", 2, render_mode="rgb_array") as ours:
        assert ours.render_mode == "rgb_array" and ours.render() == (None, None)
        for envs in (ours, theirs):
            for key, value in CLASSIC[name].items():
                envs.set_attr(key, [value, envs.get_attr(key)[1]])
            envs.reset(seed=0)
        for _ in range(5):
            actions = theirs.action_space.sample()
            ours.step(actions)
            theirs.step(actions)
        for env in theirs.envs:
            env.unwrapped.last_u = None  # Pendulum's arrow for the torque, which is not drawn
        frames = theirs.render()
        assert_array_equal(ours.render(), frames)
        assert (frames[0] != frames[1]).any()
        assert_array_equal(ours.envs[1].render(), frames[1])
        assert_array_equal(ours.as_single(1).render(), frames[1])


def test_the_render_mode_changes_no_episode_and_no_snapshot():
    make = ringstep.make_vec
    with make("ringstep/Acrobot-v1") as plain, make(plain.spec, render_mode="rgb_array") as drawn:
        plain.reset(seed=0)
        drawn.restore(plain.snapshot())
        assert plain.render() == (None,) and drawn.render()[0].shape == (500, 500, 3)
        assert_array_equal(drawn.step([1])[0], plain.step([1])[0])


def centre_of(frame, colour):
    """(x, y) with y up, from the middle of the frame."""
    rows, columns = (frame == colour).all(axis=2).nonzero()
    return np.array([columns.mean() - 160, 160 - rows.mean()])


def test_the_quadrotors_frame_shows_its_attitude_and_its_goal():
    front, rear, goal = (215, 55, 45), (50, 100, 200), (30, 160, 70)
    with gym.make("ringstep/Quadrotor-v0", render_mode="rgb_array", dt=0.002) as env:
        assert env.metadata["render_fps"] == 500
        env.reset(seed=0)
        half = np.sqrt(0.5)
        env.unwrapped.state = [0, 0, -0.6, 0, 0, 0, half, 0, -half, 0, 0, 0, 0]  # nose up, too low
        frame = env.render()
        assert frame.shape == (320, 320, 3) and frame.dtype == np.uint8
        height = 32 * np.cos(np.radians(25)) * half  # An arm is 32 pixels long.
        np.testing.assert_allclose(centre_of(frame, front), [0, height], atol=2)
        np.testing.assert_allclose(centre_of(frame, rear), [0, -height], atol=2)
        assert abs(centre_of(frame, goal)[0]) < 2 and centre_of(frame, goal)[1] > 40
        env.unwrapped.state = [1e300, 0, -1e300, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]
        assert (env.render() == front).all(axis=2).any()


def frames_in(folder):
    [video] = folder.glob("*.mp4")
    frames = imageio.imread(video, plugin="FFMPEG")
    assert (frames[0] != frames[-1]).any()
    return len(frames)


@pytest.mark.parametrize("name", ["Pendulum-v1", "Quadrotor-v0"])
def test_record_video_records_one_env(name, tmp_path):
    env = gym.make(f"ringstep/{name}", render_mode="rgb_array", max_episode_steps=20)
    with gym.wrappers.RecordVideo(env, tmp_path / "videos") as env:
        env.reset(seed=0)
        while not env.step(env.action_space.high)[3]:
            pass
    assert frames_in(tmp_path / "videos") >= 20


def test_record_video_records_a_pool(tmp_path):
    pool = gym.make_vec("ringstep/Pendulum-v1", 2, render_mode="rgb_array", max_episode_steps=9)
    envs = gym.wrappers.vector.RecordVideo(pool, tmp_path / "videos")
    envs.reset(seed=0)
    for _ in range(9):
        envs.step(envs.action_space.sample())
    envs.close()
    assert frames_in(tmp_path / "videos") >= 9


def test_sb3_evaluates_and_records(tmp_path):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecMonitor, VecVideoRecorder

    from ringstep.sb3 import as_sb3

    pool = as_sb3(ringstep.make_vec("ringstep/CartPole-v1", 2, render_mode="rgb_array"))
    recorded = VecVideoRecorder(VecMonitor(pool), tmp_path, lambda step: step == 0, 8)
    model, returns = PPO("MlpPolicy", "ringstep/CartPole-v1", seed=0), []
    for venv in (recorded, make_vec_env("ringstep/CartPole-v1", 2), make_vec_env("CartPole-v1", 2)):
        venv.seed(0)
        returns.append(evaluate_policy(model, venv, 4, return_episode_rewards=True)[0])
        assert venv.render().shape == (800, 600, 3)
        venv.close()
    assert returns[0] == returns[1] == returns[2] and frames_in(tmp_path) >= 8


@pytest.mark.parametrize("name", ["CartPole-v1", "Ant-v5", "Quadrotor-v0"])
def test_another_render_mode_is_refused(name):
    facts = naming("render_mode", "None", '"rgb_array"', "'human'", "HumanRendering")
    with pytest.raises(ValueError, match=facts):
        ringstep.make_vec(f"ringstep/{name}", render_mode="human")


@pytest.mark.parametrize("name", ["CartPole-v1", "Quadrotor-v0"])
def test_only_a_frame_needs_the_drawing_library(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    with gym.make(f"ringstep/{name}", render_mode="rgb_array") as env:
        env.reset(seed=0)
        env.step(env.action_space.sample())
        with pytest.raises(
            (ImportError, gym.error.DependencyNotInstalled), match=r"ringstep\[render\]"
        ):
            env.render()


MUJOCO = """
import shutil
import gymnasium as gym, numpy as np, ringstep
from gymnasium.utils.env_checker import check_env

def compare(task, **keywords):
    keywords |= {"render_mode": "rgb_array", "width": 96, "height": 64}
    theirs = gym.make(task, **keywords)
    with ringstep.make_vec(f"ringstep/{task}", 2, **keywords) as ours:
        assert ours.metadata["render_fps"] == theirs.metadata["render_fps"]
        ours.reset(seed=0), theirs.reset(seed=1)
        for _ in range(2):
            # After a step Gymnasium would draw the bodies where they were before its last substep.
            theirs.unwrapped.set_state(theirs.unwrapped.data.qpos, theirs.unwrapped.data.qvel)
            if theirs.unwrapped.mujoco_renderer.viewer:
                theirs.unwrapped.mujoco_renderer.viewer.make_context_current()
            expected, frames = theirs.render(), ours.render()
            assert expected.shape == (64, 96, 3) and expected.std() > 10
            assert (frames[1] == expected).all(), task
            for actions in np.random.default_rng(0).uniform(-1, 1, (5, *ours.action_space.shape)):
                ours.step(actions), theirs.step(actions[1])
        assert (frames[0] != frames[1]).any()
    theirs.close()

for task in "Ant HalfCheetah Hopper Humanoid Walker2d".split():
    compare(f"{task}-v5")
shutil.copy(gym.make("Walker2d-v5").unwrapped.fullpath, "mine.xml")
compare("Hopper-v5", xml_file="./mine.xml", frame_skip=10, terminate_when_unhealthy=False)
compare("Ant-v5", camera_name="track")
check_env(gym.make("ringstep/Ant-v5", width=32, height=32).unwrapped)
print("drawn")
"""


def run_with_opengl(code, backend, folder):
    """MuJoCo chooses its OpenGL when it is imported."""
    variables = {name: each for name, each in os.environ.items() if "DISPLAY" not in name}
    variables |= {"MUJOCO_GL": backend}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=variables, cwd=folder, capture_output=True, text=True)


@pytest.mark.heavy
@pytest.mark.extra
def test_a_mujoco_envs_frames_are_gymnasiums(tmp_path):
    done = run_with_opengl(MUJOCO, "osmesa", tmp_path)
    assert done.stdout == "drawn\n", done.stderr


def test_without_opengl_the_error_says_what_to_set(tmp_path):
    code = """
import gymnasium as gym
env = gym.make("ringstep:ringstep/Ant-v5", render_mode="rgb_array")
env.reset()
env.render()
"""
    errors = run_with_opengl(code, "glfw", tmp_path).stderr
    assert mentions(errors, "environment variable", "MUJOCO_GL", "egl", "osmesa")
