"""Random calls, over random nested spaces and infos, against SyncVectorEnv."""

import functools

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st

import ringstep
from compare import assert_same, assert_same_step
from sample_envs import Sampling

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
box_types = st.sampled_from(["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8"])
fixed = st.one_of(
    st.builds(
        lambda shape, dtype: spaces.Box(0, 9, shape, np.dtype(dtype).type), shapes, box_types
    ),
    st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-3, 3)),
    st.builds(spaces.MultiDiscrete, st.lists(st.integers(1, 5), min_size=1, max_size=3)),
    st.builds(spaces.MultiBinary, st.integers(1, 4) | shapes.filter(bool)),
)
VARIABLE = [
    spaces.Text(5),
    spaces.Sequence(spaces.Box(0, 1, (2,))),
    spaces.Sequence(spaces.Discrete(3), stack=True),
    spaces.Graph(spaces.Box(0, 1, (2,)), spaces.Discrete(3)),
    spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
]


def nested(leaves):
    def grow(parts):
        keys = st.sampled_from(["z", "a", "a/0", "0", "Voltage [V]"])
        dicts = st.dictionaries(keys, parts, min_size=1, max_size=3)
        return st.one_of(
            dicts.map(lambda items: spaces.Dict(list(items.items()))),
            st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple),
        )

    return st.recursive(leaves, grow, max_leaves=6)


def drive(observation_space, action_space, mode, size, workers, seed, calls):
    factories = [functools.partial(Sampling, observation_space, action_space)] * size
    sync = SyncVectorEnv(factories, autoreset_mode=mode)
    random = np.random.default_rng(seed)
    sync.action_space.seed(seed)
    with ringstep.ShmVectorEnv(factories, autoreset_mode=mode, num_workers=workers) as envs:
        assert envs.observation_space == sync.observation_space
        assert envs.action_space == sync.action_space
        assert_same(envs.reset(seed=seed), sync.reset(seed=seed))
        done = np.zeros(size, bool)
        for call in random.choice(["step"] * 6 + ["reset", "mask", "attribute"], calls):
            if call == "mask" or (mode == AutoresetMode.DISABLED and done.any()):
                mask = done | (random.random(size) < 0.5)
                mask[random.integers(size)] = True
                options = {"reset_mask": mask, "level": 3}
                assert_same(envs.reset(options=options), sync.reset(options=options))
                done[:] = False
            elif call == "reset":
                seeds = [None if draw < 3 else int(draw) for draw in random.integers(9, size=size)]
                assert_same(envs.reset(seed=seeds), sync.reset(seed=seeds))
                done[:] = False
            elif call == "attribute":
                gains = random.random(size).tolist()
                envs.set_attr("gain", gains)
                sync.set_attr("gain", gains)
                assert_same(envs.get_attr("gain"), sync.get_attr("gain"))
                assert envs.np_random_seed == sync.np_random_seed
            else:
                actions = sync.action_space.sample()
                actual = envs.step(actions)
                assert_same_step(actual, sync.step(actions))
                done = actual[2] | actual[3]


cases = given(
    nested(fixed | st.sampled_from(VARIABLE)),
    nested(fixed | st.just(spaces.Text(5))),
    st.sampled_from(AutoresetMode),
    st.integers(1, 5),
    st.integers(0, 1000),
)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@cases
def test_random_spaces_in_the_caller(observation_space, action_space, mode, size, seed):
    drive(observation_space, action_space, mode, size, 0, seed, calls=15)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("workers", [1, 3])
def test_every_kind_of_space_in_workers(mode, workers):
    leaves = [spaces.Box(0, 1, ()), spaces.Discrete(3), spaces.MultiBinary(2), spaces.Text(4)]
    observation_space = spaces.Dict([("z", spaces.Tuple(leaves)), ("a", spaces.Tuple(VARIABLE))])
    action_space = spaces.Dict(b=spaces.Tuple(leaves), a=spaces.MultiDiscrete([2, 3]))
    drive(observation_space, action_space, mode, 4, workers, seed=workers, calls=150)
