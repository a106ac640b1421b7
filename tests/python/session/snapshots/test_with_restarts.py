"""Snapshots, restores and calls, in a pool that replaces its workers."""

import functools
import os
import pickle

import gymnasium as gym
import numpy as np
import pytest

import faulty
import ringstep
from compare import assert_same
from facts import mentions, naming
from on_system import QUICKEST, SIGKILL
from snapshot_support import MODES, random_actions
from state_envs import Holder

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
BOTH = ["CartPole-v1", "ringstep/CartPole-v1"]
make_vec = functools.partial(ringstep.make_vec, num_envs=2, num_workers=2, max_restarts=3)


def crash(envs):
    faulty.kill(envs.worker_pids[0])
    return envs.step(np.zeros(envs.num_envs, int))


@pytest.mark.parametrize("name", BOTH)
def test_a_replacement_has_the_restored_settings_and_the_later_ones(name):
    with make_vec(name) as envs, make_vec(name) as resumed:
        envs.reset(seed=0)
        envs.set_attr("gravity", 3.0)
        saved = envs.snapshot()
        envs.set_attr("gravity", 20.0)
        for each in envs, resumed:
            each.restore(saved)
            each.set_attr("force_mag", 4.0)
            assert crash(each)[3].tolist() == [True, False]
            assert (each.get_attr("gravity"), each.get_attr("force_mag")) == (
                (3.0,) * 2,
                (4.0,) * 2,
            )


class Levels(Holder):
    def __init__(self, **more):
        super().__init__(config={"level": 0}, **more)

    def level_up(self, then_raise=False):
        self.config["level"] += 1
        if then_raise:
            raise KeyError("too late")

    def level(self):
        return self.config["level"]


def test_a_replacement_has_what_calls_have_changed():
    with make_vec(Levels) as envs:
        envs.call("level_up")  # before any reset
        envs.reset(seed=0)
        assert crash(envs) and envs.call("level") == (1, 1)
        envs.apply(lambda env: env.level_up())
        envs.envs[0].level_up()
        with pytest.raises(KeyError):
            envs.call("level_up", then_raise=True)
        assert crash(envs) and envs.call("level") == (4, 3)


def test_the_log_names_the_calls_that_are_lost(caplog):
    with make_vec(lambda: Levels(ticks=(each for each in ()))) as envs:
        envs.reset(seed=0)
        envs.call("level_up"), envs.call("level")
        crash(envs)
        assert mentions(caplog.messages[-1], "lost", "level_up")
        assert not mentions(caplog.messages[-1], "level")


def test_a_class_that_is_registered_later_is_saved_after_a_call_and_only_then(tmp_path):
    def save(env):
        with open(tmp_path / "saves", "a") as file:
            file.write(".")
        return env.config

    with make_vec(Levels, num_envs=1) as envs:
        ringstep.register_state(
            Levels, save=save, load=lambda env, state: vars(env).update(config=state)
        )
        envs.reset(seed=0)
        (
            envs.call("level_up"),
            envs.call("level"),
            envs.get_attr("config"),
            envs.apply(lambda env: env.level()),
        )
        assert (tmp_path / "saves").read_text() == "."
        assert crash(envs) and envs.call("level") == (1,)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("mode", MODES)
def test_a_lost_episode_is_saved_as_lost(name, mode):
    pools = [make_vec(name, autoreset_mode=mode) for _ in range(2)]
    with (
        pools[0] as envs,
        pools[1] as twin,
        make_vec(name, num_workers=0, max_restarts=0, autoreset_mode=mode) as resumed,
    ):
        actions = random_actions(envs.action_space, 6)
        for each in envs, twin:
            each.reset(seed=0)
            faulty.kill(each.worker_pids[0])
        infos = resumed.restore(pickle.loads(pickle.dumps(envs.snapshot())))[1]
        assert infos["restarted"].tolist() == [True, False]
        expected = list(map(twin.step, actions))
        assert expected[0][3].tolist() == [True, False]
        for each in envs, resumed:
            assert_same(list(map(each.step, actions)), expected)


@pytest.mark.parametrize("name", BOTH)
def test_the_same_crashes_give_the_same_run_after_a_resume(name):
    with make_vec(name) as envs, make_vec(name) as resumed:
        envs.reset(seed=0)
        crash(envs)
        resumed.restore(envs.snapshot())
        assert_same(*([crash(each), *map(each.step, [[0, 1]] * 3)] for each in (envs, resumed)))


@pytest.mark.parametrize("moment", ["save", "load"])
def test_a_death_in_the_middle_is_made_up_for(moment, tmp_path):
    def dying(now, result=None):
        if now == moment and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), SIGKILL)
        return result

    ringstep.register_state(
        Levels, save=lambda env: dying("save"), load=lambda env, _: dying("load")
    )
    with make_vec(Levels, num_envs=1) as envs:
        envs.reset(seed=0)
        envs.restore(envs.snapshot())
        assert envs.stats()["restarts"] == 1
        assert envs.step([0])[3].tolist() == [moment == "save"]


def test_a_tensor_that_was_sent_is_saved_and_stays_live_while_it_is_equal():
    import torch  # not at the top, since workers import this file

    weights = torch.zeros(2)
    with ringstep.AsyncVectorEnv([Holder], context=QUICKEST, max_restarts=1) as envs:
        envs.reset(seed=0)
        envs.set_attr("opponent", [weights])
        saved = envs.snapshot()
        envs.restore(saved)
        weights += 1
        assert envs.apply(lambda env: env.opponent.tolist()) == [[1, 1]]
        envs.restore(saved)
        assert (envs.apply(lambda env: env.opponent.tolist()), weights.tolist()) == (
            [[0, 0]],
            [1, 1],
        )


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("by_policy", [False, True])
def test_valid_marks_the_transitions(name, mode, by_policy):
    with make_vec(name, autoreset_mode=mode, max_episode_steps=2) as envs:
        envs.reset(seed=0)
        envs.step([0, 0]), envs.step([0, 0])
        faulty.kill(envs.worker_pids[0])
        given = (
            {"policy": lambda _, ids: 0 * ids, "steps": 5}
            if by_policy
            else {"actions": np.zeros((5, 2), int)}
        )
        rollout = envs.rollout(**given)
        assert rollout.valid.dtype == bool and not rollout.valid[0, 0]
        assert_same(rollout.valid, rollout.rewards == 1)  # CartPole pays 1 for each real step.


def test_a_native_model_is_the_compiled_one_and_a_replacement_gets_it(tmp_path):
    robot = """<mujoco><worldbody><body name="b"><joint name="j" type="slide"/>
        <geom size=".1" mass="{}"/></body></worldbody>
        <actuator><motor joint="j" ctrlrange="-1 1"/></actuator></mujoco>"""
    scene = """<mujoco><asset><model name="r" file="robot.xml"/></asset>
        <worldbody><attach model="r" body="b" prefix="r"/></worldbody></mujoco>"""
    for folder, mass in ("a", 1), ("moved", 1), ("edited", 9):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "robot.xml").write_text(robot.format(mass))
        (tmp_path / folder / "scene.xml").write_text(scene + "\n" * len(folder))
    make = functools.partial(make_vec, "ringstep/HalfCheetah-v5")
    with make(xml_file=tmp_path / "a/scene.xml") as envs:
        envs.reset(seed=0)
        saved, expected = envs.snapshot(), envs.step(np.ones((2, 1)))
        (tmp_path / "a/robot.xml").unlink()
        faulty.kill(envs.worker_pids[0])
        envs.restore(saved)
        assert_same(envs.step(np.ones((2, 1))), expected)
    with make(xml_file=tmp_path / "moved/scene.xml", num_workers=0, max_restarts=0) as envs:
        envs.restore(saved)
    with (
        make(xml_file=tmp_path / "edited/scene.xml", num_workers=0, max_restarts=0) as envs,
        pytest.raises(ValueError, match=naming("another env", "xml_file")),
    ):
        envs.restore(saved)


class Lives(Holder):
    """Its reset goes on with the game unless that is over, as SB3's EpisodicLifeEnv does."""

    was_real_done, games = True, 0

    def reset(self, **keywords):
        self.games += self.was_real_done
        return super().reset(**keywords)

    def step(self, action):
        self.was_real_done = False
        return super().step(action)

    def widen(self):
        self.observation_space = gym.spaces.Box(-2, 2, (1,), np.float64)


def test_a_replacement_starts_a_new_game_and_has_the_spaces_that_a_call_gave():
    with make_vec(Lives) as envs:
        envs.reset(seed=0)
        envs.step([0, 0])
        envs.call("widen")
        crash(envs)
        assert envs.get_attr("games") == (2, 1)
        assert envs.apply(lambda env: env.observation_space.high[0]) == [2, 2]
