"""What the tests of snapshots and rollouts have in common."""

import copy

import numpy as np

import ringstep
from compare import assert_same

MODES = ("NextStep", "SameStep", "Disabled")


def in_mode(envs, mode):
    """Another view of the same envs, which saves starting a pool."""
    return ringstep.ShmVectorEnv(envs._session.pool, autoreset_mode=mode)


def lean(observations, env_ids):
    """A policy for CartPoles, which differs from env to env."""
    return (observations[:, 2] > env_ids / 50).astype(np.int32)


def random_actions(space, steps, seed=0):
    space = copy.deepcopy(space)
    space.seed(seed)
    return [space.sample() for _ in range(steps)]


def without_clocks(value):
    """An episode's duration, "t", is no state."""
    if isinstance(value, dict):
        return {key: without_clocks(item) for key, item in value.items() if key != "t"}
    if type(value) in (list, tuple):
        return type(value)(map(without_clocks, value))
    return value


def step_and_unpark(envs, actions):
    """A step's result; and in Disabled mode, after each ending, that of an unseeded reset."""
    result = envs.step(actions)
    done = result[2] | result[3]
    if envs.autoreset_mode.value == "Disabled" and done.any():
        return without_clocks((*result, envs.reset(options={"reset_mask": done})))
    return without_clocks(result)


def at_step(steps, index, like):
    """One step's batch of a rollout's observations or actions. `like` is a batch of that form."""
    if isinstance(like, dict):
        return type(like)((key, at_step(steps[key], index, like[key])) for key in like)
    # The items of a Tuple space have an item for each step; the batch of a Text does not.
    if isinstance(like, tuple) and like and isinstance(like[0], np.ndarray | tuple | dict):
        return tuple(at_step(part, index, each) for part, each in zip(steps, like, strict=True))
    return steps[index]


def assert_rollout_is(rollout, first, steps):
    """`first`: the observations at the start. `steps`: what Gymnasium's step has returned."""
    assert_same(at_step(rollout.observations, 0, first), first, "the start")
    for index, (observations, *numbers, _) in enumerate(steps):
        assert_same(at_step(rollout.observations, index + 1, first), observations, f"step {index}")
        got = rollout.rewards, rollout.terminated, rollout.truncated
        assert_same([at_step(each, index, numbers[0]) for each in got], numbers, f"step {index}")
    finals = {
        (index, env): step[4]["final_obs"][env]
        for index, step in enumerate(steps)
        for env in np.flatnonzero(step[4].get("_final_obs", ())).tolist()
    }
    assert_same(dict(sorted(rollout.final_observations.items())), finals, "final observations")
    if rollout.infos is not None:
        assert_same(rollout.infos, [step[4] for step in steps], "infos")
