"""PettingZoo envs for the tests."""

import os

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from on_system import SIGKILL


def spread():
    from mpe2.simple_spread.simple_spread import parallel_env

    return parallel_env(max_cycles=6)


def adversary():
    from mpe2.simple_adversary.simple_adversary import parallel_env

    return parallel_env(max_cycles=6, continuous_actions=True)


def zombies():
    from pettingzoo.butterfly.knights_archers_zombies.knights_archers_zombies import parallel_env

    return parallel_env(spawn_delay=2, max_zombies=12, line_death=True, max_cycles=150)


class Party(ParallelEnv):
    """The host is there from the start. Guests come and go at random, and 7 is never invited."""

    possible_agents = ("host", "early", "late", 7)
    music = "jazz"

    def __init__(self):
        self.metadata = {}
        self.agents = []
        self._random = np.random.default_rng()

    def observation_space(self, agent):
        return spaces.Dict(time=spaces.Box(0, 99, (2,)), mood=spaces.Discrete(4))

    def action_space(self, agent):
        return spaces.Discrete(3)

    def _see(self, agent, action):
        time = np.array([self._time + 1, self.possible_agents.index(agent)], np.float32)
        return {"time": time, "mood": action + 1}

    def reset(self, seed=None, options=None):
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self._time, self.agents = 0, ["host"]
        self._comes = {"early": 1, "late": self._random.integers(2, 4)}
        self._goes = {agent: self._random.integers(4, 9) for agent in ("host", "early", "late")}
        return {"host": self._see("host", 0)}, {"host": {"theme": (options or {}).get("theme", 0)}}

    def step(self, actions):
        assert list(actions) == self.agents, "only those who are present may act"
        if getattr(self, "doomed", None) == os.getpid():
            os.kill(os.getpid(), SIGKILL)
        self._time += 1
        here = self.agents + [agent for agent, time in self._comes.items() if time == self._time]
        gone = {agent: self._time >= self._goes[agent] for agent in here}
        self.agents = [agent for agent in here if not gone[agent]]
        return (
            {agent: self._see(agent, actions.get(agent, 0)) for agent in here},
            {agent: self._time + int(actions.get(agent, 0)) / 4 for agent in here},
            {agent: gone[agent] and agent != "late" for agent in here},
            {agent: gone[agent] and agent == "late" for agent in here},
            {agent: {"time": self._time} for agent in here},
        )

    def state(self):
        return np.array([self._time, len(self.agents)])


class Quiz(ParallelEnv):
    """Each agent scores by naming the number that it alone sees. The second leaves halfway."""

    possible_agents = ("first", "second")

    def __init__(self):
        self.metadata = {}

    def observation_space(self, agent):
        return spaces.Discrete(3)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def _ask(self):
        self._asked = {agent: self._random.integers(3) for agent in self.agents}
        return self._asked

    def reset(self, seed=None, options=None):
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self._time, self.agents = 0, list(self.possible_agents)
        return self._ask(), {}

    def step(self, actions):
        self._time += 1
        rewards = {agent: float(actions[agent] == self._asked[agent]) for agent in self.agents}
        observations = self._ask()
        ended = {agent: self._time == (8 if agent == "first" else 4) for agent in self.agents}
        self.agents = [agent for agent in self.agents if not ended[agent]]
        return observations, rewards, ended, {}, {}


class TimedQuiz(Quiz):
    """Its observations have the time too, under a key that is no agent's."""

    def _ask(self):
        return super()._ask() | {"common": np.array([self._time])}
