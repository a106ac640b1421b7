import torch
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

import ringstep
from ringstep.sb3 import as_sb3

torch.set_num_threads(1)  # More threads do not help a network this small.

with ringstep.make_vec("ringstep/CartPole-v1", 16) as envs:
    venv = VecMonitor(as_sb3(envs))  # VecMonitor adds up each episode's rewards.
    model = PPO("MlpPolicy", venv, n_steps=64, batch_size=256, learning_rate=1e-3, seed=0)
    model.learn(2048)  # The tutorial has 60_000.
    model.save("agent")
    mean_return, _ = evaluate_policy(model, venv, n_eval_episodes=16)
    print(f"mean return: {mean_return:.0f}")
