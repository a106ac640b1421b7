"""From docs/native-envs.md."""

import gymnasium as gym

import ringstep

envs = ringstep.make_vec("ringstep/CartPole-v1", 4096, precision="float32")
envs.set_attr("gravity", 3.7)  # or a list, with one value per env


env = gym.make("ringstep:ringstep/Pendulum-v1")  # one env, in this process
env.unwrapped.g = 1.62

pool = gym.make_vec("ringstep:ringstep/Pendulum-v1", 64, num_workers=1)  # as ringstep.make_vec

ants = ringstep.make_vec("ringstep/Ant-v5", 16, ctrl_cost_weight=0.1, healthy_z_range=(0.3, 1.0))
obs, infos = ants.reset(seed=0)
obs, rewards, terminated, truncated, infos = ants.step(ants.action_space.sample())
speeds = infos["x_velocity"]
