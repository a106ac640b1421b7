"""Timing of vector envs, for `ringstep bench`, the demo and the benchmark suite."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

Sampler = Callable[[float], float]
"""Works for about that many seconds and returns one figure, such as env-steps a second."""


def random_actions(batch_space: gym.Space[Any], num_envs: int) -> Iterator[Any]:
    """Endless batches, drawn beforehand: drawing one can cost more than a step."""
    batch_space.seed(0)
    count = min(max(65_536 // num_envs, 4), 256)
    return itertools.cycle([batch_space.sample() for _ in range(count)])


def _calls_a_second(step: Callable[[Any], Any], actions: Iterator[Any], seconds: float) -> float:
    calls, burst = 0, 1
    start = time.perf_counter()
    while True:
        for action in itertools.islice(actions, burst):
            _held = step(action)  # A real caller still has one result while it gets the next.
        calls += burst
        elapsed = time.perf_counter() - start
        if elapsed >= seconds:
            return calls / elapsed
        burst = max(1, min(2 * burst, int((seconds - elapsed) * calls / elapsed)))


def stepping(step: Callable[[Any], Any], actions: Iterator[Any], envs_per_call: int) -> Sampler:
    """Samples env-steps a second, each time after a warm-up that wakes and spreads the workers."""

    def sample(seconds: float) -> float:
        _calls_a_second(step, actions, seconds / 5)
        return _calls_a_second(step, actions, seconds) * envs_per_call

    return sample


def lock_step(envs: VectorEnv[Any, Any, Any]) -> Sampler:
    envs.reset(seed=0)
    return stepping(envs.step, random_actions(envs.action_space, envs.num_envs), envs.num_envs)


def spread(samples: Sequence[float]) -> float:
    """Half the distance between the quartiles, as a share of the median."""
    if len(samples) < 2:
        return 0.0
    low, middle, high = statistics.quantiles(samples, method="inclusive")
    return (high - low) / 2 / abs(middle) if middle else 0.0


def short(number: float) -> str:
    """Three significant digits: 0.0123, 45.6, 789k, 1.2M."""
    rounded = float(f"{number:.3g}")
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(rounded) >= size:
            return f"{rounded / size:g}{suffix}"
    return f"{rounded:g}"
