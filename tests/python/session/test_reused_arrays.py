"""The binding fills some arrays again. A user must never be able to tell."""

import copy
import tracemalloc
import weakref

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from compare import assert_same, assert_same_step
from sample_envs import Counting

pytestmark = pytest.mark.filterwarnings("ignore:Setting the (shape|dtype):DeprecationWarning")
FACTORIES = [lambda length=length: Counting(length) for length in (1, 2, 3, 1)]
ACTIONS = np.zeros(4, int)


class Copied(gym.ObservationWrapper):
    def observation(self, observation):
        return observation.copy()


@pytest.fixture
def envs():
    with ringstep.ShmVectorEnv(FACTORIES, autoreset_mode="SameStep", num_workers=0) as envs:
        envs.reset()
        yield envs


@pytest.mark.parametrize(
    "part",
    [
        lambda finals: finals,
        lambda finals: finals[:1],
        lambda finals: finals[0],
        lambda finals: finals[0][:1],
        lambda finals: memoryview(finals[0]),
    ],
)
def test_final_observations_that_are_kept_never_change(envs, part):
    kept, copies = [], []
    for _ in range(12):
        kept.append(part(envs.step(ACTIONS)[4]["final_obs"]))
        copies.append(copy.deepcopy(np.asarray(kept[-1])))
    assert_same(list(map(np.asarray, kept)), copies)


def test_a_weak_reference_never_shows_a_later_final_observation(envs):
    first = envs.step(ACTIONS)[4]["final_obs"][0]
    reference, value = weakref.ref(first), first.copy()
    del first
    for _ in range(6):
        envs.step(ACTIONS)
        assert reference() is None or (reference() == value).all()
    assert reference() is None


@pytest.mark.parametrize(
    "edit",
    [
        lambda finals: finals.fill("edited"),
        lambda finals: finals.fill(np.zeros(2, np.float64)),
        lambda finals: finals.__setitem__(2, finals[0]),
        lambda finals: finals.setflags(write=False),
        lambda finals: setattr(finals, "shape", (2, 2)),
        lambda finals: finals[0].setflags(write=False),
        lambda finals: setattr(finals[0], "shape", (1, 2)),
        lambda finals: setattr(finals[0], "dtype", np.int32),
    ],
)
def test_an_edit_of_final_observations_reaches_no_later_step(envs, edit):
    factories = [lambda make=make: Copied(make()) for make in FACTORIES]
    theirs = gym.vector.SyncVectorEnv(factories, autoreset_mode="SameStep")
    theirs.reset()
    for _ in range(12):
        result = envs.step(ACTIONS)
        assert_same_step(result, theirs.step(ACTIONS))
        finals = result[4]["final_obs"]
        assert finals.flags.writeable and finals[0].flags.writeable
        edit(finals)
        del result, finals


def test_a_policys_rollouts_that_are_kept_never_change():
    with ringstep.make_vec("ringstep/CartPole-v1", 256, num_workers=0) as envs:
        envs.reset(seed=0)
        kept, copies = [], []
        for number in range(8):
            rollout = envs.rollout(policy=lambda seen, _: (seen[:, 2] > 0).astype(int), steps=32)
            assert not rollout.observations.flags.owndata
            if number % 3 == 0:
                kept.append(rollout.observations[1:])
                copies.append(kept[-1].copy())
            del rollout
        assert_same(kept, copies)


@pytest.mark.parametrize("steps", [1, 2, 4])
def test_a_policy_may_change_the_type_of_its_actions(envs, steps):
    given = [np.array([0, 1, 0, 1], np.int8), [1, 1, 0, 0], np.ones(4, int), np.zeros(4, np.int8)]
    for first in range(4):
        chosen = (given * 2)[first : first + steps]
        answers = iter(chosen)
        rollout = envs.rollout(policy=lambda *_, answers=answers: next(answers), steps=steps)
        assert_same(rollout.actions, np.array(chosen))


def test_a_closed_pool_keeps_no_memory_for_a_policys_rollouts():
    with ringstep.make_vec("ringstep/CartPole-v1", 4096, num_workers=0) as envs:
        envs.reset(seed=0)
        tracemalloc.start()
        try:
            envs.rollout(policy=lambda *_: np.zeros(4096, int), steps=50)
            kept = tracemalloc.get_traced_memory()[0]
            envs.close()
            assert tracemalloc.get_traced_memory()[0] < 1e6 < kept
        finally:
            tracemalloc.stop()
