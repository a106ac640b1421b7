"""skrl trains on ringstep as it does on Gymnasium's SyncVectorEnv."""

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from manual import run
from trainer_examples import (
    CLASSES,
    FACTORIES,
    assert_real_transitions,
    names_of,
    one_torch_thread,
    returns_before_and_after,
    snippet_with,
)

pytestmark = pytest.mark.trainers

EXAMPLE = "with_skrl.py"


@pytest.fixture(scope="module")
def example():
    with one_torch_thread():
        yield names_of(EXAMPLE)


def weights(models):
    return [tensor.tolist() for model in models.values() for tensor in model.parameters()]


def trained(example, envs):
    models = example.make_models(envs, seed=0)
    before = weights(models)
    example.train(envs, models, steps=1024)
    assert weights(models) != before
    return weights(models)


def test_the_example_learns(tmp_path):
    before, after = returns_before_and_after(EXAMPLE, tmp_path)
    assert before < 50 and after > 100
    assert not any(tmp_path.iterdir())  # By default skrl writes logs and checkpoints.


@pytest.mark.parametrize("kind", CLASSES)
def test_training_ends_with_the_weights_of_sync_vector_env(example, kind):
    expected = trained(example, gym.vector.SyncVectorEnv(FACTORIES, autoreset_mode="SameStep"))
    with CLASSES[kind](autoreset_mode="SameStep") as envs:
        assert trained(example, envs) == expected


def test_ppo_is_given_only_real_transitions_across_both_kinds_of_ending(example, monkeypatch):
    steps, record = [], example.PPO.record_transition

    def note(agent, **step):
        steps.append(step)
        record(agent, **step)

    monkeypatch.setattr(example.PPO, "record_transition", note)
    with CLASSES["fast"](autoreset_mode="SameStep") as envs:
        trained(example, envs)
    obs, reached, terminated, truncated = (
        np.concatenate([step[key].cpu().numpy() for step in steps])
        for key in ("observations", "next_observations", "terminated", "truncated")
    )
    assert terminated.any() and truncated.any() and not (terminated & truncated).any()
    assert_real_transitions(obs, reached)
    assert abs(obs[:, 2]).max() < 0.21  # No action was chosen for a pole that had fallen.


@pytest.mark.parametrize("kind", CLASSES)
def test_the_calls_of_a_trainer_that_is_not_headless_work(kind):
    from skrl.envs.wrappers.torch import wrap_env

    with CLASSES[kind](autoreset_mode="SameStep") as envs:
        env = wrap_env(envs)
        env.reset()
        assert env.state() is None
        assert env.render() == (None,) * 4


def test_wrap_env_knows_a_bare_native_env():
    from skrl.envs.wrappers.torch import wrap_env

    with ringstep.NativeEnv("ringstep/CartPole-v1") as env:
        assert wrap_env(env).reset()[0].shape == (1, 4)


def test_the_manual_wraps_the_envs():
    assert run(snippet_with("skrl"))["observations"].shape == (16, 4)
