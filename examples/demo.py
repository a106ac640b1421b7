"""Steps Gymnasium's CartPole and the native one, beside Gymnasium's own vector envs."""

import argparse
import functools
import sys

import gymnasium as gym

import ringstep
from ringstep._cli.bench import Trial, run_trials, table


def gymnasium(name: str, num_envs: int, mode: str) -> Trial:
    return Trial(name, functools.partial(gym.make_vec, "CartPole-v1", num_envs, mode))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.2, help="to time each vector env for")
    seconds = parser.parse_args().seconds

    print("16 of Gymnasium's CartPole-v1, written in Python", flush=True)
    python_envs = [
        gymnasium("AsyncVectorEnv", 16, "async"),
        gymnasium("SyncVectorEnv", 16, "sync"),
        Trial("ringstep", lambda: ringstep.make_vec("CartPole-v1", 16)),
    ]
    print(table(run_trials(python_envs, seconds)))

    print("\n4,096 CartPoles, stepped as arrays", flush=True)
    native = functools.partial(ringstep.make_vec, "ringstep/CartPole-v1", 4096)
    array_envs = [
        gymnasium("Gymnasium's NumPy CartPole", 4096, "vector_entry_point"),
        Trial("ringstep/CartPole-v1", native),
        Trial("ringstep/CartPole-v1, float32", lambda: native(precision="float32")),
    ]
    print(table(run_trials(array_envs, seconds)))
    print(f"\nTo try your own env: {sys.executable} -m ringstep bench ENV")


if __name__ == "__main__":
    main()
