"""From README.md."""

import gymnasium as gym

import ringstep

# As with the original, some systems need this guard. ShmVectorEnv takes the same list, without it.
if __name__ == "__main__":
    with ringstep.AsyncVectorEnv([lambda: gym.make("CartPole-v1")] * 16) as envs:
        obs, infos = envs.reset(seed=0)
        episodes = 0
        for _ in range(1000):
            obs, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
            episodes += (terminated | truncated).sum()
        envs.envs[3].unwrapped.gravity = 3.7  # reaches the env in its worker
    print(f"{episodes} episodes")
