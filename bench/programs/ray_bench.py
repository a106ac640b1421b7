"""32 envs on a Ray with two nodes on this machine. Prints each row's samples by peer, as JSON.

"1 ms" and "nothing" are in env-steps a second. "overhead" is in microseconds: what a step of all
the do-nothing envs takes through Ray, beyond what it takes in a local pool.
"""

import argparse
import contextlib
import json
import sys
import time
from typing import Any

import numpy as np
import ray
from gymnasium.vector.utils import batch_space

import local_ray
from arena import alternate
from ringstep import ShmVectorEnv
from ringstep._cli.measure import Sampler, lock_step, random_actions, stepping
from ringstep.ray import RayVectorEnv
from workloads import Nothing

ENVS = 32
LOCAL, TWO_NODES, ONE_NODE = "local pool", "ringstep", "ringstep on one node"


class Millisecond(Nothing):
    """Computes for 1 ms of CPU time, so that whatever takes its core makes it slower."""

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        end = time.thread_time() + 0.001
        while time.thread_time() < end:
            pass
        return super().step(action)


def actor_per_env() -> Sampler:
    """With the options that ringstep gives its own actors."""
    actor_class = ray.remote(num_cpus=0, enable_task_events=False)(Nothing)
    actors = [actor_class.remote() for _ in range(ENVS)]
    ray.get([actor.reset.remote(seed=index) for index, actor in enumerate(actors)])

    def step(actions: Any) -> Any:
        pairs = zip(actors, actions.tolist(), strict=True)
        *fields, infos = zip(*ray.get([each.step.remote(own) for each, own in pairs]), strict=True)
        return *map(np.array, fields), infos

    return stepping(step, random_actions(batch_space(Nothing().action_space, ENVS), ENVS), ENVS)


def measure(rounds: int, seconds: float) -> dict[str, dict[str, list[float]]]:
    with (
        ShmVectorEnv([Millisecond] * ENVS, num_workers=2) as local,
        RayVectorEnv([Millisecond] * ENVS, 2, num_workers=1) as two,
    ):
        samplers = {LOCAL: lock_step(local), TWO_NODES: lock_step(two)}
        slow = alternate(samplers, rounds, seconds)
    with (
        ShmVectorEnv([Nothing] * ENVS, num_workers=2) as local,
        RayVectorEnv([Nothing] * ENVS, 2, num_workers=1) as two,
        RayVectorEnv([Nothing] * ENVS, 1, num_workers=1) as one,
    ):
        samplers = {LOCAL: lock_step(local), TWO_NODES: lock_step(two), ONE_NODE: lock_step(one)}
        samplers["actor per env"] = actor_per_env()
        nothing = alternate(samplers, rounds, seconds)
    pairs = zip(nothing[TWO_NODES], nothing[LOCAL], strict=True)
    overhead = [(ENVS / remote - ENVS / near) * 1e6 for remote, near in pairs]
    return {"1 ms": slow, "nothing": nothing, "overhead": {TWO_NODES: overhead}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one short sample of each")
    rounds, seconds = (1, 0.2) if parser.parse_args().quick else (3, 0.3)
    local_ray.isolate_this_script()
    # Ray prints its warnings to stdout.
    with contextlib.redirect_stdout(sys.stderr), local_ray.cluster(nodes=2):
        samples = measure(rounds, seconds)
    print(json.dumps(samples))


if __name__ == "__main__":
    main()
