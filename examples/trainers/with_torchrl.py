"""Trains CartPole with TorchRL's collector and PPO loss."""

import numpy as np
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import EnvBase, GymWrapper
from torchrl.modules import MLP, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import ringstep


def make_networks(seed: int) -> nn.ModuleDict:
    torch.manual_seed(seed)
    return nn.ModuleDict(
        {"actor": MLP(4, 2, num_cells=[64, 64]), "critic": MLP(4, 1, num_cells=[64, 64])}
    )


def train(env: EnvBase, networks: nn.ModuleDict, steps: int) -> None:
    """Takes `steps` steps of all envs together. The collector then closes `env`."""
    actor = ProbabilisticActor(
        TensorDictModule(networks["actor"], in_keys=["observation"], out_keys=["logits"]),
        in_keys=["logits"],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    critic = ValueOperator(networks["critic"])
    add_advantages = GAE(gamma=0.99, lmbda=0.95, value_network=critic)
    ppo = ClipPPOLoss(actor, critic, entropy_bonus=False, normalize_advantage=True)
    optimizer = torch.optim.Adam(networks.parameters(), lr=1e-3)

    collector = Collector(
        env, actor, frames_per_batch=1024, total_frames=steps, auto_register_policy_transforms=False
    )
    for batch in collector:
        with torch.no_grad():
            transitions = add_advantages(batch).reshape(-1)
        for _ in range(4):
            for rows in torch.randperm(len(transitions)).split(256):
                losses = ppo(transitions[rows])
                optimizer.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"]).backward()
                optimizer.step()


def mean_return(networks: nn.ModuleDict) -> float:
    @torch.no_grad()
    def act(obs: np.ndarray) -> np.ndarray:
        logits = networks["actor"](torch.tensor(obs))
        return torch.distributions.Categorical(logits=logits).sample().numpy()

    with ringstep.make_vec("CartPole-v1", 16) as envs:
        episodes = ringstep.run_episodes(envs, act, 32, seed=1000)
    return float(np.mean([episode.rewards.sum() for episode in episodes]))


def main(seed: int = 0) -> None:
    torch.set_num_threads(1)  # PyTorch's other threads would spin on the workers' cores.
    networks = make_networks(seed)
    print(f"mean return before: {mean_return(networks):.1f}")
    # TorchRL resets each finished env itself, and refuses the default mode, NextStep.
    with ringstep.make_vec("CartPole-v1", 16, autoreset_mode="Disabled") as envs:
        env = GymWrapper(envs, categorical_action_encoding=True)
        env.set_seed(seed)
        train(env, networks, steps=40 * 1024)
    print(f"mean return after: {mean_return(networks):.1f}")


if __name__ == "__main__":
    main()
