"""Contestants that measure something other than a loop of steps."""

import functools
import os
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from gymnasium.vector import SyncVectorEnv

import ringstep
from contestants import open_vec_env, open_vector_env, settle
from reporting.results import ROOT
from ringstep._cli.measure import Sampler, lock_step, random_actions
from workloads import OverTable, factory


def ppo(env: str, count: int, kind: str) -> Sampler:
    """Env-steps a second over one rollout and its update."""
    from stable_baselines3 import PPO

    envs = open_vec_env(kind, env, count)
    # The rollout's length changes the length of a sample, not the shares of stepping and learning.
    model = PPO("MlpPolicy", envs, n_steps=256, batch_size=1024, n_epochs=4, seed=0, device="cpu")
    steps = model.n_steps * count

    def sample(_seconds: float) -> float:
        start = time.perf_counter()
        model.learn(steps, reset_num_timesteps=False)
        return steps / (time.perf_counter() - start)

    sample(0)
    return sample


def single_file_ppo(env: str, count: int, kind: str, learns: bool, **options: Any) -> Sampler:
    """Env-steps a second of the example's collection, and if it `learns` of its update too."""
    import torch

    torch.set_num_threads(1)
    factories = [factory(env)] * count
    if kind == "Sync":
        envs = SyncVectorEnv(factories, autoreset_mode="SameStep")
    else:
        envs = ringstep.ShmVectorEnv(factories, autoreset_mode="SameStep", **options)
    example = runpy.run_path(str(ROOT / "examples" / "trainers" / "overlapped_ppo.py"))
    trainer = example["Trainer"](envs, overlap=kind == "overlapped")

    def sample(_seconds: float) -> float:
        start = time.perf_counter()
        trainer.collect()
        if learns:
            trainer.update()
        return trainer.rewards.size / (time.perf_counter() - start)

    sample(0)
    return sample


def update_time(env: str, count: int, kind: str) -> Sampler:
    """The mean milliseconds of a PyTorch update that begins the moment a step has ended."""
    import torch
    from torch import nn

    envs = open_vector_env(kind, env, count)
    envs.reset(seed=0)
    actions = envs.action_space.sample()
    network = nn.Sequential(
        nn.Linear(64, 256), nn.Tanh(), nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 1)
    )
    optimizer = torch.optim.Adam(network.parameters())
    inputs = torch.randn(512, 64)

    def update() -> float:
        envs.step(actions)
        start = time.perf_counter()
        optimizer.zero_grad()
        network(inputs).square().mean().backward()
        optimizer.step()
        return time.perf_counter() - start

    def sample(seconds: float) -> float:
        update()
        times = [update()]
        while sum(times) < seconds:
            times.append(update())
        return 1e3 * sum(times) / len(times)

    return sample


def _family() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children()]


def _cpu_seconds(pids: list[int]) -> float:
    # The usual counters tick only every 10 ms.
    threads = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    if not threads:
        raise RuntimeError("this kernel has no /proc/PID/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) * 1e-9


def idle_load(env: str, count: int) -> Sampler:
    """The percentage of a core that the workers use, from 50 ms after the last step."""
    step = lock_step(open_vector_env("ringstep", env, count))
    workers = [process.pid for process in _family() if process.pid != os.getpid()]

    def sample(seconds: float) -> float:
        step(0.02)
        time.sleep(0.05)
        used, start = _cpu_seconds(workers), time.perf_counter()
        time.sleep(2 * seconds)
        return 100 * (_cpu_seconds(workers) - used) / (time.perf_counter() - start)

    return sample


def cost_per_env(env: str, count: int) -> Callable[[float], list[float]]:
    """Nanoseconds to open an env, nanoseconds to step it, and its bytes. Good for one sample.

    What a pool of two envs costs to open and to keep is taken off: that is the interpreters.
    """

    def measure(size: int, seconds: float) -> tuple[float, float, int]:
        start = time.perf_counter()
        with open_vector_env("ringstep", env, size) as envs:
            envs.reset(seed=0)
            opening = time.perf_counter() - start
            settle(envs.step, random_actions(envs.action_space, size))
            rate = lock_step(envs)(seconds)
            return opening, rate, _family_bytes()

    def sample(seconds: float) -> list[float]:
        fixed_opening, _, fixed_memory = measure(2, 0)
        opening, rate, memory = measure(count, 2 * seconds)
        return [
            1e9 * (opening - fixed_opening) / count,
            1e9 / rate,
            (memory - fixed_memory) / count,
        ]

    return sample


def _family_bytes() -> int:
    return sum(each.memory_full_info().pss for each in _family())


def opening(env: str, count: int, kind: str) -> Callable[[float], list[float]]:
    """Seconds to open and reset, and the megabytes that this adds. Good for one sample."""
    factory(env)().close()  # The simulator's import would hide the difference.

    def sample(_seconds: float) -> list[float]:
        memory, start = _family_bytes(), time.perf_counter()
        envs = open_vector_env(kind, env, count)
        envs.reset(seed=0)
        figures = [time.perf_counter() - start, (_family_bytes() - memory) / 1e6]
        envs.close()
        return figures

    return sample


def over_table(env: str, count: int) -> Callable[[float], list[float]]:
    """Seconds to open envs over one table of 500 MB, and how many copies of it that adds.

    `env` is "array" or "data frame". Good for one sample.
    """
    table = values = np.random.default_rng(0).random((6_250_000, 10))
    if env == "data frame":
        import pandas as pd

        table = pd.DataFrame(values)

    def sample(_seconds: float) -> list[float]:
        factories = [functools.partial(OverTable, table) for _ in range(count)]
        memory, start = _family_bytes(), time.perf_counter()
        with ringstep.ShmVectorEnv(factories) as envs:
            seconds = time.perf_counter() - start
            envs.reset()
            return [seconds, (_family_bytes() - memory) / values.nbytes]

    return sample
