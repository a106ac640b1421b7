"""Snapshots and rollouts in SB3's classes, the drop-ins and PettingZoo's."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor, load_results
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

import ringstep
from compare import assert_same
from facts import naming
from odd_spaces import Fixed, Shuffled
from on_system import QUICKEST
from parallel_envs import Party, TimedQuiz, spread
from ringstep.pettingzoo import ParallelVectorEnv
from ringstep.sb3 import ShmVecEnv, SubprocVecEnv, as_sb3
from snapshot_support import MODES, assert_rollout_is, at_step, lean, random_actions, without_clocks

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
SB3 = {
    "fast": functools.partial(ShmVecEnv, num_workers=0),
    "drop-in": functools.partial(SubprocVecEnv, start_method=QUICKEST),
}


def cartpole():
    return gym.make("CartPole-v1", max_episode_steps=4)


def loose():
    """It gives another type than its space's, which only SubprocVecEnv passes on."""
    return gym.wrappers.TransformObservation(cartpole(), lambda x: np.float64(x) / 3, None)


def keyed():
    observations = spaces.Dict(a=spaces.Discrete(5), b=spaces.Box(0, 1, (2,)))
    return Shuffled(observations, spaces.Dict(x=spaces.Discrete(3), y=spaces.Box(0, 1, ())), 1)


def sb3_actions(venv, steps):
    each = [random_actions(venv.action_space, venv.num_envs, seed) for seed in range(steps)]
    return each if isinstance(venv.action_space, spaces.Dict) else np.array(each)


@pytest.mark.parametrize("kind", SB3)
def test_sb3_goes_on_with_its_monitors_counters_and_their_own_files(kind, tmp_path):
    def make(name):
        (tmp_path / name).mkdir()
        paths = [str(tmp_path / name / str(env)) for env in range(2)]
        return SB3[kind]([lambda path=path: Monitor(cartpole(), path) for path in paths])

    with make("source") as source, make("target") as target:
        source.seed(0)
        latest, actions = source.reset(), sb3_actions(source, 9)
        saved, expected = [], []
        for each in actions:
            saved.append((source.snapshot(), latest))
            expected.append(without_clocks(source.step(each)))
            latest = expected[-1][0]
        for start, (snapshot, observations) in enumerate(saved):
            assert_same(target.restore(snapshot), observations)
            assert_same(without_clocks(list(map(target.step, actions[start:]))), expected[start:])
            assert target.env_method("get_total_steps") == [9, 9]
    assert len(load_results(tmp_path / "source")) == 4
    assert set(load_results(tmp_path / "target")["l"]) == {4}


@pytest.mark.parametrize("kind", SB3)
@pytest.mark.parametrize("make", [cartpole, loose, keyed])
def test_an_sb3_rollout_equals_its_steps(kind, make):
    with SB3[kind]([make] * 3) as venv:
        venv.seed(0)
        first, actions = venv.reset(), sb3_actions(venv, 10)
        saved = venv.snapshot()
        steps = list(map(venv.step, actions))
        reset_infos = list(venv.reset_infos)
        assert_same(venv.restore(saved), first)
        rollout = venv.rollout(actions, infos=True)
        assert_same(list(venv.reset_infos), reset_infos)
        assert_same(at_step(rollout.observations, 0, first), first)
        done = rollout.terminated | rollout.truncated
        for index, step in enumerate(steps):
            observations = at_step(rollout.observations, index + 1, first)
            assert_same(
                (observations, rollout.rewards[index], done[index], rollout.infos[index]), step
            )
        assert len(rollout.final_observations) == done.sum() > 0
        for (index, env), final in rollout.final_observations.items():
            assert_same(final, steps[index][3][env]["terminal_observation"])

        def policy(observations, env_ids):
            seen = observations["b"] if make is keyed else observations
            assert (
                type(observations) is type(first)
                and seen.dtype == (first["b"] if make is keyed else first).dtype
            )
            pushes = (seen[:, 1] > 0.1).astype(int)
            return [{"x": push, "y": 0.5} for push in pushes] if make is keyed else pushes

        rollout, latest = venv.rollout(policy=policy, steps=6, start=saved), venv.restore(saved)
        for index in range(6):
            latest = venv.step(policy(latest, None))[0]
            assert_same(at_step(rollout.observations, index + 1, first), latest)


@pytest.mark.parametrize("name", ["Pendulum-v1", "ringstep/Pendulum-v1"])
def test_sb3s_seeds_and_options_for_the_next_reset_are_state(name):
    source, target = (as_sb3(ringstep.make_vec(name, 2, num_workers=0)) for _ in "ab")
    with source, target:
        source.reset()
        source.seed(5), source.set_options({"x_init": np.float64(0.1)})
        target.restore(source.snapshot())
        assert_same(target.reset(), source.reset())


def test_a_native_policy_under_sb3s_conventions():
    with as_sb3(ringstep.make_vec("ringstep/CartPole-v1", 5, num_workers=0)) as venv:
        latest, saved = venv.reset(), venv.snapshot()
        rollout = venv.rollout(policy=lean, steps=70, infos=True)
        venv.restore(saved)
        for index in range(70):
            latest, rewards, _, infos = venv.step(lean(latest, np.arange(5)))
            got = rollout.observations[index + 1], rollout.rewards[index], rollout.infos[index]
            assert_same(got, (latest, rewards, infos))
        assert len(rollout.final_observations) == rollout.terminated.sum() > 0


def test_sb3_reads_a_tuple_of_actions_by_leaf_whatever_its_types():
    pair = spaces.Tuple([spaces.Discrete(9)] * 2)
    with SB3["fast"]([functools.partial(Fixed, action_space=pair)] * 2) as venv:
        venv.reset()
        for convert in (np.array, list):
            venv.rollout((convert([[1, 2]]), convert([[3, 4]])))
        venv.rollout([[(1, 3), (2, 4)]])
        assert venv.get_attr("actions") == [[(1, 3)] * 3, [(2, 4)] * 3]


def test_the_sb3_drop_in_stacks_nests_inside_nests_as_its_steps_do():
    deep = spaces.Dict(outer=spaces.Dict(inner=spaces.Discrete(3)))
    with SB3["drop-in"]([functools.partial(Fixed, deep, {"outer": {"inner": 2}})] * 2) as venv:
        first = venv.reset()
        assert_same(at_step(venv.rollout([[0, 0]]).observations, 1, first), first)


def test_a_subclass_whose_step_is_passed_by_is_refused():
    class Scaled(ringstep.AsyncVectorEnv):
        def step_wait(self, timeout=None):
            raise NotImplementedError

    with Scaled([cartpole], num_workers=0) as envs:
        envs.reset()
        with pytest.raises(TypeError, match=naming("rollout", "Scaled.step_wait")):
            envs.rollout([[0]])

    class Willing(Scaled):
        def rollout(self, actions):
            return super().rollout(actions)

    with Willing([cartpole], num_workers=0) as envs:
        envs.reset()
        assert envs.rollout([[0]]).rewards.tolist() == [[1]]


@pytest.mark.parametrize("kind", SB3)
def test_going_past_an_sb3_wrapper_is_refused(kind):
    class Own(VecEnvWrapper):
        reset = step_wait = rollout = "its own"

    with SB3[kind]([cartpole]) as venv:
        wrapped = VecNormalize(Own(venv))
        venv.reset()
        with pytest.raises(ringstep.Error, match=r"past the VecEnvWrappers.*ringstep\.snapshot"):
            wrapped.snapshot()
        assert not hasattr(wrapped, "restore")
        assert wrapped.rollout == "its own"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("make", [loose, keyed])
def test_the_gymnasium_drop_in(mode, make):
    with ringstep.AsyncVectorEnv([make] * 2, context=QUICKEST, autoreset_mode=mode) as envs:
        first, actions = (
            envs.reset(seed=0)[0],
            random_actions(envs.action_space, 4 if mode == "Disabled" else 10),
        )
        saved = envs.snapshot()
        steps = list(map(envs.step, actions))
        assert_same(envs.restore(saved)[0], first)
        assert_rollout_is(envs.rollout(actions, infos=True), first, steps)
        assert_same(envs.observations, steps[-1][0])
        assert_rollout_is(envs.rollout(actions, start=saved), first, steps)


def test_a_snapshot_moves_between_classes():
    with (
        SubprocVecEnv([loose] * 2, QUICKEST) as source,
        ringstep.ShmVectorEnv([loose] * 2, num_workers=0) as target,
    ):
        first = source.reset()
        observations, infos = target.restore(source.snapshot())
        assert_same((observations, infos), (np.float32(first), {}))
        source.reset()
        assert_same(source.restore(target.snapshot()), first)


def agents_actions(envs, steps):
    space = spaces.Dict([(each, envs.action_space(each)) for each in envs.possible_agents])
    return random_actions(space, steps)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("make", [spread, Party, TimedQuiz])
def test_pettingzoo(mode, make):
    open_pool = functools.partial(ParallelVectorEnv, [make] * 3, autoreset_mode=mode)
    with (
        open_pool(num_workers=0) as source,
        open_pool(num_workers=int(make is spread) * 2) as target,
    ):

        def step(envs, actions):
            return *envs.step(actions), envs.agent_mask, envs.env_done

        latest, actions = source.reset(seed=0)[0], agents_actions(source, 18)
        saved, expected = [], []
        for each in actions:
            saved.append((source.snapshot(), latest, (source.agent_mask, source.env_done)))
            expected.append(step(source, each))
            latest = expected[-1][0]
        assert sum(result[-1] for result in expected).min() >= 2
        for start, (snapshot, observations, mask) in enumerate(saved):
            assert_same(
                (target.restore(snapshot)[0], target.agent_mask, target.env_done),
                (observations, *mask),
            )
            assert_same([step(target, each) for each in actions[start:]], expected[start:])

        rollout = target.rollout(actions, start=saved[0][0], infos=True)
        assert_rollout_is(rollout, saved[0][1], [result[:5] for result in expected])
        assert_same((target.agent_mask, target.env_done), expected[-1][5:])


def test_a_pettingzoo_policy_sees_what_a_step_gives():
    def policy(observations, env_ids):
        assert list(observations) == ["first", "second", "common"]
        late = (observations["common"][:, 0] >= 4).all()  # The second agent has left.
        return {agent: observations[agent] for agent in ["first", "second"][: 2 - late]}

    with ParallelVectorEnv([TimedQuiz] * 3, num_workers=2) as envs:
        envs.reset(seed=0)
        rollout = envs.rollout(policy=policy, steps=8)
        assert_same(rollout.actions["first"], rollout.observations["first"][:-1])
        assert rollout.rewards["first"].sum() == 24 and rollout.rewards["second"].sum() == 12
        envs.reset(seed=0)
        for actions in (rollout.actions | {"typo": 0}, [{"first": [0] * 3, "typo": 0}]):
            with pytest.raises(ValueError, match=naming("no agent", "'typo'")):
                envs.rollout(actions)
        with pytest.raises(ValueError, match=naming("'second'", "no action")):
            envs.rollout(policy=lambda observations, _: {"first": observations["first"]}, steps=1)


def test_agents_as_sb3_rows():
    with ParallelVectorEnv([Party] * 2, num_workers=0) as envs:
        venv = envs.as_sb3(absent="pad")
        venv.seed(0), venv.reset()
        actions = sb3_actions(venv, 14)
        latest = [venv.step(each) for each in actions[:3]][-1][0]
        saved, mask = venv.snapshot(), venv.agent_mask
        expected = list(map(venv.step, actions))
        assert_same((venv.restore(saved), venv.agent_mask), (latest, mask))
        assert_same(list(map(venv.step, actions)), expected)
