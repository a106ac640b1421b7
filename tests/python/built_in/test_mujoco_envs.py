"""The native MuJoCo envs against Gymnasium's, seed for seed.

test_older_mujoco.py runs this file again under another release of MuJoCo.
"""

import importlib.resources
import inspect
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import load_env_creator

import ringstep
from compare import assert_same
from facts import naming
from on_system import SIGKILL
from snapshot_support import MODES, assert_rollout_is, random_actions, step_and_unpark

TASKS = ["HalfCheetah-v5", "Hopper-v5", "Walker2d-v5", "Ant-v5", "Humanoid-v5"]
ASSETS = importlib.resources.files("gymnasium") / "envs/mujoco/assets"
COMMON = {
    "frame_skip": 3,
    "forward_reward_weight": 2,
    "ctrl_cost_weight": 0.3,
    "reset_noise_scale": 0.05,
    "exclude_current_positions_from_observation": False,
    "default_camera_config": {"lookat": np.zeros(3)},
}
HEALTH = COMMON | {"healthy_reward": 0.7, "terminate_when_unhealthy": False}
CONTACT = HEALTH | {"contact_cost_weight": 1e-3, "include_cfrc_ext_in_observation": False}
KEYWORDS = {
    "HalfCheetah-v5": COMMON | {"xml_file": "walker2d.xml"},
    "Hopper-v5": HEALTH
    | {
        "xml_file": str(ASSETS / "hopper.xml"),
        "healthy_state_range": (-3, 3),
        "healthy_z_range": [1.15, np.inf],
        "healthy_angle_range": np.array([-0.1, 0.5]),
    },
    "Walker2d-v5": HEALTH
    | {"xml_file": "walker2d.xml", "healthy_z_range": (1.1, 1.27), "healthy_angle_range": (-2, 0)},
    "Ant-v5": CONTACT
    | {
        "xml_file": "ant.xml",
        "main_body": "aux_1",
        "healthy_z_range": (0.5, 0.75),
        "contact_force_range": (-0.5, 3),
    },
    "Humanoid-v5": CONTACT
    | {
        "xml_file": "humanoidstandup.xml",
        "healthy_z_range": (0.09, 0.12),
        "contact_cost_range": (0.5, 40),
        "include_cinert_in_observation": False,
        "include_cvel_in_observation": False,
        "include_qfrc_actuator_in_observation": False,
    },
}


def native(task, count=3, **keywords):
    return ringstep.make_vec(f"ringstep/{task}", count, **{"num_workers": 0} | keywords)


def reference(task, count=3, mode="NextStep", **keywords):
    return closing(gym.make_vec(task, count, "sync", {"autoreset_mode": mode}, **keywords))


def assert_infos_close(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key, expected in theirs.items():
        if key == "final_obs":
            assert_same(ours[key], expected)
        elif key == "final_info":
            assert_infos_close(ours[key], expected)
        else:
            np.testing.assert_allclose(ours[key], expected, rtol=0, atol=1e-6, err_msg=key)


def assert_same_episodes(ours, theirs, actions):
    """Gives how many episodes were terminated, and how many truncated."""
    endings = np.zeros(2, int)
    for batch in actions:
        got, expected = ours.step(batch), theirs.step(batch)
        assert_same((got[0], *got[2:4]), (expected[0], *expected[2:4]))
        np.testing.assert_allclose(got[1], expected[1], rtol=0, atol=1e-6)
        assert_infos_close(got[4], expected[4])
        endings += np.sum(got[2:4], axis=1)
    return endings


def assert_same_start(ours, theirs, seed=3):
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert ours.single_action_space.dtype == np.float32
    (got, infos), (expected, their_infos) = ours.reset(seed=seed), theirs.reset(seed=seed)
    assert_same(got, expected)
    assert_infos_close(infos, their_infos)


@pytest.mark.parametrize("task", TASKS)
def test_whole_episodes_are_gymnasiums(task):
    with native(task, num_workers=2) as ours, reference(task) as theirs:
        assert_same_start(ours, theirs)
        actions = random_actions(ours.action_space, 1020)
        terminated, truncated = assert_same_episodes(ours, theirs, actions)
    assert (terminated, truncated) == (0, 3) if task == "HalfCheetah-v5" else terminated > 5


@pytest.mark.parametrize("task", TASKS)
def test_float64_actions_are_not_rounded_and_same_step_keeps_the_final_results(task):
    with (
        native(task, autoreset_mode="SameStep", max_episode_steps=30) as ours,
        reference(task, mode="SameStep", max_episode_steps=30) as theirs,
    ):
        assert_same_start(ours, theirs, seed=2**40)
        actions = np.random.default_rng(0).uniform(-2, 2, (100, *ours.action_space.shape))
        assert assert_same_episodes(ours, theirs, actions).sum() >= 9


@pytest.mark.parametrize("task", TASKS)
def test_every_keyword_of_gymnasiums_has_its_effect(task):
    keywords = KEYWORDS[task]
    declared = inspect.signature(load_env_creator(gym.spec(task).entry_point)).parameters
    assert keywords.keys() == declared.keys() - {"kwargs"}
    with native(task, **keywords) as ours, reference(task, **keywords) as theirs:
        assert_same_start(ours, theirs)
        assert not assert_same_episodes(ours, theirs, random_actions(ours.action_space, 150)).any()


@pytest.mark.parametrize("part", ["cinert", "cvel", "qfrc_actuator", "cfrc_ext"])
def test_each_part_of_humanoids_observation_can_be_left_out_alone(part):
    keywords = {f"include_{part}_in_observation": False}
    with native("Humanoid-v5", **keywords) as ours, reference("Humanoid-v5", **keywords) as theirs:
        assert_same_start(ours, theirs)
        assert_same_episodes(ours, theirs, random_actions(ours.action_space, 20))


def test_normal_noise_is_numpys_in_its_rare_tails_too():
    # One draw in about 4,000 lies beyond 3.65, where NumPy's method changes.
    with (
        native("Ant-v5", 1, reset_noise_scale=1) as ours,
        gym.make("Ant-v5", reset_noise_scale=1) as env,
    ):
        got = [ours.reset(seed=None if i else 0)[0][0] for i in range(1500)]
        expected = [env.reset(seed=None if i else 0)[0] for i in range(1500)]
    assert_same(got, expected)
    assert np.abs(got)[:, 13:27].max() > 3.66


def test_parameters_and_the_state_belong_to_each_env():
    with native("Ant-v5") as ours, reference("Ant-v5") as theirs:
        assert_same_start(ours, theirs)
        for envs in (ours, theirs):
            envs.set_attr("_ctrl_cost_weight", [0.0, 0.25, 0.5])
            envs.set_attr("_healthy_z_range", [(0.2, 1), (0.6, 1), (0, 9)])
        for name in ("dt", "frame_skip", "_ctrl_cost_weight", "_terminate_when_unhealthy"):
            assert ours.get_attr(name) == theirs.get_attr(name)
        assert_same_episodes(ours, theirs, random_actions(ours.action_space, 30))
        states = ours.get_attr("state")
        assert_same(states, theirs.call("state_vector"))
        ours.set_attr("state", states[::-1])
        for env, state in zip(theirs.envs, states[::-1], strict=True):
            env.unwrapped.set_state(state[:15], state[15:])
        assert_same_episodes(ours, theirs, random_actions(ours.action_space, 30))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("task", TASKS)
def test_a_snapshot_at_each_step_around_an_ending_goes_on_exactly(task, mode):
    keywords = {"autoreset_mode": mode, "max_episode_steps": 4}
    with native(task, **keywords) as source, native(task, **keywords) as target:
        source.reset(seed=1)
        source.set_attr("_ctrl_cost_weight", [1, 2, 3])
        actions = random_actions(source.action_space, 14)
        saved, results = [], []
        for batch in actions:
            saved.append(source.snapshot())
            results.append(step_and_unpark(source, batch))
        for start in range(7):
            target.restore(saved[start])
            assert_same(
                [step_and_unpark(target, each) for each in actions[start:]], results[start:]
            )


@pytest.mark.parametrize("task", ["Hopper-v5", "Humanoid-v5"])
def test_a_rollout_in_other_processes_equals_the_steps(task):
    with native(task) as stepped, native(task, num_workers=2) as envs:
        first, _ = stepped.reset(seed=5)
        start, actions = stepped.snapshot(), np.array(random_actions(stepped.action_space, 60))
        steps = [stepped.step(each) for each in actions]
        rollout = envs.rollout(actions, start=start, infos=True)
        assert_rollout_is(rollout, first, steps)
        assert_same(rollout.actions, actions)
        assert rollout.terminated.any()


def test_a_replacement_worker_builds_the_model_again():
    with native("Hopper-v5", 2, num_workers=2, max_restarts=1) as envs:
        first, _ = envs.reset(seed=0)
        os.kill(envs.worker_pids[1], SIGKILL)
        *_, truncated, infos = envs.step(np.zeros((2, 3)))
        assert truncated.tolist() == infos["restarted"].tolist() == [False, True]
        assert_same(envs.reset(seed=0)[0], first)


@pytest.fixture
def edited_model(tmp_path):
    def write(old, new):
        text = (ASSETS / "hopper.xml").read_text()
        assert old in text
        (path := tmp_path / "my hopper.xml").write_text(text.replace(old, new, 1))
        return path

    return write


def test_a_snapshot_follows_a_model_that_moved_and_refuses_one_that_was_edited(edited_model):
    path = edited_model('timestep="0.002"', 'timestep="0.001"')
    with native("Hopper-v5", xml_file=path) as envs:
        first, _ = envs.reset(seed=0)
        saved = envs.snapshot()
    with native("Hopper-v5", xml_file=shutil.copy(path, path.with_name("moved.xml"))) as envs:
        assert_same(envs.restore(saved)[0], first)
    with (
        native("Hopper-v5", xml_file=edited_model('timestep="0.002"', 'timestep="0.003"')) as envs,
        pytest.raises(ValueError, match="xml_file"),
    ):
        envs.restore(saved)


def test_a_snapshot_refuses_a_model_whose_included_file_was_edited(edited_model, tmp_path):
    (scene := tmp_path / "scene.xml").write_text(
        "<mujoco><!-- <include file='scene.xml'/> --><include file='my hopper.xml'/></mujoco>"
    )
    edited_model('timestep="0.002"', 'timestep="0.001"')
    with native("Hopper-v5", xml_file=scene) as envs:
        envs.reset(seed=0)
        saved = envs.snapshot()
    edited_model('timestep="0.002"', 'timestep="0.003"')
    with native("Hopper-v5", xml_file=scene) as envs, pytest.raises(ValueError, match="xml_file"):
        envs.restore(saved)


def test_an_error_of_mujocos_names_the_env_and_leaves_the_pool_usable():
    code = """if True:
        import ctypes, mujoco, numpy as np, ringstep
        from ringstep._built_in import physics
        envs = ringstep.make_vec("ringstep/Hopper-v5", 2, num_workers=0)
        first, _ = envs.reset(seed=0)
        # MuJoCo calls mju_error as a callback, so the model's first bytes are its message.
        library = physics._library(mujoco)
        callback = ctypes.c_void_p.in_dll(library, "mjcb_control")
        callback.value = ctypes.cast(library.mju_error, ctypes.c_void_p).value
        try:
            envs.step(np.zeros((2, 3)))
        except RuntimeError as error:
            print(ascii(str(error)))
        callback.value = None
        print((envs.reset(seed=0)[0] == first).all(), envs.step(np.zeros((2, 3)))[1].shape)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    message, recovered = done.stdout.splitlines()
    assert "env 0" in message and "MuJoCo: " in message
    assert recovered == "True (2,)"


@pytest.mark.parametrize(
    ("task", "keywords", "error", "facts"),
    [
        ("Hopper-v5", {"main_body": 1}, ValueError, ["unknown", '"main_body"']),
        ("Ant-v5", {"main_body": "nose"}, ValueError, ["main_body", "'nose'"]),
        ("Ant-v5", {"main_body": 99}, ValueError, ["main_body", 99]),
        ("Ant-v5", {"frame_skip": 0}, ValueError, ["frame_skip", "integer", 1]),
        ("Ant-v5", {"healthy_z_range": (1, 2, 3)}, ValueError, ["healthy_z_range", "2 numbers"]),
        ("Ant-v5", {"reset_noise_scale": np.nan}, ValueError, ["reset_noise_scale", "NaN"]),
        ("Ant-v5", {"xml_file": "mine.xml"}, FileNotFoundError, ["xml_file", "./mine.xml"]),
        ("Ant-v5", {"xml_file": 3}, TypeError, ["xml_file", "path", 3]),
        ("Humanoid-v5", {"xml_file": "swimmer.xml"}, ValueError, ["3 positions", "6 velocities"]),
        ("Ant-v5", {"xml_file": __file__}, ValueError, [re.compile("XML|decoder")]),
    ],
)
def test_a_bad_keyword_is_named(task, keywords, error, facts):
    with pytest.raises(error, match=naming(*facts)):
        native(task, **keywords)


def test_a_model_with_state_outside_mujocos_is_refused(tmp_path):
    rope = '<flexcomp name="rope" type="grid" dim="1" count="3 1 1" spacing="1 1 1"/>'
    (path := tmp_path / "rope.xml").write_text(f"<mujoco><worldbody>{rope}</worldbody></mujoco>")
    with pytest.raises(ValueError, match=naming("flex", "Gymnasium", "ringstep/")):
        native("Hopper-v5", xml_file=path, num_workers=1)


def test_without_the_package_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(ImportError, match=r"ringstep\[mujoco\]"):
        native("Ant-v5")
