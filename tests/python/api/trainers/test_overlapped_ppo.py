"""The single-file PPO learns, and learns the same however it collects."""

import re

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from trainer_examples import (
    names_of,
    one_torch_thread,
    output_of,
)

EXAMPLE = "overlapped_ppo.py"


@pytest.mark.heavy
def test_the_example_learns(tmp_path):
    rewards = list(map(float, re.findall(r"mean reward (\S+),", output_of(EXAMPLE, tmp_path))))
    assert rewards[0] < -5 and max(rewards[-3:]) > -3


@pytest.fixture
def torch():
    """In float64, where rounding that depends on a batch's size cannot hide a wrong row."""
    import torch

    torch.set_default_dtype(torch.float64)
    with one_torch_thread():
        yield torch
    torch.set_default_dtype(torch.float32)


def test_every_way_to_collect_ends_with_the_weights_of_sync_vector_env(torch):
    trainer_class = names_of(EXAMPLE).Trainer

    def trained(envs, overlap):
        trainer = trainer_class(envs, overlap)
        weights = []
        for _ in range(2):
            trainer.collect()
            trainer.update()
            weights.append(torch.nn.utils.parameters_to_vector(trainer.agent.parameters()))
        assert (
            0 < trainer.terminated.sum() < trainer.done.sum() and (weights[0] != weights[1]).any()
        )
        return weights[1].detach().numpy()

    make = [lambda: gym.make("InvertedPendulum-v5", max_episode_steps=8)] * 5
    expected = trained(gym.vector.SyncVectorEnv(make, autoreset_mode="SameStep"), False)
    with ringstep.ShmVectorEnv(make, autoreset_mode="SameStep", num_workers=2) as envs:
        np.testing.assert_array_equal(trained(envs, False), expected)
        np.testing.assert_allclose(trained(envs, True), expected, atol=1e-7)
