"""16 simple_spread envs on two processes. Prints each peer's env-steps a second, as JSON."""

import argparse
import contextlib
import json
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import gymnasium as gym
import supersuit
from gymnasium.vector.utils import batch_space
from mpe2.simple_spread.simple_spread import parallel_env

from arena import alternate
from ringstep._cli.measure import Sampler, random_actions, stepping
from ringstep.pettingzoo import ParallelVectorEnv

ENVS = 16
_own: list[Sampler] = []  # in a free-running process


def _build_own_envs(core: int) -> None:
    os.sched_setaffinity(0, {core})
    envs = [parallel_env() for _ in range(ENVS // 2)]
    for index, env in enumerate(envs):
        env.reset(seed=core * ENVS + index)

    def step(actions: Any) -> None:
        for env in envs:
            if env.agents:
                env.step(actions)
            else:
                env.reset()  # It counts as a step, as in ringstep's default mode.

    space = gym.spaces.Dict({agent: envs[0].action_space(agent) for agent in envs[0].agents})
    _own.append(stepping(step, random_actions(space, 1), len(envs)))


def _sample_own_envs(seconds: float) -> float:
    return _own[0](seconds)


def free_running(stack: contextlib.ExitStack) -> Sampler:
    """Two processes, each with a core and half of the envs, that wait for nobody."""
    cores = sorted(os.sched_getaffinity(0))
    processes = [
        stack.enter_context(ProcessPoolExecutor(1, initializer=_build_own_envs, initargs=(core,)))
        for core in (cores[0], cores[-1])
    ]

    def sample(seconds: float) -> float:
        running = [process.submit(_sample_own_envs, seconds) for process in processes]
        return sum(each.result() for each in running)

    sample(0)  # Waits until the envs are built.
    return sample


def with_supersuit(stack: contextlib.ExitStack) -> Sampler:
    one = supersuit.pettingzoo_env_to_vec_env_v1(parallel_env())
    envs = supersuit.concat_vec_envs_v1(one, ENVS, num_cpus=2)
    stack.callback(envs.close)
    envs.reset(seed=0)
    rows = batch_space(one.action_space, envs.num_envs)
    return stepping(envs.step, random_actions(rows, envs.num_envs), ENVS)


def with_ringstep(stack: contextlib.ExitStack) -> Sampler:
    envs = stack.enter_context(ParallelVectorEnv([parallel_env] * ENVS, num_workers=2))
    envs.reset(seed=0)
    space = gym.spaces.Dict({agent: envs.action_space(agent) for agent in envs.possible_agents})
    return stepping(envs.step, random_actions(space, ENVS), ENVS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one short sample of each")
    rounds, seconds = (1, 0.2) if parser.parse_args().quick else (21, 0.8)
    with contextlib.ExitStack() as stack:
        # Those that fork come first, so that they inherit no pool.
        samplers = {
            "SuperSuit": with_supersuit(stack),
            "ideal": free_running(stack),
            "ringstep": with_ringstep(stack),
        }
        print(json.dumps(alternate(samplers, rounds, seconds, lambda: None)))


if __name__ == "__main__":
    main()
