"""PPO for continuous actions in one file. The policy serves half of the envs while the rest step.

Each env fills its own column of the rollout, and its noise is drawn beforehand. So all three ways
to collect give the same data, but for rounding, and only the time differs.
"""

import argparse
import time
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import ringstep

STEPS, EPOCHS, MINIBATCH = 256, 8, 256  # STEPS: of each env, between two updates
GAMMA, LAMBDA, CLIP, LEARNING_RATE, REWARD_SCALE = 0.9, 0.95, 0.2, 2e-3, 0.1


def network(inputs: int, outputs: int) -> nn.Module:
    layers = nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
    return nn.Sequential(*layers)


class Agent(nn.Module):
    def __init__(self, envs: gym.vector.VectorEnv) -> None:
        super().__init__()
        [inputs], [outputs] = envs.single_observation_space.shape, envs.single_action_space.shape
        self.actor, self.critic = network(inputs, outputs), network(inputs, 1)
        self.log_std = nn.Parameter(torch.zeros(outputs))

    def log_prob(self, obs: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        normal = torch.distributions.Normal(self.actor(obs), self.log_std.exp())
        return normal.log_prob(actions).sum(-1)


def tensor(array: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(array, dtype=torch.get_default_dtype())


class Trainer:
    """`envs` is in SameStep mode, so that every step is a transition."""

    def __init__(self, envs: Any, overlap: bool, seed: int = 0) -> None:
        torch.manual_seed(seed)
        self.envs, self.overlap, self.agent = envs, overlap, Agent(envs)
        self.optimizer = torch.optim.Adam(self.agent.parameters(), LEARNING_RATE, eps=1e-5)
        first, _ = envs.reset(seed=seed)
        self.obs = np.zeros((STEPS + 1, *first.shape))  # what each action was chosen for
        self.obs[-1] = first
        self.reached = np.zeros((STEPS, *first.shape))  # where it led, before any reset
        self.actions = np.zeros((STEPS, *envs.action_space.shape))
        self.rewards, self.terminated, self.done = np.zeros((3, STEPS, envs.num_envs))
        self.time = np.zeros(envs.num_envs, int)  # each env's place in the rollout

    def act(self, ids: np.ndarray) -> np.ndarray:
        at, space = (self.time[ids], ids), self.envs.single_action_space
        self.actions[at] += self.agent.actor(tensor(self.obs[at])).numpy()
        return self.actions[at].clip(space.low, space.high).astype(space.dtype)

    def store(self, ids: np.ndarray, obs: Any, rewards: Any, *ends_and_infos: Any) -> None:
        terminated, truncated, infos = ends_and_infos
        at, done = (self.time[ids], ids), terminated | truncated
        self.rewards[at], self.terminated[at], self.done[at] = rewards, terminated, done
        self.reached[at] = self.obs[self.time[ids] + 1, ids] = obs
        for row in done.nonzero()[0]:
            self.reached[self.time[ids[row]], ids[row]] = infos["final_obs"][row]
        self.time[ids] += 1

    @torch.no_grad()
    def collect(self) -> None:
        envs, everyone = self.envs, np.arange(self.envs.num_envs)
        self.obs[0], self.time[:] = self.obs[-1], 0
        self.actions[:] = (torch.randn(self.actions.shape) * self.agent.log_std.exp()).numpy()
        if not self.overlap:
            for _ in range(STEPS):
                self.store(everyone, *envs.step(self.act(everyone)))
            return
        half = max(envs.num_envs // 2, 1)
        envs.send(self.act(everyone))
        while stepping := np.count_nonzero(self.time < STEPS):
            batch = envs.recv(min_envs=min(half, stepping), max_envs=half)
            self.store(*batch)
            if len(ids := batch.env_ids[self.time[batch.env_ids] < STEPS]):
                envs.send(self.act(ids), ids)  # The other half has been stepping meanwhile.

    def update(self) -> None:
        agent, obs, actions = self.agent, tensor(self.obs[:-1]), tensor(self.actions)
        with torch.no_grad():
            old_log_probs, values = agent.log_prob(obs, actions), agent.critic(obs)[..., 0]
            futures = agent.critic(tensor(self.reached))[..., 0] * tensor(1 - self.terminated)
            advantages = tensor(self.rewards) * REWARD_SCALE + GAMMA * futures - values
            for t in reversed(range(STEPS - 1)):
                advantages[t] += GAMMA * LAMBDA * tensor(1 - self.done[t]) * advantages[t + 1]
            returns = advantages + values
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        data = [each.flatten(0, 1) for each in (obs, actions, old_log_probs, advantages, returns)]
        for _ in range(EPOCHS):
            for rows in torch.randperm(self.rewards.size).split(MINIBATCH):
                obs, actions, old_log_probs, advantages, returns = (each[rows] for each in data)
                ratios = (agent.log_prob(obs, actions) - old_log_probs).exp()
                gains = torch.min(
                    ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages
                )
                loss = 0.5 * (agent.critic(obs)[:, 0] - returns).square().mean() - gains.mean()
                self.optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                self.optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="Pendulum-v1")
    parser.add_argument("--collect", choices=["overlap", "lock-step", "sync"], default="overlap")
    parser.add_argument("--updates", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # PyTorch's other threads would spin on the workers' cores.
    if arguments.collect == "sync":
        envs = gym.make_vec(arguments.env, 16, "sync", {"autoreset_mode": "SameStep"})
    else:
        envs = ringstep.make_vec(arguments.env, 16, autoreset_mode="SameStep")
    trainer = Trainer(envs, arguments.collect == "overlap", arguments.seed)
    for update in range(1, arguments.updates + 1):
        start = time.perf_counter()
        trainer.collect()
        trainer.update()
        rate = trainer.rewards.size / (time.perf_counter() - start)
        print(f"update {update}: mean reward {trainer.rewards.mean():.2f}, {rate:.0f} steps/s")
    envs.close()


if __name__ == "__main__":
    main()
