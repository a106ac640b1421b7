import gymnasium as gym
from stable_baselines3 import PPO

model = PPO.load("agent")
env = gym.make("ringstep:ringstep/CartPole-v1", render_mode="rgb_array")
with gym.wrappers.RecordVideo(env, "videos") as env:
    obs, info = env.reset(seed=0)
    done = False
    while not done:
        action, _ = model.predict(obs, deterministic=True)
        obs, reward, terminated, truncated, info = env.step(action)
        done = terminated or truncated
