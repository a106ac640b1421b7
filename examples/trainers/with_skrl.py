"""Trains CartPole with skrl's PPO."""

from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from skrl.agents.torch.ppo import PPO, PPO_CFG
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import Model
from skrl.trainers.torch import SequentialTrainer
from skrl.utils import set_seed
from skrl.utils.model_instantiators.torch import categorical_model, deterministic_model

import ringstep


class FinalObsPPO(PPO):
    """Values an episode that the time limit cut short by its own last observation.

    skrl does not read `final_obs`, so it would use the first observation of the next episode.
    """

    def record_transition(self, **step: Any) -> None:
        step["truncated"] = step["truncated"] & ~step["terminated"]
        # A copy, since the trainer chooses the next actions from the original.
        step["next_observations"] = step["next_observations"].clone()
        for i in np.flatnonzero(step["infos"].get("_final_obs", [])):
            step["next_observations"][i] = torch.tensor(step["infos"]["final_obs"][i])
        super().record_transition(**step)


def make_models(envs: VectorEnv, seed: int) -> dict[str, Model]:
    set_seed(seed)  # wrap_env also takes the seed of its first reset from this.
    layers = {"name": "net", "input": "OBSERVATIONS", "layers": [64, 64], "activations": "tanh"}
    common = {
        "observation_space": envs.single_observation_space,
        "action_space": envs.single_action_space,
        "network": [layers],
    }
    models = {
        "policy": categorical_model(**common, output="ACTIONS"),
        "value": deterministic_model(**common, output="ONE"),
    }
    for role, model in models.items():
        model.init_state_dict(role=role)
    return models


def train(envs: VectorEnv, models: dict[str, Model], steps: int) -> None:
    """Takes `steps` steps of all envs together. `envs` is in SameStep mode."""
    env = wrap_env(envs)
    cfg = PPO_CFG(rollouts=64, learning_epochs=4, mini_batches=4, time_limit_bootstrap=True)
    cfg.discount_factor, cfg.value_clip, cfg.grad_norm_clip = 0.98, 0, 0
    cfg.experiment.write_interval = cfg.experiment.checkpoint_interval = 0  # Write no files.
    agent = FinalObsPPO(
        models=models,
        memory=RandomMemory(memory_size=cfg.rollouts, num_envs=env.num_envs),
        observation_space=env.observation_space,
        action_space=env.action_space,
        cfg=cfg,
    )
    options = {"headless": True, "disable_progressbar": True, "close_environment_at_exit": False}
    options["timesteps"] = steps // env.num_envs
    SequentialTrainer(env=env, agents=agent, cfg=options).train()


def mean_return(policy: Model) -> float:
    @torch.no_grad()
    def act(obs: np.ndarray) -> np.ndarray:
        actions, _ = policy.act({"observations": torch.tensor(obs, device=policy.device)})
        return actions.cpu().numpy().ravel()

    with ringstep.make_vec("CartPole-v1", 16) as envs:
        episodes = ringstep.run_episodes(envs, act, 32, seed=1000)
    return float(np.mean([episode.rewards.sum() for episode in episodes]))


def main(seed: int = 0) -> None:
    torch.set_num_threads(1)  # PyTorch's other threads would spin on the workers' cores.
    # skrl learns from every step, so in NextStep mode it would learn from the resets too.
    with ringstep.make_vec("CartPole-v1", 16, autoreset_mode="SameStep") as envs:
        models = make_models(envs, seed)
        print(f"mean return before: {mean_return(models['policy']):.1f}")
        train(envs, models, steps=50 * 1024)
    print(f"mean return after: {mean_return(models['policy']):.1f}")


if __name__ == "__main__":
    main()
