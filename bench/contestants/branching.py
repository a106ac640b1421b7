"""The contestants for snapshots and rollouts. Each function returns its sampler."""

import itertools
import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import psutil
from gymnasium.vector.utils import batch_space

from contestants import bare_envs, open_vector_env, take_core
from ringstep._cli.measure import Sampler, random_actions, stepping
from workloads import factory

STEPS = 100


def plans(space: Any, count: int, steps: int = STEPS) -> Any:
    """Without end, the actions of whole rollouts."""
    actions = random_actions(space, count)
    return itertools.cycle([np.array(list(itertools.islice(actions, steps))) for _ in range(3)])


def _opened(env: str, count: int, **options: Any) -> Any:
    envs = open_vector_env("ringstep", env, count, **options)
    envs.reset(seed=0)
    return envs


def rollouts(env: str, count: int, **options: Any) -> Sampler:
    envs = _opened(env, count, **options)
    return stepping(envs.rollout, plans(envs.action_space, count), count * STEPS)


def _run_free(env: str, count: int, side: int, caller: Connection) -> None:
    step, _ = bare_envs(env, take_core(side, count))
    for plan in plans(batch_space(factory(env)().action_space, count), count):
        caller.recv_bytes()
        for actions in plan:
            step(actions)
        caller.send_bytes(b"")


def free_running(env: str, count: int) -> Sampler:
    """Two processes, each with a core and half of the envs, timed until both have made the steps.

    They keep no results, so no rollout could be faster.
    """
    pipes = []
    for side in range(2):
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=_run_free, args=(env, count // 2, side, theirs)).start()
        pipes.append(ours)

    def run(_: None) -> None:
        for pipe in pipes:
            pipe.send_bytes(b"")
        for pipe in pipes:
            pipe.recv_bytes()

    return stepping(run, itertools.repeat(None), count * STEPS)


def _microseconds(call: Callable[[], object]) -> Sampler:
    rate = stepping(lambda _: call(), itertools.repeat(None), 1)
    return lambda seconds: 1e6 / rate(seconds)


def call_rate(env: str, count: int, call: str) -> Sampler:
    """Envs a second of a step, a snapshot or a restore, in the middle of episodes."""
    envs = _opened(env, count)
    actions = random_actions(envs.action_space, count)
    for _ in range(50):
        envs.step(next(actions))
    saved = envs.snapshot()
    calls = {
        "step": envs.step,
        "snapshot": lambda _: envs.snapshot(),
        "restore": lambda _: envs.restore(saved),
    }
    return stepping(calls[call], actions, count)


def restoring_one(env: str, count: int, call: str) -> Sampler:
    """The microseconds until the caller has that env's observation."""
    envs = _opened(env, count)
    saved = envs.snapshot([0])
    if call == "restore":
        return _microseconds(lambda: envs.restore(saved, [1]))
    return _microseconds(lambda: (envs.send_restore(saved, [1]), envs.recv()))


def _memory() -> int:
    """Of this process and its workers, with shared pages counted once."""
    own = psutil.Process()
    return sum(each.memory_full_info().pss for each in (own, *own.children(recursive=True)))


def cost_per_row(env: str, count: int, steps: int) -> Callable[[float], list[float]]:
    """For each step of each env: the time of the first rollout, of later ones, and the memory."""
    envs = _opened(env, count)
    plan = next(plans(envs.action_space, count, steps))

    def sample(seconds: float) -> list[float]:
        envs.rollout(plan[:1])
        before, start = _memory(), time.perf_counter_ns()
        held = envs.rollout(plan)
        first = time.perf_counter_ns() - start
        added = _memory() - before
        envs.rollout(plan)  # A loop that holds a result needs the pages of two.
        del held
        later = 1e3 * _microseconds(lambda: envs.rollout(plan))(seconds)
        return [each / steps / count for each in (first, later, added)]

    return sample


def cost_per_state(env: str, count: int) -> Callable[[float], list[float]]:
    """The times of a snapshot and of a restore, and the memory that they add, for each env."""
    envs = _opened(env, count)

    def sample(seconds: float) -> list[float]:
        envs.restore(envs.snapshot([0]), [0])
        before, saved = _memory(), envs.snapshot()
        envs.restore(saved)
        added = _memory() - before
        calls = envs.snapshot, lambda: envs.restore(saved)
        return [*(1e3 * _microseconds(call)(seconds) / count for call in calls), added / count]

    return sample
