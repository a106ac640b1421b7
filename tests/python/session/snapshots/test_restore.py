"""Where a snapshot's states go, and what is refused."""

import dataclasses
import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import AlreadyPendingCallError, ResetNeeded

import faulty
import ringstep
from compare import assert_same
from facts import in_order, naming
from on_system import BUILD, SO
from snapshot_support import random_actions


@pytest.fixture(scope="module", params=["CartPole-v1", "ringstep/CartPole-v1"])
def pool(request):
    with ringstep.make_vec(request.param, 4, num_workers=2) as envs:
        yield envs


@pytest.fixture
def start(pool):
    return pool.reset(seed=0)[0]


def test_one_state_goes_to_all_envs_which_then_share_nothing(pool, start):
    saved = pool.snapshot(env_ids=[2])
    assert (len(saved), saved.env_ids) == (1, [2])
    with pytest.raises(ValueError, match=r"env_ids=\[2\].*env_ids=range\(4\)"):
        pool.restore(saved)
    assert_same(pool.rollout([], start=saved).observations[0], start[[2] * 4])
    assert_same(pool.restore(saved, range(4))[0], start[[2] * 4])
    rollout = pool.rollout(np.tile([0, 1, 0, 1], (40, 1)))
    assert rollout.terminated.sum(axis=0).min() >= 2
    assert_same(rollout.observations[:, :2], rollout.observations[:, 2:])
    assert (rollout.observations[1, 0] != rollout.observations[1, 1]).any()


@pytest.mark.parametrize(
    ("taken", "given_to", "sources"),
    [
        (-1, [0, 2], {0: 3, 2: 3}),
        ([3, 0], None, {0: 0, 3: 3}),
        ([3, 0], np.array([1, 2]), {1: 3, 2: 0}),
        ([1, 1, 0, 3], range(4), {0: 1, 1: 1, 2: 0, 3: 3}),
        ([2, 0, 3, 1], None, {0: 0, 1: 1, 2: 2, 3: 3}),
    ],
)
def test_states_go_to_the_envs_that_are_named(pool, start, taken, given_to, sources):
    saved = pool.snapshot(taken)
    expected = pool.step([0] * 4)[0]
    for env, source in sources.items():
        expected[env] = start[source]
    assert_same(pool.restore(saved, env_ids=given_to)[0], expected)


def test_more_states_than_fit_one_reply_keep_their_order():
    with ringstep.make_vec("ringstep/CartPole-v1", 9000, num_workers=2) as envs:
        first, order = envs.reset(seed=0)[0], np.random.default_rng(0).permutation(9000)
        assert_same(envs.restore(envs.snapshot(order), range(9000))[0], first[order])


def test_bad_arguments_change_nothing(pool, start, tmp_path):
    pair = pool.snapshot([0, 1])
    for call, kind, facts in [
        (lambda: pool.snapshot([]), ValueError, ["one env"]),
        (lambda: pool.snapshot([4]), IndexError, ["no env 4"]),
        (lambda: pool.restore(pair, []), ValueError, ["one env"]),
        (lambda: pool.restore(pair, [0, 1, 2]), ValueError, [in_order("2 envs", 3)]),
        (lambda: pool.restore(pair, [3, 3]), ValueError, ["env 3", "two states"]),
        (lambda: pool.restore(pool.snapshot([1, 1])), ValueError, ["env 1", "two states"]),
        (lambda: pool.restore(tmp_path), TypeError, ["Snapshot.load"]),
        (ringstep.Snapshot, TypeError, ["envs.snapshot()"]),
    ]:
        with pytest.raises(kind, match=naming(*facts)):
            call()
    assert_same(pool.rollout([]).observations[0], start)


def test_an_env_with_a_result_pending_has_no_snapshot(pool, start):
    saved = pool.snapshot()
    pool.step_async([0] * 4)
    for call in (pool.snapshot, lambda: pool.restore(saved)):
        with pytest.raises(AlreadyPendingCallError):
            call()
    pool.step_wait()
    pool.send([0], [1])
    assert len(pool.snapshot([0, 2])) == 2
    with pytest.raises(AlreadyPendingCallError, match="env 1"):
        pool.snapshot()
    assert_same(pool.restore(saved)[0], start)


@pytest.mark.parametrize(
    ("name", "count", "keywords", "facts"),
    [
        ("CartPole-v0", 4, {}, ["another env", "CartPole-v0", "CartPole-v1"]),
        ("Acrobot-v1", 4, {}, ["another env", "Acrobot-v1", "CartPole-v1"]),
        ("CartPole-v1", 4, {"wrappers": [gym.wrappers.NormalizeReward]}, ["NormalizeReward"]),
        ("ringstep/CartPole-v1", 4, {"max_episode_steps": 7}, ["max_episode_steps=7"]),
        (
            "ringstep/MountainCar-v0",
            4,
            {},
            [in_order("native ringstep/MountainCar-v0", "CartPole-v1")],
        ),
        ("CartPole-v1", 5, {}, [in_order("4 envs", "pool", 5)]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_other_envs_refuse_it_unchanged(pool, start, name, count, keywords, facts):
    with ringstep.make_vec(name, count, num_workers=0, **keywords) as other:
        before = other.reset(seed=1)[0]
        with pytest.raises(ValueError, match=naming(*facts)):
            other.restore(pool.snapshot())
        assert_same(other.rollout([]).observations[0], before)


def test_one_env_that_refuses_leaves_all_workers_unchanged():
    def bounded(limit):
        env = gym.make("Pendulum-v1")
        env.unwrapped.observation_space = gym.spaces.Box(-limit, limit, (3,))
        return env

    factories = [functools.partial(bounded, limit) for limit in (9, 9, 9, 10)]
    with ringstep.ShmVectorEnv(factories, num_workers=2, observation_mode="different") as envs:
        before = envs.reset(seed=0)[0]
        with pytest.raises(ValueError, match=naming("env 3:", "observation_space")) as caught:
            envs.restore(envs.snapshot(0), range(4))
        assert caught.value.env_index == 3
        assert_same(envs.rollout([]).observations[0], before)


def test_envs_need_an_episode_unless_they_get_one():
    with ringstep.make_vec("CartPole-v1", 2, num_workers=0) as envs:
        with pytest.raises(ResetNeeded):
            envs.snapshot()
        envs.reset(seed=0)
        saved = envs.snapshot(0)
    with ringstep.make_vec("CartPole-v1", 2, num_workers=0) as envs:
        with pytest.raises(ResetNeeded, match="env 1"):
            envs.restore(saved, [0])
        envs.restore(saved, range(2))
        assert envs.step([0, 1])[1].tolist() == [1, 1]


def test_an_episode_that_has_ended_needs_its_own_mode():
    make = functools.partial(ringstep.make_vec, "ringstep/CartPole-v1", 2, max_episode_steps=2)
    with make(num_workers=0) as source, make(num_workers=0, autoreset_mode="SameStep") as target:
        source.reset(seed=0)
        running = source.step([0, 0])[0]
        assert_same(target.restore(source.snapshot())[0], running)
        source.step([0, 0])
        with pytest.raises(ValueError, match=naming("ended", in_order("NextStep", "SameStep"))):
            target.restore(source.snapshot())


def test_it_returns_the_latest_infos():
    name = next(each for each in gym.registry if each.startswith("Taxi-"))
    with ringstep.make_vec(name, 2, num_workers=0) as envs:
        envs.reset(seed=0)
        observations, *_, infos = envs.step([1, 2])
        saved = envs.snapshot()
        envs.reset(seed=5)
        assert_same(envs.restore(saved), (observations, infos))


def test_a_plug_in_has_snapshots_only_if_it_says_how():
    with faulty.make("native") as envs:
        envs.reset(seed=0)
        with pytest.raises(TypeError, match=naming("state_name", "save", "load")):
            envs.snapshot()
        faulty.assert_works(envs)
    with ringstep.make_vec(BUILD / f"lib/libcorridor{SO}", 3, length=4) as envs:
        envs.reset(seed=0)
        saved, actions = envs.snapshot(), random_actions(envs.action_space, 30)
        expected = list(map(envs.step, actions))
        envs.restore(saved)
        assert_same(list(map(envs.step, actions)), expected)


def test_a_local_class_is_found_whether_or_not_it_has_travelled():
    @dataclasses.dataclass
    class Note:
        text: str

    def make():
        env = gym.make("CartPole-v1")
        env.unwrapped.note = Note("new")
        return env

    with (
        ringstep.ShmVectorEnv([make], num_workers=0) as here,
        ringstep.ShmVectorEnv([make]) as there,
    ):
        for source, target in ((here, there), (there, here)):
            source.reset()
            source.set_attr("note", Note(str(source.num_workers)))
            target.restore(source.snapshot())
            assert target.get_attr("note") == (Note(str(source.num_workers)),)


def test_a_class_that_is_registered_after_the_pool_has_opened():
    class Handle:
        def __init__(self):
            self.raw = memoryview(bytearray(1))

    class Counting(gym.Env):
        observation_space = action_space = gym.spaces.Discrete(99)

        def __init__(self):
            self.handle = Handle()

        def reset(self, *, seed=None, options=None):
            return self.handle.raw[0], {}

        def step(self, action):
            self.handle.raw[0] += 1
            return self.handle.raw[0], 0.0, False, False, {}

    with ringstep.ShmVectorEnv([Counting] * 2, num_workers=1) as envs:
        envs.reset()
        with pytest.raises(TypeError, match=r"(?s)Counting\.handle.*register_state"):
            envs.snapshot()
        ringstep.register_state(
            Handle, save=lambda own: own.raw[0], load=lambda own, n: own.raw.__setitem__(0, n)
        )
        envs.step([0, 0])
        saved = envs.snapshot()
        envs.step([0, 0])
        envs.restore(saved)
        assert envs.step([0, 0])[0].tolist() == [2, 2]


@pytest.mark.parametrize(("source", "target"), [(1, 3), (3, 1)])
def test_one_state_needs_no_ids_where_either_pool_has_one_env(source, target):
    make = functools.partial(ringstep.make_vec, "ringstep/CartPole-v1", num_workers=0)
    with make(source) as first, make(target) as second:
        last = first.reset(seed=0)[0][-1]
        assert_same(second.restore(first.snapshot(-1))[0], np.tile(last, (target, 1)))


@pytest.mark.parametrize("name", ["FrozenLake-v1", "ringstep/CartPole-v1"])
@pytest.mark.parametrize("held_batches", [0, 8])
def test_other_envs_keep_their_pending_results(name, held_batches):
    """With enough batches held, the restore must use the slot that those results lie in."""
    count = 3 if held_batches == 0 or "Lake" in name else 4096
    make = functools.partial(ringstep.make_vec, name, count, num_workers=2, max_episode_steps=9)
    with make() as envs, make() as twin:
        held = [envs.reset(seed=0) for _ in range(held_batches + 1)]
        saved = envs.snapshot([0])
        twin.reset(seed=0)
        for each in envs, twin:
            each.send([1, 1, 0], [2, 0, 1])
        observations = envs.restore(saved, [0])[0]
        expected, got = twin.recv(3), envs.recv(2)
        assert sorted(got.env_ids) == [1, 2]
        rows = [expected.env_ids.tolist().index(env) for env in got.env_ids]
        assert_same(got[1:5], tuple(each[rows] for each in expected[1:5]))
        assert_same(got.infos, {key: each[rows] for key, each in expected.infos.items()})
        assert_same(observations[[0, *got.env_ids]], np.concatenate([held[0][0][:1], got.obs]))
        envs.step(np.zeros(count, int))


@pytest.mark.parametrize("name", ["CartPole-v1", "ringstep/CartPole-v1"])
def test_the_infos_say_whose_episode_has_ended(name):
    with ringstep.make_vec(name, 2, num_workers=0, max_episode_steps=2) as envs:
        envs.reset(seed=0)
        envs.step([0, 0])
        assert envs.restore(envs.snapshot())[1] == {}
        envs.reset(options={"reset_mask": np.array([True, False])})
        envs.step([0, 0])
        for ids in [0], [1], None:
            assert envs.restore(envs.snapshot(ids), ids)[1]["episode_ended"].tolist() == [
                False,
                True,
            ]


def test_a_restore_brings_back_what_a_dead_worker_had(tmp_path):
    with faulty.make("python", plan=tmp_path, max_restarts=2) as envs:
        envs.reset(seed=0)
        saved, actions = envs.snapshot(), random_actions(envs.action_space, 15)
        expected = list(map(envs.step, actions))
        faulty.kill(envs.worker_pids[1])
        assert len(envs.snapshot()) == 4
        faulty.kill(envs.worker_pids[0])
        envs.restore(saved)
        assert_same(list(map(envs.step, actions)), expected)
