"""Trains CartPole with Tianshou's DQN. With --async, it collects from the first envs to finish."""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import AsyncCollector, Collector, VectorReplayBuffer
from tianshou.env import BaseVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

from ringstep.tianshou import TianshouVectorEnv


class MendedAsyncCollector(AsyncCollector):
    """For a policy without a hidden state, on which Tianshou 2.1's class fails with any envs."""

    def _compute_action_policy_hidden(self, **given: Any) -> Any:
        batch = super()._compute_action_policy_hidden(**given | {"last_hidden_state_RH": None})
        batch.hidden_state = batch.policy_entry.unused = np.zeros(len(batch.act))
        if self._current_policy_in_all_envs_E is None:  # It would keep each action as one float.
            self._current_action_in_all_envs_EA = np.zeros_like(batch.act)
        return batch


def make_env() -> gym.Env:
    return gym.make("CartPole-v1")


def make_agent(envs: BaseVectorEnv, seed: int) -> DQN:
    np.random.seed(seed)
    torch.manual_seed(seed)
    envs.seed(seed)
    actions = envs.action_space[0]
    network = Net(
        state_shape=envs.observation_space[0].shape, action_shape=actions.n, hidden_sizes=[64, 64]
    )
    return DQN(
        policy=DiscreteQLearningPolicy(model=network, action_space=actions, eps_training=0.1),
        optim=AdamOptimizerFactory(lr=1e-3),
        gamma=0.95,
        n_step_return_horizon=3,
        target_update_freq=100,
    )


def train(envs: BaseVectorEnv, agent: DQN, steps: int) -> None:
    kind = MendedAsyncCollector if envs.is_async else Collector
    collector = kind(agent, envs, VectorReplayBuffer(20_000, len(envs)), exploration_noise=True)
    agent.run_training(
        OffPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=32,
            update_step_num_gradient_steps_per_sample=0.2,
            show_progress=False,
            verbose=False,
        )
    )


def mean_return(agent: DQN) -> float:
    with TianshouVectorEnv([make_env] * 8) as envs:
        envs.seed(1000)
        stats = Collector(agent, envs).collect(n_episode=8, reset_before_collect=True)
    return float(stats.returns.mean())


def main(seed: int = 0) -> None:
    torch.set_num_threads(1)  # PyTorch's other threads would spin on the workers' cores.
    with TianshouVectorEnv([make_env] * 8, wait_num=4 if "--async" in sys.argv else None) as envs:
        agent = make_agent(envs, seed)
        print(f"mean return before: {mean_return(agent):.1f}")
        train(envs, agent, steps=8_000)
    print(f"mean return after: {mean_return(agent):.1f}")


if __name__ == "__main__":
    main()
