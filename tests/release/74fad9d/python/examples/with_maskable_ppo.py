"""Trains sb3-contrib's MaskablePPO to pack a knapsack, choosing only among items that fit."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv

from ringstep.sb3 import ShmVecEnv

WEIGHTS = np.array([1, 2, 2, 3, 3, 4, 5, 6, 7, 8])
VALUES = np.array([0.1, 0.9, 0.1, 1.0, 0.2, 1.2, 0.3, 0.2, 0.4, 0.3])


class Knapsack(gym.Env):
    """An action packs an item, and earns its value. The episode ends when no other item fits."""

    def __init__(self) -> None:
        self.action_space = gym.spaces.Discrete(len(WEIGHTS))
        self.observation_space = gym.spaces.Box(0, 1, (len(WEIGHTS) + 1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.room = int(self.np_random.integers(8, 15))
        self.packed = np.zeros(len(WEIGHTS), bool)
        return self.observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        if not self.action_masks()[action]:
            raise ValueError(f"item {action} is packed already, or does not fit")
        self.packed[action] = True
        self.room -= WEIGHTS[action]
        return self.observe(), float(VALUES[action]), not self.action_masks().any(), False, {}

    def action_masks(self) -> np.ndarray:
        """MaskablePPO calls this before each step, and takes only actions that are True."""
        return ~self.packed & (self.room >= WEIGHTS)

    def observe(self) -> np.ndarray:
        return np.append(self.packed, self.room / 14).astype(np.float32)


def make_model(venv: VecEnv, seed: int) -> MaskablePPO:
    options = {"n_steps": 64, "batch_size": 128, "n_epochs": 4, "learning_rate": 2e-3}
    return MaskablePPO("MlpPolicy", venv, seed=seed, device="cpu", **options)


def mean_return(model: MaskablePPO, venv: VecEnv) -> float:
    mean, _ = evaluate_policy(model, venv, n_eval_episodes=200, deterministic=False)
    return float(mean)


def main(seed: int = 0) -> None:
    torch.set_num_threads(1)  # PyTorch's other threads would spin on the workers' cores.
    with make_vec_env(Knapsack, 8, vec_env_cls=ShmVecEnv) as venv:
        model = make_model(venv, seed)
        print(f"mean return before: {mean_return(model, venv):.2f}")
        model.learn(20 * 512)
        print(f"mean return after: {mean_return(model, venv):.2f}")


if __name__ == "__main__":
    main()
