"""When an env raises, its EnvError has the results that the other envs would have given anyway."""

import functools
import gc
import weakref

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import faulty
import ringstep
from compare import assert_same
from facts import mentions
from interrupting import Solver
from on_system import QUICKEST
from parallel_envs import Party
from ringstep.pettingzoo import ParallelVectorEnv
from ringstep.sb3 import ShmVecEnv, SubprocVecEnv
from snapshot_support import MODES
from told_envs import END, END_THEN_RAISE, GO, RAISE, Told, told

pytestmark = pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*not plain data")


def error_of(call, *arguments, **keywords):
    with pytest.raises((faulty.Boom, ringstep.EnvError)) as caught:
        call(*arguments, **keywords)
    return caught.value.__cause__ or caught.value


def rows(value, env_ids):
    if isinstance(value, dict):
        return {key: rows(each, env_ids) for key, each in value.items()}
    return tuple(value[env] for env in env_ids) if type(value) is tuple else value[env_ids]


def by_key(value):
    if not isinstance(value, dict):
        return value
    return {key: by_key(value[key]) for key in sorted(value, key=str)}


def assert_batch_is(batch, result, env_ids):
    """`result` is that of a step of all envs, in which none has raised."""
    assert type(batch) is ringstep.Batch and batch.env_ids.tolist() == env_ids
    assert_same([by_key(each) for each in batch[1:]], [by_key(rows(e, env_ids)) for e in result])


CLASSES = {
    "no workers": functools.partial(ringstep.ShmVectorEnv, num_workers=0),
    "two workers": functools.partial(ringstep.ShmVectorEnv, num_workers=2),
    "drop-in": functools.partial(ringstep.AsyncVectorEnv, shared_memory=False, context=QUICKEST),
}


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("mode", MODES)
def test_a_step_and_a_reset(kind, mode):
    reference = gym.vector.SyncVectorEnv(told(5, text=True, sound=True), autoreset_mode=mode)
    with CLASSES[kind](told(5, text=True), autoreset_mode=mode) as envs:
        envs.reset(), reference.reset()
        actions = [RAISE, END, GO, RAISE, END]
        error = error_of(envs.step, actions)
        assert_batch_is(error.batch, reference.step(actions), [1, 2, 4])
        assert error.rollout is None

        envs.set_attr("doomed", [False, True, False, False, False])
        observations, infos = reference.reset()
        nothing = np.zeros(5), np.zeros(5, bool), np.zeros(5, bool)
        assert_batch_is(error_of(envs.reset).batch, (observations, *nothing, infos), [0, 2, 3, 4])

        envs.reset()
        assert len(error_of(envs.step, [RAISE] * 5).batch.env_ids) == 0


@pytest.mark.parametrize("workers", [0, 1])
def test_a_native_env(workers, tmp_path):
    reference = gym.vector.SyncVectorEnv(faulty.factories(4))
    with faulty.make("native", plan=tmp_path, num_workers=workers) as envs:
        envs.reset(seed=0), reference.reset(seed=0)
        faulty.arm(tmp_path, "step", 1, "raise")
        envs.step_async([5, 6, 7, 8])
        assert_batch_is(error_of(envs.step_wait).batch, reference.step([5, 6, 7, 8]), [0, 2, 3])


def test_recv_gives_the_others_afterwards():
    with ringstep.ShmVectorEnv(told(3), num_workers=1) as envs:
        envs.reset()
        envs.send([GO, RAISE, END])
        assert len(error_of(envs.recv, 3).batch.env_ids) == 0
        assert envs.recv(2).rewards.tolist() == [1, 21]


@pytest.mark.parametrize(
    "make",
    [
        functools.partial(ShmVecEnv, num_workers=1),
        functools.partial(SubprocVecEnv, start_method=QUICKEST),
    ],
)
def test_sb3(make):
    reference = gym.vector.SyncVectorEnv(told(3, sound=True), autoreset_mode="SameStep")
    with make(told(3)) as venv:
        venv.reset(), reference.reset()
        actions = np.array([END_THEN_RAISE, GO, END])
        assert_batch_is(error_of(venv.step, actions).batch, reference.step(actions), [1, 2])
        for given in ({"actions": [actions]}, {"policy": lambda *_: actions, "steps": 5}):
            venv.reset()
            rollout = error_of(venv.rollout, **given, infos=True).rollout
            assert rollout.rewards.tolist() == [[0, 11, 21]]
            assert rollout.valid.tolist() == [[False, True, True]]
            assert list(rollout.final_observations) == [(0, 2)]
            assert rollout.infos[0][2]["terminal_observation"].tolist() == [2, 1]


def test_the_sb3_drop_in_with_observations_that_it_stacks_as_objects():
    with SubprocVecEnv(told(2, text=True), num_workers=0) as venv:
        for given in ({"actions": [[GO, RAISE]]}, {"policy": lambda *_: [GO, RAISE], "steps": 3}):
            venv.reset()
            observations = error_of(venv.rollout, **given).rollout.observations
            assert observations["text"][1].tolist() == ["at1", None]
            assert observations["box"][1].tolist() == [[0, 1], [0, 0]]


def test_a_step_that_cannot_be_stacked_does_not_hide_the_failure():
    def make():
        pairs = spaces.Sequence(spaces.Discrete(9))
        return gym.wrappers.TransformObservation(Told(0), lambda _: (1, 2), pairs)

    with SubprocVecEnv([make] * 2, num_workers=0) as venv:
        venv.reset()
        later = iter([[GO, GO], [GO, RAISE]])
        error = error_of(venv.rollout, policy=lambda *_: next(later), steps=3)
        assert error.rollout.rewards.tolist() == [[1, 1]]


def test_a_hosted_vector_env_fails_with_all_of_its_workers_envs():
    def make(num_envs):
        return gym.vector.SyncVectorEnv([functools.partial(Told, 1)] * num_envs)

    with ringstep.make_vec(make, 4, num_workers=2, vectorization_mode="vector_entry_point") as envs:
        envs.reset()
        batch = error_of(envs.step, np.array([RAISE, GO, GO, END])).batch
        assert batch.env_ids.tolist() == [2, 3] and batch.terminated.tolist() == [False, True]
        envs.reset()
        rollout = error_of(envs.rollout, np.array([[GO] * 4, [GO, GO, GO, RAISE]])).rollout
        assert rollout.rewards.tolist() == [[11] * 4, [12, 12, 0, 0]]


@pytest.mark.heavy
def test_tianshou():
    from ringstep.tianshou import TianshouVectorEnv

    with TianshouVectorEnv(told(4), num_workers=2) as venv:
        venv.reset()
        batch = error_of(venv.step, np.array([RAISE, GO, RAISE, END])).batch
        got = zip(batch.env_ids.tolist(), batch.rewards, batch.terminated, strict=True)
        assert sorted(got) == [(1, 11, False), (3, 31, True)]
        venv.reset([0, 2, 3])
        assert venv.step(np.array([GO] * 4))[0][:, 1].tolist() == [1, 2, 1, 1]


class Spoiled(Party):
    fails_at = None

    def step(self, actions):
        if self._time == self.fails_at:
            raise faulty.Boom
        return super().step(actions)


@pytest.mark.parametrize("mode", MODES)
def test_pettingzoo(mode):
    make = functools.partial(ParallelVectorEnv, [Spoiled] * 3, autoreset_mode=mode, num_workers=0)
    with make() as envs, make() as sound:
        actions = dict.fromkeys(envs.possible_agents, np.ones(3, int))
        envs.set_attr("fails_at", [0, None, None])
        envs.reset(seed=0), sound.reset(seed=0)
        assert_batch_is(error_of(envs.step, actions).batch, sound.step(actions), [1, 2])
        assert_same(rows(envs.agent_mask, [1, 2]), rows(sound.agent_mask, [1, 2]))

        envs.set_attr("fails_at", [2, None, None])
        for given in ({"actions": [actions] * 3}, {"policy": lambda *_: actions, "steps": 3}):
            envs.reset(seed=0), sound.reset(seed=0)
            rollout, whole = error_of(envs.rollout, **given).rollout, sound.rollout(**given)
            assert rollout.valid[:, 0].tolist() == [True, True, False]
            assert_same(rollout.rewards["host"], whole.rewards["host"] * rollout.valid)
            assert_same(rows(envs.agent_mask, [1, 2]), rows(sound.agent_mask, [1, 2]))


def test_agents_as_sb3_rows():
    make = functools.partial(ParallelVectorEnv, [Spoiled] * 2, num_workers=0)
    with make() as envs, make(autoreset_mode="SameStep") as sound:
        envs.set_attr("fails_at", [0, None])
        venv = envs.as_sb3(absent="pad")
        venv.seed(0), venv.reset(), sound.reset(seed=0)
        expected = sound.step(dict.fromkeys(envs.possible_agents, np.ones(2, int)))
        assert_batch_is(error_of(venv.step, np.ones(8, int)).batch, expected, [1])


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("by_policy", [False, True])
def test_a_rollout(kind, text, by_policy):
    """A policy's ends at the first failure, as the caller's own loop would."""
    actions = np.zeros((5, 4), int)
    actions[1, 0], actions[2, 1], actions[4, 1] = END, END, END
    actions[2, 0], actions[3, 2] = END_THEN_RAISE, RAISE
    make = functools.partial(CLASSES[kind], autoreset_mode="SameStep")
    reference = gym.vector.SyncVectorEnv(told(4, text=text, sound=True), autoreset_mode="SameStep")
    with make(told(4, text=text)) as envs:
        envs.reset(), reference.reset()
        later = iter(actions)
        given = {"policy": lambda *_: next(later)} if by_policy else {"actions": actions}
        error = error_of(envs.rollout, **given, steps=5, infos=True)
    assert mentions(str(error).splitlines()[0], "step 2", "rollout") and error.batch is None
    rollout, count = error.rollout, 3 if by_policy else 5
    assert_same(rollout.actions, actions[:count])
    assert_same(rollout.valid, np.arange(count)[:, None] < [2, 5, 3, 5])
    assert sorted(rollout.final_observations) == [(1, 0), (2, 1), (4, 1)][: 2 if by_policy else 3]
    for step, valid in enumerate(rollout.valid):
        observations, rewards, terminated, *_ = reference.step(actions[step])
        boxes = rollout.observations["box"] if text else rollout.observations
        assert_same(
            boxes[step + 1], (observations["box"] if text else observations) * valid[:, None]
        )
        assert_same(rollout.rewards[step], rewards * valid)
        assert_same(rollout.terminated[step], terminated & valid)
        assert_same(rollout.infos[step]["_time"], valid & ~terminated)
        if text:
            expected = tuple(np.where(valid, np.array(observations["text"], object), None))
            assert rollout.observations["text"][step + 1] == expected


def test_a_rollout_that_ctrl_c_in_an_env_has_ended():
    class Struck(Told):
        def step(self, action):
            if action == RAISE:
                raise KeyboardInterrupt
            return super().step(action)

    with ringstep.ShmVectorEnv([functools.partial(Struck, 1)] * 2, num_workers=0) as envs:
        envs.reset()
        with pytest.raises(KeyboardInterrupt) as caught:
            envs.rollout([[GO, GO], [RAISE, GO], [GO, GO]])
        rollout = caught.value.__cause__.rollout
        assert rollout.rewards.tolist() == [[11, 11], [0, 12], [0, 0]]
        assert_same(rollout.valid, rollout.rewards != 0)


@pytest.mark.parametrize("call", ["step", "actions", "policy"])
def test_objects_in_infos_live_as_long_as_the_error(call):
    def solvers(env):
        gc.collect()
        return sum(type(each) is Solver for each in gc.get_objects())

    actions = [END_THEN_RAISE, GO]
    with ringstep.ShmVectorEnv(
        told(2, opaque=True), num_workers=1, autoreset_mode="SameStep"
    ) as envs:
        envs.reset()
        if call == "step":
            infos = error_of(envs.step, actions).batch.infos
        else:
            given = {call: [actions] if call == "actions" else lambda *_: actions}
            infos = error_of(envs.rollout, **given, steps=1, infos=True).rollout.infos[0]
        assert infos["solver"][-1].fetch().state == 1
        del infos
        gc.collect()
        envs.reset()
        assert envs.apply(solvers) == [0, 0]


def test_a_failed_rollout_does_not_keep_its_pool_alive():
    for given in ({"actions": [[RAISE]]}, {"policy": lambda *_: [RAISE], "steps": 1}):
        envs = ringstep.ShmVectorEnv(told(1), num_workers=0)
        envs.reset()
        error_of(envs.rollout, **given)
        reference = weakref.ref(envs)
        del envs
        gc.collect()
        assert reference() is None
