"""The built-in envs against Gymnasium's, seed for seed."""

from contextlib import closing, contextmanager

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import ringstep
from facts import naming

CLASSIC = [
    "CartPole-v1",
    "Pendulum-v1",
    "Acrobot-v1",
    "MountainCar-v0",
    "MountainCarContinuous-v0",
]
PARAMETERS = {
    "CartPole-v1": {
        "gravity": 3.7,
        "masscart": 2.0,
        "masspole": 0.3,
        "total_mass": 1.6,
        "length": 0.8,
        "polemass_length": 0.2,
        "force_mag": 6.0,
        "tau": 0.03,
        "kinematics_integrator": "semi-implicit euler",
        "theta_threshold_radians": 2.0,
        "x_threshold": 0.4,
    },
    "Pendulum-v1": {"max_speed": 3.0, "max_torque": 0.7, "dt": 0.02, "g": 4.0, "m": 1.3, "l": 0.6},
    "Acrobot-v1": {
        "dt": 0.1,
        "LINK_LENGTH_1": 1.2,
        "LINK_LENGTH_2": 0.9,
        "LINK_MASS_1": 0.8,
        "LINK_MASS_2": 0.7,
        "LINK_COM_POS_1": 0.6,
        "LINK_COM_POS_2": 0.4,
        "LINK_MOI": 0.5,
        "MAX_VEL_1": 1.0,
        "MAX_VEL_2": 2.0,
        "AVAIL_TORQUE": [-3.0, 0.5, 4.0],
        "torque_noise_max": 0.3,
        "book_or_nips": "nips",
    },
    "MountainCar-v0": {
        "min_position": -0.65,
        "max_position": -0.3,
        "max_speed": 0.02,
        "goal_position": -0.35,
        "goal_velocity": 0.01,
        "force": 0.01,
        "gravity": 0.004,
    },
    "MountainCarContinuous-v0": {
        "min_action": -0.7,
        "max_action": 0.9,
        "min_position": -0.65,
        "max_position": -0.3,
        "max_speed": 0.02,
        "goal_position": -0.35,
        "goal_velocity": 0.01,
        "power": 0.01,
    },
}
NUM_ENVS = 5


def native(name, num_envs=NUM_ENVS, num_workers=2, **config):
    envs = ringstep.make_vec(f"ringstep/{name}", num_envs, num_workers=num_workers, **config)
    return closing(envs)


@contextmanager
def pair(
    name,
    mode=AutoresetMode.NEXT_STEP,
    num_workers=2,
    precision="float64",
    num_envs=NUM_ENVS,
    **config,
):
    factories = [lambda: gym.make(name, disable_env_checker=True, **config)] * num_envs
    with (
        native(
            name, num_envs, num_workers, autoreset_mode=mode, precision=precision, **config
        ) as ours,
        closing(SyncVectorEnv(factories, autoreset_mode=mode)) as theirs,
    ):
        yield ours, theirs


def assert_same_episodes(ours, theirs, steps, seed=0, options=None, tolerance=1e-6):
    """Drives both with the same random actions; returns how many episodes ended each way."""

    def assert_close(actual, expected):
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)

    assert_close(
        ours.reset(seed=seed, options=options)[0], theirs.reset(seed=seed, options=options)[0]
    )
    theirs.action_space.seed(1)
    terminations = truncations = 0
    for _ in range(steps):
        actions = theirs.action_space.sample()
        if actions.dtype == np.float32:
            actions *= 1.5  # some get clipped
        obs, rewards, terminated, truncated, infos = ours.step(actions)
        expected = theirs.step(actions)
        assert_close(obs, expected[0])
        assert_close(rewards, expected[1])
        np.testing.assert_array_equal(terminated, expected[2])
        np.testing.assert_array_equal(truncated, expected[3])
        for env in np.flatnonzero(expected[4].get("_final_obs", [])):
            assert_close(infos["final_obs"][env], expected[4]["final_obs"][env])
        terminations += terminated.sum()
        truncations += truncated.sum()
    return terminations, truncations


@pytest.mark.parametrize("name", CLASSIC)
def test_spaces_are_gymnasiums(name):
    with pair(name) as (ours, theirs):
        assert ours.single_observation_space == theirs.single_observation_space
        assert ours.single_action_space == theirs.single_action_space


@pytest.mark.parametrize("name", CLASSIC)
def test_episodes_match_past_the_default_time_limit(name):
    with pair(name) as (ours, theirs):
        steps = gym.spec(name).max_episode_steps + 20
        assert sum(assert_same_episodes(ours, theirs, steps)) >= NUM_ENVS


@pytest.mark.parametrize("name", CLASSIC)
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("num_workers", [0, 1, 3])
def test_episodes_match_across_autoresets_for_any_worker_count(name, mode, num_workers):
    with pair(name, mode, num_workers, max_episode_steps=15) as (ours, theirs):
        _, truncations = assert_same_episodes(ours, theirs, 50)
        assert truncations > 0


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("num_envs", [63, 64, 65, 139])
@pytest.mark.parametrize("limit", [1, 20])  # all end at once; some end as others restart
def test_every_ending_in_a_large_group_is_found(mode, num_envs, limit):
    with pair("CartPole-v1", mode, 0, num_envs=num_envs, max_episode_steps=limit) as both:
        assert sum(assert_same_episodes(*both, 60)) >= 2 * num_envs


@pytest.mark.parametrize("seed", [2**32 - 2, 2**62 + 12345])
def test_wide_seeds_match_and_an_unseeded_reset_goes_on(seed):
    with pair("CartPole-v1") as (ours, theirs):
        assert_same_episodes(ours, theirs, 5, seed=seed)
        assert_same_episodes(ours, theirs, 5, seed=None)


@pytest.mark.parametrize("name", CLASSIC)
def test_float32_stays_close_for_a_short_episode(name):
    with pair(name, precision="float32", max_episode_steps=10) as (ours, theirs):
        assert_same_episodes(ours, theirs, 30, tolerance=1e-4)


@pytest.mark.parametrize(
    ("name", "config", "options"),
    [
        ("CartPole-v1", {"sutton_barto_reward": True}, {"low": -0.1, "high": 0.2}),
        ("Pendulum-v1", {"g": 1.62, "render_mode": None}, {"x_init": 0.5, "y_init": 7}),
        ("Acrobot-v1", {}, {"low": -3, "high": 3}),
        ("MountainCar-v0", {"goal_velocity": 0.001}, {"low": 0.5, "high": 0.6}),
        ("MountainCarContinuous-v0", {"goal_velocity": 0.001}, {"low": 0.45, "high": 0.6}),
    ],
)
def test_keywords_and_reset_options_match(name, config, options):
    with pair(name, **config) as (ours, theirs):
        assert_same_episodes(ours, theirs, 40, options=options)


@pytest.mark.parametrize("name", CLASSIC)
def test_parameters_match_env_by_env(name):
    with pair(name) as (ours, theirs):
        for key, value in PARAMETERS[name].items():
            defaults = theirs.get_attr(key)
            np.testing.assert_array_equal(ours.get_attr(key), defaults)
            values = [value if env % 2 == 0 else defaults[env] for env in range(NUM_ENVS)]
            ours.set_attr(key, values)
            theirs.set_attr(key, values)
            np.testing.assert_array_equal(ours.get_attr(key), values)
        assert_same_episodes(ours, theirs, 150)


@pytest.mark.parametrize("name", CLASSIC)
def test_state_matches_beyond_the_observations_precision(name):
    with pair(name) as (ours, theirs):
        assert_same_episodes(ours, theirs, 8)
        np.testing.assert_allclose(
            ours.get_attr("state"), theirs.get_attr("state"), atol=1e-13, rtol=0
        )


def test_bad_input_raises_pythons_own_errors():
    with pytest.raises(ValueError, match="gravty"), native("CartPole-v1", gravty=1.0):
        pass
    with native("CartPole-v1") as envs:
        with pytest.raises(ValueError, match=naming("length", "above 0")):
            envs.set_attr("length", -1.0)
        with pytest.raises(AttributeError, match="colour"):
            envs.get_attr("colour")


def test_quadrotor_falls_freely_without_thrust():
    with native("Quadrotor-v0", drag=0.0) as envs:
        envs.reset(seed=0, options={"spread": 0.0})
        for _ in range(100):
            obs, *_ = envs.step(np.zeros((NUM_ENVS, 4), np.float32))
        np.testing.assert_allclose(obs[:, 2], -9.81 * 0.1**2 / 2, rtol=1e-6)
