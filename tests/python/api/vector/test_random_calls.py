"""Random spaces and random calls, refused ones included, against SyncVectorEnv.

A refused call is not made on the reference, so every later result shows that it changed nothing.
RINGSTEP_EXAMPLES=20 runs twenty times as many examples.
"""

import contextlib
import copy
import functools
import os

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ringstep
from compare import assert_same
from odd_spaces import Cards, Columns, Hand, HandCards, Shuffled, dict_space

SCALE = int(os.environ.get("RINGSTEP_EXAMPLES", "1"))
PAIR = spaces.Box(0, 1, (2,))
LEAVES = st.one_of(
    st.builds(
        lambda shape, dtype: spaces.Box(0, 9, shape, np.dtype(dtype).type),
        st.lists(st.integers(0, 3), max_size=2).map(tuple),
        st.sampled_from(["f2", "f4", "f8", "u1", "i2", "i8"]),
    ),
    st.sampled_from(
        [spaces.Discrete(99, start=-3), spaces.MultiDiscrete([7, 9]), spaces.MultiBinary(3)]
    ),
    st.sampled_from(
        [
            spaces.Text(5),
            spaces.Sequence(PAIR),
            spaces.Sequence(spaces.Discrete(3), stack=True),
            spaces.Graph(spaces.Discrete(3), None),
            spaces.OneOf([spaces.Discrete(2), PAIR]),
        ]
    ),
    st.sampled_from([Cards(), HandCards(), Columns(0, 9, (2,))]),
)
KEYS = st.sampled_from(["a", "b", "a/b", "a/0", "1", 1, 0, "", "a\0b", ("a", 1)])


def nested(least):
    """Gymnasium cannot take apart the actions of an empty Dict or Tuple."""

    def grow(parts):
        items = st.dictionaries(KEYS, parts, min_size=least, max_size=4)
        alike = st.builds(dict.fromkeys, st.lists(KEYS, min_size=2, max_size=3), parts)
        return st.one_of(
            st.builds(
                lambda items, sort: dict_space(list(items.items()), sort),
                items | alike,
                st.booleans(),
            ),
            st.lists(parts, min_size=least, max_size=3).map(spaces.Tuple),
        )

    return st.recursive(LEAVES, grow, max_leaves=6)


def map_batch(function, space, batch):
    if isinstance(space, spaces.Dict):
        return {key: map_batch(function, space[key], batch[key]) for key in batch}
    if isinstance(space, spaces.Tuple):
        assert type(batch) is tuple
        return tuple(map_batch(function, *pair) for pair in zip(space.spaces, batch, strict=True))
    return function(space, batch)


def rows_of(space, batch, rows):
    def pick(leaf, part):
        if isinstance(leaf, HandCards):
            return Hand([part.ranks[row] for row in rows])
        if isinstance(part, np.ndarray):
            return part.take(rows, -1 if isinstance(leaf, Columns) else 0)
        return tuple(part[row] for row in rows)

    return map_batch(pick, space, batch)


def unordered(value):
    """Gymnasium leaves a final observation's keys in the env's order, and its scalars as given."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value[()]
    if isinstance(value, dict):
        return {key: unordered(value[key]) for key in sorted(value, key=repr)}
    return tuple(map(unordered, value)) if type(value) is tuple else value


def info_of(infos, row):
    held = {key: infos[key] for key in infos if f"_{key}" in infos and infos[f"_{key}"][row]}
    return unordered(
        {
            key: info_of(part, row) if isinstance(part, dict) else part[row]
            for key, part in held.items()
        }
    )


class Gate(gym.Wrapper):
    """While it is shut, the reference's calls do not reach the env."""

    shut = False

    def __init__(self, env):
        super().__init__(env)
        self.last = env.observation_space.sample()

    def reset(self, **keywords):
        self.last, info = (self.last, {}) if self.shut else self.env.reset(**keywords)
        return self.last, info

    def step(self, action):
        self.last, *rest = (self.last, 0, False, False, {}) if self.shut else self.env.step(action)
        return self.last, *rest


class Reference:
    """A SyncVectorEnv that can also step or reset some envs alone, and park finished ones."""

    def __init__(self, factories, mode):
        gated = [lambda make=make: Gate(make()) for make in factories]
        self.sync = SyncVectorEnv(gated, autoreset_mode=mode)
        self.parks, self.size = mode == AutoresetMode.DISABLED, len(factories)
        self.flags = np.zeros((2, self.size), bool)

    @contextlib.contextmanager
    def only(self, chosen):
        due = self.sync._autoreset_envs & ~chosen
        self.sync._autoreset_envs &= chosen
        for gate, is_chosen in zip(self.sync.envs, chosen, strict=True):
            gate.shut = not is_chosen
        yield
        self.sync._autoreset_envs |= due

    def reset(self, ids, seed, options):
        chosen = np.isin(range(self.size), ids)
        self.flags[:, (options or {}).get("reset_mask", chosen)] = False
        with self.only(chosen):
            observations, infos = self.sync.reset(seed=seed, options=copy.copy(options))
        return observations, np.zeros(self.size), *np.zeros((2, self.size), bool), infos

    def step(self, ids, actions):
        chosen = np.isin(range(self.size), ids) & ~(self.parks & self.flags.any(axis=0))
        with self.only(chosen):
            observations, rewards, *flags, infos = self.sync.step(actions)
        self.flags[:, chosen] = np.array(flags)[:, chosen]
        return observations, rewards, *self.flags.copy(), infos


class Driver:
    """Each method in CALLS makes one call of the pool, whether or not its state allows that."""

    def __init__(self, envs, reference, seed):
        self.envs, self.reference, self.sync = envs, reference, reference.sync
        self.random = np.random.default_rng(seed)
        self.sync.action_space.seed(seed)
        self.all = list(range(envs.num_envs))
        self.started = set()  # the envs that have been reset
        self.sent = {}  # by env: the reference's batch that holds its row
        self.waiting = None  # for a lock-step call: its name and result

    def choose(self, *options):
        return options[self.random.integers(len(options))]

    def some(self, ids):
        return self.random.permutation(ids)[: self.random.integers(len(ids)) + 1].tolist()

    def targets(self, good):
        """Mostly envs for which the call is right."""
        return self.some(sorted(good) if good and self.random.random() < 0.8 else self.all)

    @staticmethod
    def refuse(call, *args, **keywords):
        with pytest.raises(ringstep.Error):
            call(*args, **keywords)

    def actions(self, ids):
        """The reference's batch for all envs and the pool's for these, as arrays or otherwise."""
        space, sample = self.sync.single_action_space, self.sync.action_space.sample()
        forms = [
            np.asarray,
            list,
            tuple,
            iter,
            lambda part: part.tolist(),
            lambda part: part.astype("f8"),
        ]
        seed = self.random.integers(2**31)

        def reshaped(batch):
            random = np.random.default_rng(seed)

            def reshape(leaf, part):
                form = forms[random.integers(len(forms))]
                if isinstance(leaf, Columns | HandCards):
                    return part
                return form(part) if isinstance(part, np.ndarray) else list(part)

            return map_batch(reshape, space, batch)

        return reshaped(sample), reshaped(rows_of(space, sample, ids))

    def reset_arguments(self, ids):
        """The reference's seed, the pool's, and the options."""
        seeds = [self.choose(None, int(self.random.integers(99))) for _ in self.all]
        seed = self.choose(None, int(self.random.integers(99)), seeds)
        own = [seeds[env] for env in ids] if seed is seeds else seed
        return seed, own, self.choose(None, {}, {"level": [1, 2]})

    def compare(self, actual, expected):
        for infos in (actual[-1], expected[-1]):
            for row, final in enumerate(infos.get("final_obs", ())):
                infos["final_obs"][row] = unordered(final)
        assert_same(actual, expected)

    def start_reset(self, method, masked):
        seed, _, options = self.reset_arguments(self.all)
        ids = self.some(self.all) if masked else self.all
        if masked:
            options = {**(options or {}), "reset_mask": np.isin(self.all, ids)}
        if self.waiting or self.started.union(ids) != set(self.all):
            return self.refuse(method, seed=seed, options=options)
        actual = method(seed=seed, options=options)
        self.started, self.sent = set(self.all), {}
        observations, *_, infos = self.reference.reset(self.all, seed, options)
        return actual, (observations, infos)

    def reset(self, masked=False):
        if results := self.start_reset(self.envs.reset, masked):
            self.compare(*results)

    def reset_some(self):
        self.reset(masked=True)

    def reset_async(self):
        if results := self.start_reset(self.envs.reset_async, self.choose(False, True)):
            self.waiting = "reset", results[1]

    def start_step(self, method):
        reference, own = self.actions(self.all)
        if self.waiting or self.sent or self.started != set(self.all):
            return self.refuse(method, own)
        return method(own), self.reference.step(self.all, reference)

    def step(self):
        if results := self.start_step(self.envs.step):
            self.compare(*results)

    def step_async(self):
        if results := self.start_step(self.envs.step_async):
            self.waiting = "step", results[1]

    def call_async(self):
        if self.waiting:
            return self.refuse(self.envs.call_async, "scaled", 2)
        self.envs.call_async("scaled", 2)
        self.waiting = "call", self.sync.call("scaled", 2)

    def wait(self):
        name, expected = self.waiting or (None, None)
        others = [each for each in ("reset", "step", "call") if each != name]
        self.refuse(getattr(self.envs, f"{self.choose(*others)}_wait"))
        if name:
            actual, self.waiting = getattr(self.envs, f"{name}_wait")(), None
            (assert_same if name == "call" else self.compare)(actual, expected)

    def send(self):
        idle = self.started - self.sent.keys()
        ids = self.targets(idle)
        reference, own = self.actions(ids)
        if self.waiting or not idle.issuperset(ids):
            return self.refuse(self.envs.send, own, ids)
        self.envs.send(own, ids)
        self.sent |= dict.fromkeys(ids, self.reference.step(ids, reference))

    def send_reset(self):
        idle = set(self.all) - self.sent.keys()
        ids = self.targets(idle)
        seed, own, options = self.reset_arguments(ids)
        if self.waiting or not idle.issuperset(ids):
            return self.refuse(self.envs.send_reset, ids, seed=own, options=options)
        self.envs.send_reset(ids, seed=own, options=options)
        self.started.update(ids)
        self.sent |= dict.fromkeys(ids, self.reference.reset(ids, seed, options))

    def recv(self):
        count = self.choose(len(self.sent), *self.all) or 1
        if count > len(self.sent):
            return self.refuse(self.envs.recv, count)
        batch, space = self.envs.recv(count, count), self.sync.single_observation_space
        assert len(batch.env_ids) == count

        def row_of(results, row):
            observations, *numbers, infos = results
            return (
                rows_of(space, observations, [row]),
                [each[row] for each in numbers],
                info_of(infos, row),
            )

        for row, env in enumerate(batch.env_ids.tolist()):
            assert_same(row_of(batch[1:], row), row_of(self.sent.pop(env), env))

    def ask(self):
        gains = self.choose(self.random.random(), self.random.random(len(self.all)).tolist())
        method, *arguments = self.choose(
            ("call", "scaled", 3), ("get_attr", "calls"), ("set_attr", "gain", gains)
        )
        if self.waiting:
            return self.refuse(getattr(self.envs, method), *arguments)
        assert_same(*(getattr(each, method)(*arguments) for each in (self.envs, self.sync)))

    def bad_actions(self):
        """One leaf is spoiled, so the others may have been written already."""
        ids = self.choose(self.all, self.some(self.all))
        space, leaves = self.sync.single_action_space, []
        actions = rows_of(space, self.sync.action_space.sample(), ids)
        map_batch(lambda leaf, part: leaves.append(leaf), space, actions)
        countdown = iter(range(self.random.integers(len(leaves)), -99, -1))

        def spoil(leaf, part):
            if next(countdown) != 0:
                return part
            faults = [None, rows_of(leaf, part, [0] * (len(ids) + 1))]
            if type(leaf) in (spaces.Box, spaces.Discrete):
                faults += [[*part[:-1], "left"], [*part[:-1], np.zeros(5)]]
            return self.choose(*faults)

        actions = map_batch(spoil, space, actions)
        if ids is self.all:
            return self.refuse(self.choose(self.envs.step, self.envs.step_async), actions)
        self.refuse(self.envs.send, actions, ids)

    def bad_ids(self):
        ids = [0, self.choose(0, -1, len(self.all), 0.5)]
        self.refuse(self.envs.send, self.actions([0, 0])[1], ids)
        self.refuse(self.envs.send_reset, ids)

    def bad_arguments(self):
        size = len(self.all)
        masks = [True] * size, np.ones(size + 1, bool), np.ones(size, int), np.zeros(size, bool)
        self.refuse(self.envs.reset, options={"reset_mask": self.choose(*masks)})
        self.refuse(self.choose(self.envs.reset, self.envs.send_reset), seed=[1] * (size + 1))
        self.refuse(self.envs.set_attr, "gain", [5] * (size + 1))
        self.refuse(self.envs.call, "step", 0)

    def finish(self):
        self.wait()
        while self.sent:
            self.recv()

    def run(self, calls):
        for call in calls:
            getattr(self, call)()
        self.finish()
        if self.started != set(self.all):
            self.reset()
        self.step()
        assert_same(self.envs.call("scaled", 1), self.sync.call("scaled", 1))


CALLS = {
    "step": 8,
    "wait": 6,
    "send": 4,
    "recv": 4,
    "finish": 3,
    "reset": 2,
    "reset_some": 2,
    "send_reset": 2,
    "ask": 2,
    "bad_actions": 2,
    "step_async": 1,
    "reset_async": 1,
    "call_async": 1,
    "bad_ids": 1,
    "bad_arguments": 1,
}


def calls(count):
    names = [name for name, weight in CALLS.items() for _ in range(weight)]
    return st.lists(st.sampled_from(names), min_size=count // 2, max_size=count)


def check(observation_space, action_space, mode, size, seed, calls, workers):
    factories = [
        functools.partial(Shuffled, observation_space, action_space, seed + env)
        for env in range(size)
    ]
    reference = Reference(factories, mode)
    with ringstep.ShmVectorEnv(factories, autoreset_mode=mode, num_workers=workers) as envs:
        assert envs.observation_space == reference.sync.observation_space
        assert envs.action_space == reference.sync.action_space
        Driver(envs, reference, seed).run(calls)


def examples(count):
    return settings(
        max_examples=count * SCALE,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        phases=["generate"],  # TMP
        suppress_health_check=list(HealthCheck),
    )


MODES, SEEDS = st.sampled_from(AutoresetMode), st.integers(0, 999)
pytestmark = pytest.mark.timeout(300 * SCALE)


@examples(150)
@given(nested(0), nested(1), MODES, st.integers(1, 4), SEEDS, calls(40))
def test_in_the_caller(observation_space, action_space, mode, size, seed, calls):
    check(observation_space, action_space, mode, size, seed, calls, workers=0)


def several(parts):
    """Workers are slow to start, so each example has many spaces side by side."""
    lists = st.lists(parts, min_size=3, max_size=4)
    return st.builds(
        lambda found, sort: dict_space(list(enumerate(found * 2)), sort),
        lists,
        st.booleans(),
    )


@examples(8)
@given(several(nested(0)), several(nested(1)), MODES, st.integers(2, 4), SEEDS, calls(150))
def test_in_workers(observation_space, action_space, mode, size, seed, calls):
    check(observation_space, action_space, mode, size, seed, calls, workers=2)
