"""TorchRL trains on ringstep as it does on its own SerialEnv and on Gymnasium's SyncVectorEnv."""

import multiprocessing
from functools import partial

import gymnasium as gym
import pytest

import ringstep
from manual import run
from trainer_examples import (
    CLASSES,
    FACTORIES,
    names_of,
    one_torch_thread,
    returns_before_and_after,
    snippet_with,
)

pytestmark = pytest.mark.trainers

EXAMPLE = "with_torchrl.py"


@pytest.fixture(scope="module", autouse=True)
def example():
    """Importing TorchRL sets the start method of multiprocessing, which later tests rely on."""
    method = multiprocessing.get_start_method(allow_none=True)
    with one_torch_thread():
        yield names_of(EXAMPLE)
    multiprocessing.set_start_method(method, force=True)


def wrap(envs):
    from torchrl.envs import GymWrapper

    env = GymWrapper(envs, categorical_action_encoding=True)
    env.set_seed(0)
    return env


def weights(networks):
    return [weight for tensor in networks.parameters() for weight in tensor.flatten().tolist()]


def trained(example, env):
    networks = example.make_networks(0)
    example.train(env, networks, steps=2048)
    return weights(networks)


@pytest.fixture(scope="module")
def on_serial_env(example):
    from torchrl.envs import GymWrapper, SerialEnv

    endings = set()

    class NoteEndings(gym.Wrapper):
        def step(self, action):
            result = super().step(action)
            endings.add(result[2:4])
            return result

    singles = [
        GymWrapper(NoteEndings(make()), categorical_action_encoding=True) for make in FACTORIES
    ]
    env = SerialEnv(len(singles), [lambda single=single: single for single in singles])
    env.reset()
    for seed, single in enumerate(singles):  # SerialEnv.set_seed would not count up from 0.
        single.set_seed(seed)
    result = trained(example, env)
    assert {(True, False), (False, True)} <= endings
    assert result != weights(example.make_networks(0))
    return result


def test_the_example_learns(tmp_path):
    before, after = returns_before_and_after(EXAMPLE, tmp_path)
    assert before < 50 and after > 100


@pytest.mark.parametrize("mode", ["Disabled", "SameStep"])
@pytest.mark.parametrize("kind", [*CLASSES, "gymnasium"])
def test_training_ends_with_the_weights_of_serial_env(example, on_serial_env, kind, mode):
    classes = CLASSES | {"gymnasium": partial(gym.vector.SyncVectorEnv, FACTORIES)}
    envs = classes[kind](autoreset_mode=mode)
    env = wrap(envs)
    assert trained(example, env) == on_serial_env
    assert envs.closed  # by the collector, as the manual warns


@pytest.mark.parametrize("mode", ["Disabled", "SameStep"])
@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "Hopper-v5"])
@pytest.mark.parametrize("prefix", ["", "ringstep/"], ids=["python", "native"])
def test_specs_hold_and_a_rollout_is_that_of_sync_vector_env(prefix, name, mode):
    import torch
    from torchrl.envs import check_env_specs

    def rollout(envs):
        env = wrap(envs)
        check_env_specs(env, seed=0)
        torch.manual_seed(0)
        steps = env.rollout(50, break_when_any_done=False)
        env.close()
        ends = [("next", key) for key in ("observation", "reward", "terminated", "truncated")]
        return [steps[key] for key in ["observation", "action", *ends]]

    factories = [partial(gym.make, name, max_episode_steps=20)] * 3
    torch.testing.assert_close(
        rollout(ringstep.make_vec(prefix + name, 3, max_episode_steps=20, autoreset_mode=mode)),
        rollout(gym.vector.SyncVectorEnv(factories, autoreset_mode=mode)),
    )


def test_torchrl_refuses_next_step_mode():
    with CLASSES["fast"]() as envs, pytest.raises(RuntimeError, match="SAME_STEP or DISABLED"):
        wrap(envs)


def test_the_manual_rolls_out():
    batch = run(snippet_with("torchrl"))["batch"]
    assert batch["next", "observation"].shape == (16, 100, 4)
    assert batch["next", "terminated"].any()
