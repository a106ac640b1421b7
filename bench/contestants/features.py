"""Every feature through every class, on one set of envs. Each figure is envs a second.

All the Python classes are views of one pool, so their figures differ by the way in alone.
"""

import copy
import functools
import itertools
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space

import ringstep
from contestants import settle
from reporting.results import ROOT
from ringstep._cli.measure import Sampler, random_actions, stepping

Features = dict[str, Callable[[], Sampler]]
"""By name, what resets the envs and then gives the feature's sampler."""

# A parameter that each env has, and a value for it.
_PARAMETERS = {
    "CartPole-v1": ("gravity", 9.8),
    "Pendulum-v1": ("g", 10.0),
    "Taxi-v4": ("fickle_step", False),
    "team": ("speed", 1.0),
}


def is_slow(env: str, count: int) -> bool:
    """Whether one call may take a second, and so is a sample by itself."""
    return count > 1000 and not env.startswith("ringstep/")


class Work:
    """What the features of one set of envs share."""

    def __init__(self, env: str, count: int, action_space: Any) -> None:
        self.count, self.half = count, count // 2
        self.name, self.value = _PARAMETERS[env.removeprefix("ringstep/")]
        self.is_slow = is_slow(env, count)
        self.steps = 10 if self.is_slow else 100  # of a rollout
        self.actions = random_actions(batch_space(action_space, count), count)
        self.half_actions = random_actions(batch_space(action_space, self.half), self.half)
        plan = list(itertools.islice(self.actions, self.steps))
        if isinstance(plan[0], dict):
            self.plan: Any = {key: np.array([each[key] for each in plan]) for key in plan[0]}
        else:
            self.plan = np.array(plan)

    def policy(self, *_: Any) -> Any:
        return next(self.actions)

    def steps_of(self, step: Callable[[Any], Any]) -> Sampler:
        return stepping(step, self.actions, self.count)

    def calls_of(self, call: Callable[[], Any], rows: int = 1) -> Sampler:
        sample = stepping(lambda _: call(), itertools.repeat(None), rows * self.count)

        def once(_seconds: float) -> float:
            start = time.perf_counter()
            call()
            return rows * self.count / (time.perf_counter() - start)

        return once if self.is_slow else sample


def _after(reset: Callable[[], object], features: Features) -> Features:
    return {name: lambda make=make: (reset(), make())[1] for name, make in features.items()}


def _of_every_class(envs: Any, work: Work) -> Features:
    return {
        "rollout": lambda: work.calls_of(lambda: envs.rollout(work.plan), work.steps),
        "rollout, Python policy": lambda: work.calls_of(
            lambda: envs.rollout(policy=work.policy, steps=work.steps), work.steps
        ),
        "snapshot": lambda: work.calls_of(envs.snapshot),
        "restore": lambda: work.calls_of(functools.partial(envs.restore, envs.snapshot())),
    }


def _by_halves(envs: Any, work: Work) -> Sampler:
    envs.send_reset(seed=0)

    def step(actions: Any) -> Any:
        batch = envs.recv(work.half, work.half)
        envs.send(actions, batch.env_ids)
        return batch

    for _ in range(2):  # These wait for the resets.
        step(next(work.half_actions))
    return stepping(step, work.half_actions, work.half)


def _resetting_by_mask(envs: Any, ended: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def step(actions: Any) -> Any:
        result = envs.step(actions)
        mask = ended(result)
        return envs.reset(options={"reset_mask": mask}) if mask.any() else result

    return step


def _own_loop(envs: Any, work: Work) -> Sampler:
    """What a user would write in place of a rollout with a policy. Its arrays are new each time."""
    first, _ = envs.reset(seed=0)
    like = first, work.policy(), *envs.step(work.policy())[1:4]

    def collect() -> Any:
        kept = [np.empty((work.steps, *each.shape), each.dtype) for each in like]
        seen, chosen, earned, ends, cuts = kept
        observations = first
        for step in range(work.steps):
            seen[step] = observations
            chosen[step] = actions = work.policy(observations)
            observations, earned[step], ends[step], cuts[step], _ = envs.step(actions)
        return kept

    return work.calls_of(collect, work.steps)


def _episodes(envs: Any, work: Work) -> Sampler:
    """One episode of each env. The figure counts the steps that were made for them."""

    def sample(seconds: float) -> float:
        steps, start = envs.stats()["steps"], time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            ringstep.run_episodes(envs, work.policy, work.count, seed=0)
        return float(envs.stats()["steps"] - steps) / elapsed

    return sample


def _gymnasium(envs: Any, work: Work) -> Features:
    from ringstep.sb3 import as_sb3

    same, disabled = map(as_sb3(envs).as_gymnasium, ("SameStep", "Disabled"))
    features = _after(
        lambda: envs.reset(seed=0),
        {
            "step": lambda: work.steps_of(envs.step),
            "send and recv, by halves": lambda: _by_halves(envs, work),
            **_of_every_class(envs, work),
            "the user's own loop": lambda: _own_loop(envs, work),
            "get": lambda: work.calls_of(lambda: envs.get_attr(work.name)),
            "set": lambda: work.calls_of(lambda: envs.set_attr(work.name, work.value)),
            "run_episodes": lambda: _episodes(envs, work),
        },
    )
    features |= _after(lambda: same.reset(seed=0), {"SameStep": lambda: work.steps_of(same.step)})
    by_mask = _resetting_by_mask(disabled, lambda got: got[2] | got[3])
    return features | _after(
        lambda: disabled.reset(seed=0), {"Disabled": lambda: work.steps_of(by_mask)}
    )


def _list_of_dicts(venv: Any, work: Work) -> Sampler:
    """SB3's floor: no step, but only the new infos that one must give, by the quickest means."""
    blank = [{"TimeLimit.truncated": False}] * work.count
    results = [venv.step(work.policy()) for _ in range(64)][32:]
    endings = [[(env, each[0][env]) for env in each[2].nonzero()[0].tolist()] for each in results]

    def make(ended: list[tuple[int, Any]]) -> Any:
        infos = list(map(dict.copy, blank))
        for env, observation in ended:
            infos[env]["terminal_observation"] = observation.copy()
        return infos

    return stepping(make, itertools.cycle(endings), work.count)


def _sb3(envs: Any, work: Work) -> Features:
    from ringstep.sb3 import as_sb3

    venv = as_sb3(envs)
    return _after(
        venv.reset,
        {
            "SameStep": lambda: work.steps_of(venv.step),
            "its list of dicts alone": lambda: _list_of_dicts(venv, work),
            **_of_every_class(venv, work),
            "get": lambda: work.calls_of(lambda: venv.get_attr(work.name)),
            "set": lambda: work.calls_of(lambda: venv.set_attr(work.name, work.value)),
        },
    )


def _tianshou(envs: Any, work: Work) -> Features:
    from ringstep.tianshou import as_tianshou

    venv, ids = as_tianshou(envs), np.arange(work.count)

    def step(actions: Any) -> Any:
        """As Tianshou's Collector does."""
        result = venv.step(actions, ids)
        ended = (result[2] | result[3]).nonzero()[0]
        return venv.reset(ended) if len(ended) else result

    return _after(
        venv.reset,
        {
            "Disabled": lambda: work.steps_of(step),
            **_of_every_class(venv, work),
            "get": lambda: work.calls_of(lambda: venv.get_env_attr(work.name)),
            "set": lambda: work.calls_of(lambda: venv.set_env_attr(work.name, work.value)),
        },
    )


def _compiled(env: str, work: Work) -> Iterator[tuple[str, Features]]:
    """The C and C++ APIs, in bench/native/feature_bench.cpp, which has a pool for each."""
    command = [ROOT / "build" / "bin" / "feature_bench", env, sys.executable, work.name]
    for api in ("C", "C++"):
        program = subprocess.Popen(
            [*command, api, str(work.count), str(work.steps)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

        def sample(name: str, seconds: float, program: Any = program) -> float:
            print(f"{name}\n{seconds}", file=program.stdin, flush=True)
            return float(program.stdout.readline())

        names = program.stdout.readline().rstrip(";\n").split(";")
        yield api, {name: lambda name=name, f=sample: functools.partial(f, name) for name in names}


def _sampler(classes: dict[str, Features]) -> Callable[[float], dict[str, float]]:
    return lambda seconds: {
        f"{name}: {kind}": prepare()(seconds)
        for kind, features in classes.items()
        for name, prepare in features.items()
    }


def classes_of(env: str, count: int) -> dict[str, Features]:
    envs = ringstep.make_vec(env, count)
    work = Work(env, count, copy.deepcopy(envs.single_action_space))
    envs.reset(seed=0)
    settle(envs.step, work.actions)
    envs.snapshot()  # An env's first snapshot is read back, to check it.
    python = {"Gymnasium": _gymnasium, "SB3": _sb3, "Tianshou": _tianshou}
    return {kind: make(envs, work) for kind, make in python.items()} | dict(_compiled(env, work))


def parallel_classes_of(env: str, count: int) -> dict[str, Features]:
    """PettingZoo's class takes only envs of its own kind, and has no view in another mode."""
    from gymnasium.spaces import Dict

    from ringstep.pettingzoo import ParallelVectorEnv
    from team import Team

    envs, same, disabled = (
        ParallelVectorEnv([Team] * count, autoreset_mode=mode)
        for mode in ("NextStep", "SameStep", "Disabled")
    )
    spaces = {agent: envs.single_action_space(agent) for agent in envs.possible_agents}
    work, rows = Work(env, count, Dict(spaces)), envs.as_sb3()
    by_mask = _resetting_by_mask(disabled, lambda _: disabled.env_done)
    for pool, step in ((envs, envs.step), (same, same.step), (disabled, by_mask)):
        pool.reset(seed=0)
        settle(step, work.actions)
    envs.snapshot()
    features = _after(
        lambda: envs.reset(seed=0),
        {
            "step": lambda: work.steps_of(envs.step),
            "send and recv, by halves": lambda: _by_halves(envs, work),
            **_of_every_class(envs, work),
            "get": lambda: work.calls_of(lambda: envs.get_attr(work.name)),
            "set": lambda: work.calls_of(lambda: envs.set_attr(work.name, work.value)),
        },
    )
    features |= _after(lambda: same.reset(seed=0), {"SameStep": lambda: work.steps_of(same.step)})
    features |= _after(lambda: disabled.reset(seed=0), {"Disabled": lambda: work.steps_of(by_mask)})
    actions = random_actions(batch_space(rows.action_space, rows.num_envs), rows.num_envs)
    by_row = _after(rows.reset, {"SameStep": lambda: stepping(rows.step, actions, count)})
    return {"PettingZoo": features, "SB3": by_row}


def every_feature(env: str, count: int) -> Callable[[float], dict[str, float]]:
    return _sampler((parallel_classes_of if env == "team" else classes_of)(env, count))
