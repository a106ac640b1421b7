"""After a restore in other processes, with other workers, the same actions give the same bits."""

import functools
import itertools
import zlib

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

import ringstep
import ringstep.sb3
from compare import assert_same
from snapshot_support import MODES, in_mode, random_actions, step_and_unpark, without_clocks

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date", "ignore:.*shared")
LIMIT = 4  # so that two episodes end within a run
STEPS = 2 * LIMIT + 3


def assert_exact_at_every_step(source, target, path, steps=STEPS):
    """A snapshot before each step, through a file, is followed to the end of the run."""
    for mode in MODES:
        first, second = in_mode(source, mode), in_mode(target, mode)
        actions = random_actions(first.action_space, steps)
        latest = first.reset(seed=3)[0]
        saved, expected = [], []
        for each in actions:
            saved.append((first.snapshot(), latest))
            expected.append(step_and_unpark(first, each))
            latest = expected[-1][5][0] if expected[-1][5:] else expected[-1][0]
        ends = sum(result[2] | result[3] for result in expected)
        assert (ends >= 2).all()
        for start, (snapshot, observations) in enumerate(saved):
            snapshot.save(path)
            where = f"{mode}, from step {start}"
            assert_same(second.restore(ringstep.Snapshot.load(path))[0], observations, where)
            assert_same(
                [step_and_unpark(second, a) for a in actions[start:]], expected[start:], where
            )


class Any(gym.Wrapper):
    """Lets envs of all spaces share a pool, which saves starting two for each.

    It observes a digest of the env's observation, and draws the env's action from its own.
    """

    observation_space = gym.spaces.Box(0, 2**32, (), np.int64)
    action_space = gym.spaces.Discrete(2**30)

    def _digest(self, observation):
        parts = observation.values() if isinstance(observation, dict) else [observation]
        return zlib.crc32(b"".join(np.asarray(part).tobytes() for part in parts))

    def reset(self, **keywords):
        observation, info = self.env.reset(**keywords)
        return self._digest(observation), {"info": repr(info)}

    def step(self, action):
        [own] = random_actions(self.env.action_space, 1, int(action))
        observation, *numbers, info = self.env.step(own)
        return self._digest(observation), *numbers, {"info": repr(without_clocks(info))}


def limited(name, *wraps, limit=LIMIT, **keywords):
    def make():
        env = gym.make(name, max_episode_steps=limit, **keywords)
        return functools.reduce(lambda inner, wrap: wrap(inner), wraps, env)

    return make


def assert_all_exact(factories, tmp_path, steps=STEPS):
    factories = [lambda make=make: Any(make()) for make in factories]
    with (
        ringstep.ShmVectorEnv(factories, num_workers=2) as source,
        ringstep.ShmVectorEnv(factories, num_workers=1) as target,
    ):
        assert_exact_at_every_step(source, target, tmp_path / "saved", steps)


def registered(folder):
    specs = gym.registry.values()
    return [spec.id for spec in specs if f"envs.{folder}." in str(spec.entry_point)]


def test_classic_control_and_toy_text(tmp_path):
    names = registered("classic_control") + registered("toy_text")
    assert {"Acrobot-v1", "Blackjack-v1", "FrozenLake-v1"} <= set(names)
    assert_all_exact([limited(name) for name in names], tmp_path)


@pytest.mark.heavy
@pytest.mark.parametrize("version", ["v4", "v5"])
def test_every_mujoco_task(version, tmp_path):
    # Gymnasium refuses Pusher-v4 with MuJoCo 3.
    names = [
        name for name in registered("mujoco") if name.endswith(version) and name != "Pusher-v4"
    ]
    assert len(names) >= 10
    assert_all_exact([limited(name, limit=3) for name in names], tmp_path, steps=8)


STATEFUL = (
    functools.partial(wrappers.FrameStackObservation, stack_size=3),
    wrappers.NormalizeObservation,
    wrappers.NormalizeReward,
    wrappers.RecordEpisodeStatistics,
    functools.partial(wrappers.StickyAction, repeat_action_probability=0.5),
)


def test_stateful_wrappers(tmp_path):
    factories = [limited("Pendulum-v1", wrap) for wrap in STATEFUL]
    assert_all_exact([*factories, limited("CartPole-v1", *STATEFUL)], tmp_path)


@pytest.mark.heavy
def test_atari_with_sticky_actions_and_minigrid(tmp_path):
    factories = [
        limited("ale_py:ALE/Pong-v5", repeat_action_probability=0.5),
        limited("ale_py:ALE/Breakout-v5", repeat_action_probability=0.5),
        limited("minigrid:MiniGrid-Dynamic-Obstacles-6x6-v0"),
        limited("minigrid:MiniGrid-DoorKey-6x6-v0"),
    ]
    assert_all_exact(factories, tmp_path)


@pytest.mark.heavy
def test_box2d_through_replay(tmp_path):
    factories = [
        limited("LunarLander-v3", ringstep.Replay, enable_wind=True),
        limited("BipedalWalker-v3", ringstep.Replay, wrappers.NormalizeObservation),
    ]
    assert_all_exact(factories, tmp_path)
    with ringstep.make_vec("LunarLander-v3", 1, num_workers=0) as envs:
        envs.reset(seed=0)
        with pytest.raises(TypeError, match=r"(?s)LunarLander\.\w+.*ringstep\.Replay"):
            envs.snapshot()


CLASSIC = ["Acrobot-v1", "CartPole-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"]


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        *itertools.product(CLASSIC, [{}, {"precision": "float32"}]),
        ("Quadrotor-v0", {}),
    ],
)
def test_native_envs(name, keywords, tmp_path):
    make = functools.partial(ringstep.make_vec, f"ringstep/{name}", 5, max_episode_steps=LIMIT)
    with make(num_workers=2, **keywords) as source, make(num_workers=1, **keywords) as target:
        assert_exact_at_every_step(source, target, tmp_path / "saved")


@pytest.mark.parametrize(
    ("name", "parameter"),
    [("CartPole-v1", "gravity"), ("Acrobot-v1", "torque_noise_max"), ("Quadrotor-v0", "mass")],
)
def test_a_native_envs_parameters_are_state(name, parameter):
    with ringstep.make_vec(f"ringstep/{name}", 3, num_workers=2) as envs:
        envs.reset(seed=0)
        initial, untouched = envs.get_attr(parameter), envs.snapshot()
        envs.set_attr(parameter, [0.25, 0.5, 0.75])
        saved, actions = envs.snapshot(), random_actions(envs.action_space, 5)
        expected = list(map(envs.step, actions))
        envs.restore(untouched)
        assert envs.get_attr(parameter) == initial
        envs.restore(saved)
        assert_same(list(map(envs.step, actions)), expected)


def test_the_probe_counts_on():
    with ringstep.make_vec("ringstep/Probe-v0", 2, num_workers=0) as envs:
        envs.reset()
        envs.step([0, 0])
        saved = envs.snapshot()
        envs.reset()
        envs.restore(saved)
        assert envs.step([0, 0])[0].tolist() == [[2], [2]]


@pytest.mark.parametrize("name", ["Pendulum-v1", "ringstep/Pendulum-v1"])
def test_plans_for_automatic_resets_are_state(name):
    make = functools.partial(ringstep.make_vec, name, 2, max_episode_steps=2, num_workers=0)
    with make() as source, make() as target:
        source.reset(seed=0)
        unplanned = source.snapshot()
        source.set_autoreset(options={"x_init": 0.1, "y_init": 0.1})
        source.set_autoreset(seed=9, env_ids=[1], once=True)
        actions = random_actions(source.action_space, 9)
        for saved in (source.snapshot(), unplanned):
            source.restore(saved), target.restore(saved)
            expected = list(map(source.step, actions))
            assert_same(list(map(target.step, actions)), expected)
            assert (abs(expected[5][0][:, 2]) <= 0.1).all() == (saved is not unplanned)
