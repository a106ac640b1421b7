import gymnasium as gym
import numpy as np


class Room(gym.Env):
    def __init__(self, outside=5.0):
        self.observation_space = gym.spaces.Box(-50, 50, (1,), np.float32)
        self.action_space = gym.spaces.Discrete(2)  # the heater: off or on
        self.outside = outside

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)  # This seeds self.np_random.
        self.degrees, self.steps = self.np_random.uniform(15, 25), 0
        return np.array([self.degrees], np.float32), {}

    def step(self, action):
        self.degrees += action + 0.03 * (self.outside - self.degrees)
        self.degrees += self.np_random.normal(0, 0.1)
        self.steps += 1
        reward = -abs(self.degrees - 20)
        return np.array([self.degrees], np.float32), reward, False, self.steps >= 100, {}
