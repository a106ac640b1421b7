"""With one seed, training on ShmVecEnv ends with the very weights that DummyVecEnv gives."""

import copy
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv

from ringstep.sb3 import ShmVecEnv
from sb3_envs import Reach, scripted
from sb3_support import trained_weights

# The time limits are short, so that values are bootstrapped from terminal observations.
CARTPOLES = [partial(gym.make, "CartPole-v1", max_episode_steps=15)] * 4
PENDULUMS = [partial(gym.make, "Pendulum-v1", max_episode_steps=15)] * 4
IMAGES = scripted(4, observations=spaces.Box(0, 255, (64, 64, 3), np.uint8))
SCALAR_ACTIONS = scripted(4, actions=spaces.Box(-1, 1, ()))

SMALL = {"seed": 0, "policy_kwargs": {"net_arch": [16]}}
ON_POLICY = {"n_steps": 32, "batch_size": 64, "n_epochs": 2, **SMALL}
OFF_POLICY = {"buffer_size": 500, "learning_starts": 160, "batch_size": 32, **SMALL}
FLAT = {"policy_kwargs": {"net_arch": [4], "features_extractor_class": FlattenExtractor}}
HER = {"replay_buffer_class": HerReplayBuffer, "replay_buffer_kwargs": {"copy_info_dict": True}}

RUNS = {
    "PPO": (CARTPOLES, partial(PPO, "MlpPolicy", **ON_POLICY)),
    "A2C": (CARTPOLES, partial(A2C, "MlpPolicy", **SMALL)),
    "DQN": (CARTPOLES, partial(DQN, "MlpPolicy", target_update_interval=40, **OFF_POLICY)),
    "SAC": (PENDULUMS, partial(SAC, "MlpPolicy", **OFF_POLICY)),
    "TD3": (PENDULUMS, partial(TD3, "MlpPolicy", **OFF_POLICY)),
    "SAC with HER": ([Reach] * 4, partial(SAC, "MultiInputPolicy", **HER, **OFF_POLICY)),
    "PPO on leased images": (IMAGES, partial(PPO, "CnnPolicy", **ON_POLICY | FLAT)),
    "PPO with a scalar action": (SCALAR_ACTIONS, partial(PPO, "MlpPolicy", **ON_POLICY)),
}


@pytest.mark.parametrize("name", RUNS)
def test_training_ends_with_the_same_weights(name):
    env_fns, make_model = RUNS[name]

    def train(venv):
        return trained_weights(copy.deepcopy(make_model)(venv), 256)  # SB3 edits its keywords.

    with ShmVecEnv(env_fns, num_workers=2) as venv:
        assert np.array_equal(train(venv), train(DummyVecEnv(env_fns)))
