"""Races 16 CartPoles in one process, with nothing that only Linux has.

`./dev bench --windows` and `./dev bench --posix` run it. Nothing is written.
"""

import contextlib
import functools
import statistics

import gymnasium as gym

import ringstep
from ringstep._cli.measure import lock_step, short, spread

ENVS, STARTS, ROUNDS, SECONDS = 16, 3, 7, 0.3
FACTORIES = [functools.partial(gym.make, "CartPole-v1")] * ENVS
PEER = "Gymnasium's AsyncVectorEnv"
CONTESTANTS = {
    PEER: lambda: gym.vector.AsyncVectorEnv(FACTORIES),
    "Gymnasium's SyncVectorEnv": lambda: gym.vector.SyncVectorEnv(FACTORIES),
    "ringstep.AsyncVectorEnv": lambda: ringstep.AsyncVectorEnv(FACTORIES),
    "ringstep.ShmVectorEnv": lambda: ringstep.ShmVectorEnv(FACTORIES),
    "native CartPoles": lambda: ringstep.make_vec("ringstep/CartPole-v1", ENVS),
}


def main() -> None:
    samples: dict[str, list[float]] = {name: [] for name in CONTESTANTS}
    for _ in range(STARTS):
        with contextlib.ExitStack() as stack:
            samplers = {
                name: lock_step(stack.enter_context(contextlib.closing(make())))
                for name, make in CONTESTANTS.items()
            }
            for _ in range(ROUNDS):
                for name, sample in samplers.items():
                    samples[name].append(sample(SECONDS))
    peer = statistics.median(samples[PEER])
    for name, each in samples.items():
        median = statistics.median(each)
        print(f"{name:<28}{short(median):>7}/s, spread {spread(each):4.0%}, {median / peer:,.1f}x")


if __name__ == "__main__":
    main()
