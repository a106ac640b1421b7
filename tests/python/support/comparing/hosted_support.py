"""Opens a vector env in workers and alone, and compares the two."""

import contextlib

import gymnasium as gym
import numpy as np

import ringstep
from compare import assert_same

PONG = "ale_py:ALE/Pong-v5"
SHORT = {"max_num_frames_per_episode": 120, "repeat_action_probability": 0.25}


def hosted(env, count=5, num_workers=2, **keywords):
    return ringstep.make_vec(env, count, "vector_entry_point", num_workers=num_workers, **keywords)


def alone(env, count=5, **keywords):
    return contextlib.closing(gym.make_vec(env, count, "vector_entry_point", **keywords))


def sorted_keys(value):
    if isinstance(value, dict):
        return {key: sorted_keys(value[key]) for key in sorted(value)}
    return tuple(map(sorted_keys, value)) if isinstance(value, tuple) else value


def assert_same_numbers(ours, theirs):
    """Rewards are always float64, and each item of the infos has a mask."""
    assert_same(ours[0], theirs[0])
    for got, expected in zip(ours[1:-1], theirs[1:-1], strict=True):
        np.testing.assert_array_equal(got, expected, strict=got.dtype == bool)
    for key in theirs[-1].keys() - {"final_obs"}:
        assert_same(ours[-1][key], theirs[-1][key], key)
