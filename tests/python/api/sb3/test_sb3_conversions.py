"""as_sb3, as_gymnasium and as_single, over Python envs and native ones."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils import env_checker as gymnasium_checker
from gymnasium.vector import SyncVectorEnv
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker as sb3_checker
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

import ringstep
from compare import assert_same
from ringstep.sb3 import ShmVecEnv, as_sb3
from sb3_envs import scripted
from sb3_support import assert_same_run, trained_weights

CARTPOLE = partial(gym.make, "CartPole-v1", max_episode_steps=15)
small_ppo = partial(PPO, "MlpPolicy", n_steps=64, n_epochs=2, seed=0)


@pytest.fixture(scope="module")
def python_venv():
    with ShmVecEnv([CARTPOLE] * 3, num_workers=2) as venv:
        yield venv


@pytest.fixture(scope="module")
def native_venv():
    with ringstep.make_vec("ringstep/CartPole-v1", 3, max_episode_steps=15) as envs:
        yield as_sb3(envs)


@pytest.fixture(params=["python_venv", "native_venv"])
def venv(request):
    return request.getfixturevalue(request.param)


def test_as_sb3_on_python_envs_matches_dummy_vec_env():
    with ringstep.ShmVectorEnv(scripted(), num_workers=0) as envs:
        assert_same_run(as_sb3(envs), DummyVecEnv(scripted()))


def test_as_sb3_on_native_envs_matches_dummy_vec_env_to_rounding(native_venv):
    dummy = DummyVecEnv([CARTPOLE] * 3)
    for each in (native_venv, dummy):
        each.seed(2)
        each.set_options([{"low": -0.1, "high": 0.1}, {}, {"low": 0.0}])

    def close(ours, theirs):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, atol=1e-6)

    close(native_venv.reset(), dummy.reset())
    endings = set()
    for actions in np.random.default_rng(0).integers(2, size=(100, 3)):
        ours, theirs = native_venv.step(actions), dummy.step(actions)
        close(ours[0], theirs[0])
        for our_info, their_info, done in zip(ours[3], theirs[3], theirs[2], strict=True):
            if done:
                close(our_info.pop("terminal_observation"), their_info.pop("terminal_observation"))
                endings.add(their_info["TimeLimit.truncated"])
        assert_same(ours[1:], theirs[1:])
    assert endings == {True, False}


def test_native_envs_answer_sb3s_questions(native_venv):
    native_venv.set_attr("gravity", 3.7, indices=-1)
    assert native_venv.get_attr("gravity", [2, 0, 2]) == [3.7, 9.8, 3.7]
    native_venv.set_attr("gravity", 9.8)
    assert native_venv.has_attr("gravity") and not native_venv.has_attr("gravty")
    assert native_venv.env_is_wrapped(Monitor) == [False] * 3
    with pytest.raises(TypeError, match="no methods"):
        native_venv.env_method("jump")


def test_ppo_trains_and_is_evaluated_on_native_envs(native_venv):
    wrapped = VecNormalize(VecMonitor(native_venv))
    model = small_ppo(wrapped)
    trained_weights(model, 192)
    returns, lengths = evaluate_policy(model, wrapped, 6, return_episode_rewards=True)
    assert returns == lengths and len(lengths) == 6 and 5 < min(lengths) <= max(lengths) <= 15


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_as_gymnasium_matches_sync_vector_env(python_venv, mode):
    ours = python_venv.as_gymnasium(mode)
    theirs = SyncVectorEnv([CARTPOLE] * 3, autoreset_mode=mode)
    assert ours.observation_space == theirs.observation_space and ours.metadata == theirs.metadata
    assert_same(ours.reset(seed=1), theirs.reset(seed=1))
    for actions in np.random.default_rng(0).integers(2, size=(40, 3)):
        assert_same(ours.step(actions), theirs.step(actions))


def test_a_view_must_reset_what_another_drove_last(venv):
    actions = np.zeros(3, int)
    envs = venv.as_gymnasium()
    venv.reset()
    with pytest.raises(gym.error.ResetNeeded, match="another view"):
        envs.step(actions)
    envs.reset()
    envs.step(actions)
    with pytest.raises(gym.error.ResetNeeded, match="another view"):
        venv.step(actions)


def test_as_sb3_refuses_a_vector_wrapper_and_says_what_to_pass():
    with ringstep.make_vec(CARTPOLE) as envs, pytest.raises(TypeError, match=r"envs\.unwrapped"):
        as_sb3(gym.wrappers.vector.RecordEpisodeStatistics(envs))


@pytest.mark.filterwarnings("ignore:.*(infinity|not having a spec)")
@pytest.mark.parametrize("checker", [gymnasium_checker, sb3_checker])
def test_as_single_passes_check_env(venv, checker):
    checker.check_env(venv.as_single(1))


def test_as_single_trains_to_the_weights_of_the_plain_env(python_venv):
    env = python_venv.as_single(2)
    weights = trained_weights(small_ppo(env), 128)
    env.close()
    assert np.array_equal(weights, trained_weights(small_ppo(CARTPOLE()), 128))
    assert python_venv.reset().shape == (3, 4)
