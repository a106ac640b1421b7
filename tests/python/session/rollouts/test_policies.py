"""A rollout of a policy equals the caller's own loop over that policy, in every class."""

import contextlib
import copy
import functools
import gc
import threading
import weakref

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.error import NoAsyncCallError

import faulty
import ringstep
from compare import assert_same
from odd_spaces import Fixed
from on_system import QUICKEST, SHORT_LIMIT
from parallel_envs import Party, TimedQuiz
from ringstep.pettingzoo import ParallelVectorEnv
from ringstep.sb3 import ShmVecEnv, SubprocVecEnv, as_sb3
from snapshot_support import MODES, assert_rollout_is

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
cartpole = functools.partial(gym.make, "CartPole-v1", max_episode_steps=5)


def native(**options):
    return ringstep.make_vec("ringstep/CartPole-v1", 3, max_episode_steps=5, **options)


GYMNASIUM = {
    "no workers": functools.partial(ringstep.ShmVectorEnv, [cartpole] * 3, num_workers=0),
    "two workers": functools.partial(ringstep.ShmVectorEnv, [cartpole] * 3, num_workers=2),
    "native": functools.partial(native, num_workers=2),
    "drop-in": functools.partial(
        ringstep.AsyncVectorEnv, [cartpole] * 3, context=QUICKEST, copy=False
    ),
}
SB3 = {
    "fast": functools.partial(ShmVecEnv, [cartpole] * 3, num_workers=2),
    "native": lambda: as_sb3(native()),
    "drop-in": functools.partial(SubprocVecEnv, [cartpole] * 3, QUICKEST),
}


class Untidy:
    """It has a state and a generator, mixes the envs, edits its observations, reuses its buffer,
    and cannot be pickled."""

    def __init__(self):
        self.random, self.lock = np.random.default_rng(0), threading.Lock()
        self.hidden, self.actions, self.seen = 0.0, np.zeros(3, int), []

    def __call__(self, observations, env_ids):
        assert env_ids.tolist() == [0, 1, 2]
        self.seen.append(observations.copy())
        observations -= observations.mean(axis=0)
        self.hidden = self.hidden / 2 + observations[:, 2]
        self.actions[:] = self.hidden + self.random.normal(0, 0.01, 3) > 0
        return self.actions


def own_loop(envs, observations, policy, steps):
    """Copies of each step's actions and results."""
    actions, results = [], []
    for _ in range(steps):
        actions.append(copy.deepcopy(policy(observations, np.arange(envs.num_envs))))
        result = envs.step(actions[-1])
        results.append(copy.deepcopy(result))
        observations = result[0]
    return actions, results


@pytest.mark.parametrize("kind", GYMNASIUM)
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_gymnasiums_classes(kind, mode):
    with GYMNASIUM[kind](autoreset_mode=mode) as envs:
        first = envs.reset(seed=0)[0].copy()
        start, mine, theirs = envs.snapshot(), Untidy(), Untidy()
        actions, steps = own_loop(envs, first.copy(), mine, 20)
        one = envs.rollout(policy=theirs, steps=8, start=start, infos=True)
        two = envs.rollout(policy=theirs, steps=12)
        assert_rollout_is(one, first, steps[:8])
        assert_rollout_is(two, steps[7][0], steps[8:])
        assert_same(np.concatenate([one.actions, two.actions]), np.array(actions))
        assert_same((theirs.seen, theirs.hidden), (mine.seen, mine.hidden))
        assert_same(vars(envs.rollout(one.actions, start=start, infos=True)), vars(one))


@pytest.mark.parametrize("kind", SB3)
def test_sb3s_classes(kind):
    with SB3[kind]() as venv:
        venv.seed(0)
        first, start = venv.reset(), venv.snapshot()
        actions, steps = own_loop(venv, first.copy(), Untidy(), 12)
        rollout = venv.rollout(policy=Untidy(), steps=12, start=start, infos=True)
        done = rollout.terminated | rollout.truncated
        got = zip(rollout.observations[1:], rollout.rewards, done, rollout.infos, strict=True)
        assert_same(list(got), steps)
        assert_same(vars(venv.rollout(np.array(actions), start=start, infos=True)), vars(rollout))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("make", [Party, TimedQuiz])
def test_a_pettingzoo_policy_may_read_the_agent_mask(mode, make):
    with ParallelVectorEnv([make] * 3, autoreset_mode=mode, num_workers=0) as envs:

        def policy(observations, env_ids):
            observations.clear()
            masks = envs.agent_mask.items()
            return {agent: mask * (mask.sum() % 3) for agent, mask in masks if mask.any()}

        first, start = envs.reset(seed=0)[0], envs.snapshot()
        _, steps = own_loop(envs, copy.deepcopy(first), policy, 20)
        mask = envs.agent_mask
        rollout = envs.rollout(policy=policy, steps=20, start=start, infos=True)
        assert_rollout_is(rollout, first, steps)
        assert_same(envs.agent_mask, mask)
        again = envs.rollout(rollout.actions, start=start, infos=True)
        assert_same(vars(again), vars(rollout))


@pytest.mark.parametrize("size", [1, 20_000])
def test_observations_that_it_keeps_stay_as_they_were(size):
    kept = []

    def policy(observations, env_ids):
        kept.append(observations)
        return 0 * env_ids

    with ringstep.make_vec("ringstep/Probe-v0", 2, size=size, num_workers=1) as envs:
        envs.reset()
        rollout = envs.rollout(policy=policy, steps=12)
        assert [each[0, 0] for each in kept] == list(range(12))
        for each in kept:
            each[:] = 99
        assert rollout.observations[:, 0, 0].tolist() == list(range(13))


def test_rows_of_a_buffer_that_it_reuses_are_copied():
    buffer = np.zeros((2, 3), np.float32)

    def policy(observations, env_ids):
        buffer[:] += 1
        return list(buffer)

    make = functools.partial(Fixed, action_space=spaces.Box(0, 9, (3,)))
    with ringstep.ShmVectorEnv([make] * 2, num_workers=0) as envs:
        envs.reset()
        assert envs.rollout(policy=policy, steps=3).actions[:, 1, 2].tolist() == [1, 2, 3]


def test_it_may_call_the_envs():
    with faulty.make("python") as envs:
        envs.reset(seed=0)
        rollout = envs.rollout(policy=lambda *_: np.array(envs.get_attr("time")), steps=3)
        assert rollout.actions[:, 0].tolist() == [0, 1, 2]


def test_an_envs_own_info_named_restarted_leaves_its_rows_valid():
    class Own(Fixed):
        def step(self, action):
            return *super().step(action)[:4], {"restarted": False}

    with ringstep.ShmVectorEnv([Own], num_workers=0) as envs:
        envs.reset()
        assert envs.rollout(policy=lambda *_: [0], steps=2).valid.all()


@pytest.mark.parametrize("kind", GYMNASIUM)
@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_after_it_raises_the_rollout_can_go_on(kind, error):
    untidy, due = Untidy(), [0, 3]

    def policy(observations, env_ids):
        if due and len(untidy.seen) == due[0]:
            observations[:] = due.pop(0)
            raise error
        return untidy(observations, env_ids)

    with GYMNASIUM[kind]() as envs:
        envs.reset(seed=0)
        start = envs.snapshot()
        expected = envs.rollout(policy=Untidy(), steps=9, infos=True)
        with pytest.raises(error):
            envs.rollout(policy=policy, steps=9, start=start, infos=True)
        with pytest.raises(error):
            envs.rollout_wait()
        assert_same(vars(envs.rollout_wait()), vars(expected))
        with pytest.raises(NoAsyncCallError):
            envs.rollout_wait()


@pytest.mark.parametrize("move", ["step", "reset"])
def test_it_cannot_go_on_once_the_envs_have_moved(move):
    with native() as envs:
        envs.reset(seed=0)
        with pytest.raises(ZeroDivisionError):
            envs.rollout(policy=lambda *_: 1 / 0, steps=2)
        envs.step([0] * 3) if move == "step" else envs.reset()
        with pytest.raises(NoAsyncCallError):
            envs.rollout_wait()


def test_two_calls_cannot_both_make_its_steps():
    asked = []

    def policy(observations, env_ids):
        asked.append(observations)
        if len(asked) == 1:
            envs.rollout_wait()
        return 0 * env_ids

    with native() as envs:
        envs.reset(seed=0)
        with pytest.raises(RuntimeError, match="another call"):
            envs.rollout(policy=policy, steps=2)
        assert envs.stats()["steps"] == 2 * 3


@pytest.mark.parametrize("for_sb3", [False, True])
def test_after_timeouts_it_is_asked_once_for_each_step(for_sb3, tmp_path):
    asked = []

    def policy(observations, env_ids):
        asked.append(int(observations[0, faulty.TIME]))
        if asked[-1] == 2:
            faulty.arm(tmp_path, "step", 0, "wait")
        return 0 * env_ids

    with faulty.make("native", plan=tmp_path, worker_timeout=SHORT_LIMIT) as pool:
        envs = as_sb3(pool) if for_sb3 else pool
        envs.reset()
        with pytest.raises(ringstep.WorkerTimeout):
            envs.rollout(policy=policy, steps=4)
        with pytest.raises(ringstep.WorkerTimeout):
            envs.rollout_wait(0)
        faulty.release(tmp_path)
        rollout = None
        while rollout is None:
            with contextlib.suppress(ringstep.WorkerTimeout):
                rollout = envs.rollout_wait(0)
        assert asked == rollout.observations[:-1, 0, faulty.TIME].tolist() == [0, 1, 2, 3]


def test_neither_it_nor_the_pool_is_kept_alive():
    gc.disable()
    try:
        envs, policy = native(), Untidy()
        envs.reset()
        rollout = envs.rollout(policy=policy, steps=2)
        references = weakref.ref(policy), weakref.ref(envs)
        del policy
        assert references[0]() is None
        del envs
        assert references[1]() is None
        assert rollout.observations[2].shape == (3, 4)
    finally:
        gc.enable()
