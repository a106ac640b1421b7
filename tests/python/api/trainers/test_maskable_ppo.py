"""sb3-contrib's MaskablePPO trains on ringstep as it does on SB3's DummyVecEnv."""

from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import ringstep
from manual import run
from ringstep.sb3 import ShmVecEnv, SubprocVecEnv, as_sb3
from trainer_examples import names_of, one_torch_thread, returns_before_and_after, snippet_with

pytestmark = pytest.mark.heavy

EXAMPLE = "with_maskable_ppo.py"
both_classes = pytest.mark.parametrize("cls", [ShmVecEnv, SubprocVecEnv])


@pytest.fixture(scope="module")
def example():
    with one_torch_thread():
        yield names_of(EXAMPLE)


def knapsacks(example, cls, **options):
    """Three or four items often fill a knapsack, so with this limit episodes end in both ways."""
    knapsack = example.Knapsack
    return closing(
        make_vec_env(
            lambda: gym.wrappers.TimeLimit(knapsack(), 3), 3, seed=0, vec_env_cls=cls, **options
        )
    )


def trained(example, venv, **options):
    endings = set()

    def note_endings(names, _):
        ends = zip(names["infos"], names["dones"], strict=True)
        endings.update(info["TimeLimit.truncated"] for info, done in ends if done)
        return True

    model = example.make_model(venv, seed=0)
    before = model.policy.parameters_to_vector().tolist()
    model.learn(1024, note_endings, **options)
    after = model.policy.parameters_to_vector().tolist()
    assert endings == {False, True}
    assert after != before
    return model, after


def test_the_example_learns(tmp_path):
    before, after = returns_before_and_after(EXAMPLE, tmp_path)
    # Random choices earn about 1.5, and the best ones 3.13.
    assert before < 2 and after > 2.6


@both_classes
def test_training_and_evaluation_are_those_of_dummy_vec_env(example, cls):
    from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
    from sb3_contrib.common.maskable.evaluation import evaluate_policy

    def results(cls):
        with knapsacks(example, cls) as venv:
            model, weights = trained(example, venv)
            episodes = evaluate_policy(model, venv, 30, False, return_episode_rewards=True)
            callback = MaskableEvalCallback(venv, eval_freq=1, verbose=0)
            callback.init_callback(model)
            callback.on_step()
        assert callback.last_mean_reward > 0
        return weights, episodes, callback.last_mean_reward

    assert results(cls) == results(DummyVecEnv)


@both_classes
def test_each_mask_is_that_of_the_observation_beside_it(example, cls):
    from sb3_contrib.common.maskable.utils import get_action_masks
    from sb3_contrib.common.wrappers import ActionMasker

    def first_item_last(env):
        mask = env.unwrapped.action_masks()
        mask[0] &= mask.sum() == 1
        return mask

    masker = {"wrapper_class": ActionMasker, "wrapper_kwargs": {"action_mask_fn": first_item_last}}
    random, episodes = np.random.default_rng(0), 0
    with knapsacks(example, cls, **masker) as venv:
        wrapped = VecNormalize(venv, norm_obs=False)
        obs = wrapped.reset()
        for _ in range(50):
            expected = (obs[:, :-1] == 0) & (np.round(obs[:, -1:] * 14) >= example.WEIGHTS)
            expected[expected.sum(axis=1) > 1, 0] = False
            masks = get_action_masks(wrapped)
            np.testing.assert_array_equal(masks, expected, strict=True)
            obs, _, dones, _ = wrapped.step((masks * random.random(masks.shape)).argmax(axis=1))
            episodes += dones.sum()
    assert episodes >= 48


def test_a_native_env_has_no_masks_and_trains_without_them(example):
    dummy = make_vec_env("CartPole-v1", 4, env_kwargs={"max_episode_steps": 20})
    _, expected = trained(example, dummy, use_masking=False)
    with as_sb3(ringstep.make_vec("ringstep/CartPole-v1", 4, max_episode_steps=20)) as venv:
        with pytest.raises(ValueError, match="does not support action masking"):
            trained(example, venv)
        assert trained(example, venv, use_masking=False)[1] == expected


def test_the_manual_trains(example):
    assert run(snippet_with("MaskablePPO"), Knapsack=example.Knapsack)["model"].num_timesteps == 512
