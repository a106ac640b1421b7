"""The contestants on PettingZoo's envs. `env` names one of MPE2's."""

import importlib
from typing import Any

import gymnasium as gym
from gymnasium.vector.utils import batch_space

from contestants import in_two_processes
from ringstep._cli.measure import Sampler, random_actions, stepping


def _factory(env: str) -> Any:
    return importlib.import_module(f"mpe2.{env}.{env}").parallel_env


def parallel_vector_env(env: str, count: int) -> Sampler:
    from ringstep.pettingzoo import ParallelVectorEnv

    envs = ParallelVectorEnv([_factory(env)] * count)
    envs.reset(seed=0)
    space = gym.spaces.Dict({agent: envs.action_space(agent) for agent in envs.possible_agents})
    return stepping(envs.step, random_actions(space, count), count)


def supersuit(env: str, count: int) -> Sampler:
    import supersuit

    one = supersuit.pettingzoo_env_to_vec_env_v1(_factory(env)())
    envs = supersuit.concat_vec_envs_v1(one, count, num_cpus=2)
    envs.reset(seed=0)
    rows = batch_space(one.action_space, envs.num_envs)
    return stepping(envs.step, random_actions(rows, envs.num_envs), count)


def bare_lock_step(env: str, count: int) -> Sampler:
    def build(seeds: range) -> Any:
        envs = [_factory(env)() for _ in seeds]
        for seed, each in zip(seeds, envs, strict=True):
            each.reset(seed=seed)

        def step(actions: Any) -> None:
            for each in envs:
                if each.agents:
                    each.step(actions)
                else:
                    each.reset()  # It counts as a step, as in ringstep's default mode.

        space = gym.spaces.Dict({agent: envs[0].action_space(agent) for agent in envs[0].agents})
        return step, random_actions(space, 1)

    return in_two_processes(build, count)
