"""The vectorizers under comparison. Each function opens one and returns its sampler.

They run in a process of their own (see arena.py), whose end is their clean-up. against.py asks an
older checkout for `contestants.vector_env`, so that function must keep this module's name.
"""

import functools
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

import ringstep
from ringstep._cli.measure import Sampler, lock_step, random_actions, stepping
from workloads import factory


def open_vector_env(kind: str, env: str, count: int, **options: Any) -> VectorEnv[Any, Any, Any]:
    if kind == "ringstep":
        native = env.startswith("ringstep/")
        return ringstep.make_vec(env if native else factory(env), count, **options)
    if kind == "hosted":
        return ringstep.make_vec(env, count, vectorization_mode="vector_entry_point")
    if kind == "NumPy":
        return gym.make_vec(env, count, vectorization_mode="vector_entry_point")
    vector_class = {
        "Sync": gym.vector.SyncVectorEnv,
        "Async": gym.vector.AsyncVectorEnv,
        "drop-in": ringstep.AsyncVectorEnv,
    }[kind]
    return vector_class([factory(env)] * count)


def settle(step: Callable[[Any], Any], actions: Iterator[Any]) -> None:
    """Takes a pool past its first steps, in which Python envs are checked for shared state.

    Thousands of envs would spend a whole sample in those, at half of their later speed.
    """
    for _ in range(40):
        step(next(actions))


def open_vec_env(kind: str, env: str, count: int) -> Any:
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

    from ringstep import sb3

    if kind == "native":
        return sb3.as_sb3(ringstep.make_vec(f"ringstep/{env}", count))
    factories = [factory(env)] * count
    if kind in ("SubprocVecEnv", "drop-in"):
        # Forked workers step as fast as the default's, and need not each import PyTorch first.
        return (sb3.SubprocVecEnv if kind == "drop-in" else SubprocVecEnv)(
            factories, start_method="fork"
        )
    return {"DummyVecEnv": DummyVecEnv, "ringstep": sb3.ShmVecEnv}[kind](factories)


def vector_env(env: str, count: int, kind: str, **options: Any) -> Sampler:
    return lock_step(open_vector_env(kind, env, count, **options))


def vec_env(env: str, count: int, kind: str) -> Sampler:
    envs = open_vec_env(kind, env, count)
    envs.seed(0)
    envs.reset()
    actions = random_actions(batch_space(envs.action_space, count), count)
    return stepping(envs.step, actions, count)


def with_policy(env: str, count: int, kind: str) -> Sampler:
    """The caller computes for 200 µs between steps."""
    envs = open_vector_env(kind, env, count)
    envs.reset(seed=0)

    def step(actions: Any) -> Any:
        end = time.perf_counter() + 200e-6
        while time.perf_counter() < end:
            pass
        return envs.step(actions)

    return stepping(step, random_actions(envs.action_space, count), count)


def with_storing(env: str, count: int, kind: str) -> Sampler:
    """The caller copies every batch of observations, as a rollout buffer does."""
    envs = open_vector_env(kind, env, count)
    stored = envs.reset(seed=0)[0].copy()
    actions = random_actions(envs.action_space, count)
    return stepping(lambda batch: np.copyto(stored, envs.step(batch)[0]), actions, count)


def beside_busy_processes(env: str, count: int, kind: str, processes: int) -> Sampler:
    sampler = vector_env(env, count, kind)
    for _ in range(processes):
        subprocess.Popen([sys.executable, "-c", "while True: pass"])
    return sampler


def first_ready(env: str, count: int, num_workers: int) -> Sampler:
    envs = ringstep.make_vec(factory(env), count, num_workers=num_workers)
    envs.send_reset(seed=0)
    actions = random_actions(envs.action_space, count)

    def run(seconds: float) -> float:
        steps, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            ids = envs.recv().env_ids
            envs.send(next(actions)[ids], ids)
            steps += len(ids)
        return steps / elapsed

    def sample(seconds: float) -> float:
        run(seconds / 5)  # Takes the results that piled up since the last sample.
        return run(seconds)

    return sample


Build = Callable[[range], tuple[Callable[[Any], None], Iterator[Any]]]
"""Makes an env for each seed. Gives a function that steps them all, and actions for it."""


def take_core(side: int, count: int) -> range:
    """Pins process 0 or 1, and gives the seeds of its `count` envs."""
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[side]})
    return range(side * count, (side + 1) * count)


def _step_and_meet(build: Build, count: int, side: int, caller: Connection, steps: Any) -> None:
    step_own, actions = build(take_core(side, count))

    def step(actions: Any) -> None:
        step_own(actions)
        steps[side] += 1
        while steps[1 - side] < steps[side]:
            pass

    sample = stepping(step, actions, count)
    while True:
        rate = sample(caller.recv())
        steps[side] = sys.maxsize  # The other's sample may have a step to go.
        caller.send(rate)


def in_two_processes(build: Build, count: int) -> Sampler:
    """Each has a core and half of the envs. They spin for each other after every step.

    They deliver no results, so no lock-step batch could be faster.
    """
    pipes, steps = [], multiprocessing.RawArray("q", 2)
    for side in range(2):
        ours, theirs = multiprocessing.Pipe()
        arguments = build, count // 2, side, theirs, steps
        multiprocessing.get_context("fork").Process(target=_step_and_meet, args=arguments).start()
        theirs.close()
        pipes.append(ours)

    def sample(seconds: float) -> float:
        steps[:] = [0, 0]
        for pipe in pipes:
            pipe.send(seconds)
        return sum(pipe.recv() for pipe in pipes)

    sample(0)  # Waits until the envs are built.
    return sample


def bare_envs(env: str, seeds: range) -> tuple[Callable[[Any], None], Iterator[Any]]:
    """A Build, once it has `env`."""
    envs, ended = [factory(env)() for _ in seeds], [False] * len(seeds)
    for seed, each in zip(seeds, envs, strict=True):
        each.reset(seed=seed)

    def step(actions: Any) -> None:
        for index, action in enumerate(actions):
            if ended[index]:
                envs[index].reset()
                ended[index] = False
            else:
                _, _, terminated, truncated, _ = envs[index].step(action)
                ended[index] = terminated or truncated

    return step, random_actions(batch_space(envs[0].action_space, len(envs)), len(envs))


def bare_lock_step(env: str, count: int) -> Sampler:
    return in_two_processes(functools.partial(bare_envs, env), count)
