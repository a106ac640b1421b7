"""A vector env inside each worker, against the same envs run alone."""

import contextlib
import dataclasses
import itertools
import os
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import ringstep
from compare import assert_same, assert_same_step
from facts import in_order, naming
from faulty import kill
from hosted_envs import Odd, walks
from hosted_support import PONG, SHORT, alone, assert_same_numbers, hosted, sorted_keys
from on_system import CRASHED
from ringstep._pool.pool import Pool
from ringstep.sb3 import as_sb3
from snapshot_support import MODES, assert_rollout_is, lean, random_actions, step_and_unpark


@pytest.mark.parametrize("workers", [0, 1])
def test_numpy_cartpole_on_one_worker_is_the_env_alone(workers, caplog):
    with hosted("CartPole-v1", 40, workers) as ours, alone("CartPole-v1", 40) as theirs:
        assert (ours.observation_space, ours.action_space) == (
            theirs.observation_space,
            theirs.action_space,
        )
        options = {"low": -0.1, "high": 0.1}
        assert_same(ours.reset(seed=4, options=options), theirs.reset(seed=4, options=options))
        for actions in random_actions(ours.action_space, 200):
            assert_same_numbers(ours.step(actions), theirs.step(actions))
    assert not caplog.text


def test_each_worker_seeds_its_numpy_cartpoles_by_its_first_env_and_says_so_once(caplog):
    with (
        hosted("CartPole-v1", 6, max_episode_steps=15) as ours,
        alone("CartPole-v1", 3, max_episode_steps=15) as low,
        alone("CartPole-v1", 3, max_episode_steps=15) as high,
    ):
        for seed in (7, 8):
            expected = np.concatenate([low.reset(seed=seed)[0], high.reset(seed=seed + 3)[0]])
            assert_same(ours.reset(seed=seed)[0], expected)
        for actions in random_actions(ours.action_space, 100):
            halves = zip(low.step(actions[:3])[:4], high.step(actions[3:])[:4], strict=True)
            assert_same_numbers(ours.step(actions), (*map(np.concatenate, halves), {}))
    assert caplog.text.count("depend on num_workers") == 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("workers", [0, 2, 5])
def test_nested_spaces_infos_and_masks_come_through_in_each_mode(mode, workers):
    theirs = walks(5, mode)
    with hosted(walks, 5, workers, autoreset_mode=mode) as ours:
        assert ours.metadata["autoreset_mode"] == theirs.autoreset_mode
        mask = np.array([False, False, False, True, False])
        resets = {
            0: (1, {"shift": 2}),
            20: (9, {"reset_mask": mask}),
            30: ([5, 3, None, 1, 1], None),
        }
        for step, actions in enumerate(random_actions(ours.action_space, 60)):
            if step % 2:  # The envs use every bit.
                actions["push"] = actions["push"] + np.float64(1e-10)
            if step in resets:
                seed, options = resets[step]
                pair = (
                    each.reset(seed=seed, options=options and dict(options))
                    for each in (ours, theirs)
                )
                assert_same(*map(sorted_keys, pair))
            got, expected = (sorted_keys(step_and_unpark(each, actions)) for each in (ours, theirs))
            assert_same_step(got[:5], expected[:5])
            assert_same(got[5:], expected[5:])
        assert ours.render() == theirs.render()


@pytest.mark.heavy
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_atari_is_the_env_alone_whatever_the_workers(mode, caplog):
    with (
        hosted(PONG, autoreset_mode=mode, **SHORT) as ours,
        alone(PONG, autoreset_mode=mode, **SHORT) as theirs,
    ):
        mask = {"reset_mask": np.array([False, True, False, True, True])}
        resets = {
            0: (3, None),
            40: (20, mask),
            50: (np.array([9, 2, 2, 7, 1]), None),
            60: (None, mask),
        }
        endings = 0
        for step, actions in enumerate(random_actions(ours.action_space, 100)):
            if step in resets:
                seed, options = resets[step]
                assert_same_numbers(
                    *(each.reset(seed=seed, options=options) for each in (ours, theirs))
                )
            got, expected = ours.step(actions), theirs.step(actions)
            assert_same_numbers(got, expected)
            for env in np.flatnonzero(got[2] | got[3]):
                endings += 1
                if mode == "SameStep":
                    assert_same(got[4]["final_obs"][env], expected[4]["final_obs"][env])
        assert endings >= 5
    assert not caplog.text


def test_a_crash_names_the_workers_envs():
    with hosted(Odd, 4, flaw="crash") as envs:
        envs.reset()
        with pytest.raises(ringstep.WorkerDied, match=f"envs 2-3.*{CRASHED}"):
            envs.step([0, 0, 0, 1])


@pytest.mark.parametrize("workers", [0, 2])
def test_an_exception_keeps_its_type_and_a_reset_cures_it(workers):
    with hosted(Odd, 4, workers, flaw="raise") as envs:
        with pytest.raises(KeyError, match="colour"):
            envs.reset(options={"colour": 1})
        envs.reset()
        with pytest.raises(ZeroDivisionError, match="diverged"):
            envs.step([0, 0, 0, 1])
        envs.reset()
        assert envs.step([0] * 4)[0].tolist() == [[1, 1]] * 4


def test_actions_keep_their_type_and_a_lone_info_goes_to_every_env():
    with hosted(Odd, 3) as envs:
        for actions, name in (([0, 1, 0], "int64"), (np.ones(3, np.int8), "int8")):
            envs.reset()
            assert envs.step(actions)[4]["dtype"].tolist() == [name] * 3


@pytest.mark.parametrize(
    ("flaw", "facts"),
    [
        ("text", ["Text", "fixed size"]),
        ("part", ["batch_size=1"]),
        ("rows", ["observation", "2 envs", in_order("(3, 2)", "(2, 2)")]),
        ("no finals", ["final_obs"]),
    ],
)
def test_a_vector_env_that_breaks_the_contract_is_told_how(flaw, facts):
    with pytest.raises(ValueError, match=naming(*facts)), hosted(Odd, 2, 0, flaw=flaw) as envs:
        envs.reset()
        for _ in range(3):
            envs.step([0, 0])


def test_a_reward_in_the_step_after_an_ending_is_passed_on():
    with hosted(Odd, 3, flaw="rewards resets") as envs:
        envs.reset()
        steps = [envs.step([0] * 3) for _ in range(4)]
    assert [each[2][2] for each in steps] == [False, True, False, False]
    assert [each[1].tolist() for each in steps] == [[1] * 3] * 4


@pytest.mark.heavy
def test_atari_may_report_a_lost_life_and_go_on():
    game, keywords = "ale_py:ALE/Breakout-v5", {"life_loss_info": True}
    with hosted(game, 2, **keywords) as ours, alone(game, 2, **keywords) as theirs:
        assert_same_numbers(ours.reset(seed=0), theirs.reset(seed=0))
        lives = set()
        for actions in random_actions(ours.action_space, 300):
            assert_same_numbers(got := ours.step(actions), theirs.step(actions))
            lives.update(got[4]["lives"][got[2]])
    assert lives >= {0, 1, 2, 3, 4}


@pytest.mark.heavy
def test_only_a_worker_that_waits_for_ataris_thread_is_pinned():
    def masks(pid):
        return [os.sched_getaffinity(int(each)) for each in os.listdir(f"/proc/{pid}/task")]

    cores = os.sched_getaffinity(0)
    for env in (PONG, "CartPole-v1"):
        with hosted(env, len(cores), len(cores)) as envs:
            envs.reset()
            main, *others = zip(*map(masks, envs.worker_pids), strict=True)
        assert set.union(*main) == cores
        assert {len(each) for each in main} == {1 if env == PONG else len(cores)}
        assert all(each == cores for threads in others for each in threads)


def test_infos_in_another_librarys_arrays_are_split():
    with hosted(Odd, 4, flaw="foreign infos") as envs:
        envs.reset()
        assert envs.step([0, 1, 1, 0])[4]["action"].tolist() == [0, 1, 1, 0]


def test_a_value_that_may_be_one_for_each_env_is_refused_by_default(monkeypatch):
    # Two workers, on any machine, though the user has not asked for them.
    start = Pool.start
    monkeypatch.setattr(
        Pool,
        "start",
        lambda *args: start(*args[:-1], dataclasses.replace(args[-1], num_workers=2)),
    )
    with pytest.raises(ValueError, match=naming("'flaw'", "4 items", "num_workers=1")):
        hosted(Odd, 4, None, flaw=[1, 2, 3, 4])
    with hosted(walks, 4, None) as envs:
        envs.reset(options={"shift": np.zeros(2)})
        for attempt in (
            lambda: envs.reset(options={"task": {"goals": np.zeros((4, 2))}}),
            lambda: envs.set_attr("goal", np.arange(4)),
            lambda: envs.call("set_goals", [1, 2, 3, 4]),
            lambda: envs.call_async("set_goals", goals=[1, 2, 3, 4]),
        ):
            with pytest.raises(ValueError, match=naming("4 items", "num_workers=1")):
                attempt()
        assert not any(envs.apply(lambda own: hasattr(own, "goal")))
        envs.step(envs.action_space.sample())


@pytest.mark.heavy
def test_ales_batch_size_is_that_of_all_envs():
    with (
        hosted("ale_py:ALE/Pong-v5", 3, batch_size=3) as ours,
        alone("ale_py:ALE/Pong-v5", 3, batch_size=3) as theirs,
    ):
        assert_same(ours.reset(seed=1)[0], theirs.reset(seed=1)[0])
    with pytest.raises(ValueError, match="batch_size=2"):
        hosted("ale_py:ALE/Pong-v5", 4, batch_size=2)


def test_each_workers_threads_get_their_own_cores_after_a_restart_too():
    def make(num_envs, num_threads=0, thread_affinity_offset=-1):
        envs = walks(num_envs)
        envs.cores = [thread_affinity_offset + each for each in range(num_threads)]
        return envs

    with hosted(make, 5, 3, num_threads=2, thread_affinity_offset=1, max_restarts=1) as envs:
        before = envs.get_attr("cores")
        assert sorted(set(map(tuple, before))) == [(1, 2), (3, 4), (5, 6)]
        kill(envs.worker_pids[1])
        envs.reset()
        assert envs.get_attr("cores") == before


def test_with_a_chosen_number_of_workers_such_a_value_gives_a_warning():
    with pytest.warns(UserWarning, match=naming("'flaw'", "4 items")):
        hosted(Odd, 4, flaw=[1, 2, 3, 4]).close()
    with hosted(walks, 4) as envs:
        with pytest.warns(UserWarning, match=naming("'goals'", "4 items", "num_workers=1")):
            envs.reset(options={"goals": np.zeros((4, 2))})
        with pytest.warns(UserWarning, match=naming("'goal'", "4 items")):
            envs.set_attr("goal", np.arange(4))
        with warnings.catch_warnings(action="error"):
            envs.reset(options={"shift": np.zeros(2), "reset_mask": np.ones(4, bool)})


def cartpoles(num_envs, autoreset_mode="NextStep"):
    makers = [lambda: gym.make("CartPole-v1")] * num_envs
    return gym.vector.SyncVectorEnv(makers, autoreset_mode=autoreset_mode)


@pytest.mark.parametrize("make", [cartpoles, CartPoleVectorEnv])
def test_an_attribute_is_set_where_the_physics_reads_it(make):
    def counted(num_envs):
        return RecordEpisodeStatistics(make(num_envs))

    with hosted(counted, 4) as envs:
        first, _ = envs.reset(seed=0)
        envs.set_attr("tau", 0)
        assert_same(envs.step([0] * 4)[0], first)


def test_sb3_finds_the_statistics_of_a_vector_wrapper():
    def counted(num_envs):
        return RecordEpisodeStatistics(cartpoles(num_envs, "SameStep"))

    with as_sb3(hosted(counted, 2)) as envs:
        envs.reset()
        for length in itertools.count(1):
            _, _, dones, infos = envs.step(np.ones(2, int))
            if dones[1]:
                assert infos[1]["episode"]["l"] == infos[1]["episode"]["r"] == length
                break


def test_calls_reach_each_workers_vector_env_once_and_it_has_one_thread():
    with hosted(Odd) as envs:
        assert envs.call("count") == (1,) * 5
        assert envs.get_attr("num_envs") in ((3, 3, 3, 2, 2), (2, 2, 3, 3, 3))
        assert envs.get_attr("num_threads") == (1,) * 5
        assert envs.get_attr("action_space") == (envs.single_action_space,) * 5
        envs.set_attr("calls", 10)
        assert envs.apply(lambda each: each.count()) == [11] * 5
    with hosted(Odd, 1, 0, num_threads=3) as envs:
        assert envs.get_attr("num_threads") == (3,)


def test_what_a_vector_env_cannot_do_is_refused_and_changes_nothing():
    with hosted("CartPole-v1", 4, 1) as envs, alone("CartPole-v1", 4) as theirs:
        envs.reset(seed=0)
        theirs.reset(seed=0)
        for refused in (
            lambda: envs.send([0], [1]),
            lambda: envs.send_reset(),
            lambda: envs.as_single(0),
            lambda: envs.set_autoreset(seed=1),
            lambda: envs.snapshot(),
            lambda: envs.set_attr("gravity", [1, 2, 3, 4]),
            lambda: envs.apply(print, env_ids=[0]),
            lambda: envs.reset(options={"reset_mask": np.arange(4) == 0}),
            lambda: as_sb3(envs),
        ):
            with pytest.raises((TypeError, ValueError), match="vectorization_mode"):
                refused()
        assert_same_numbers(envs.step([0, 1, 0, 1]), theirs.step(np.array([0, 1, 0, 1])))


@pytest.mark.parametrize(
    ("env", "keywords", "facts"),
    [
        (
            "CartPole-v1",
            {"autoreset_mode": "SameStep"},
            [in_order("NextStep", "SameStep"), "autoreset_mode"],
        ),
        (
            "CartPole-v1",
            {"wrappers": [gym.wrappers.FlattenObservation]},
            ["no wrappers", "vector wrappers"],
        ),
        ("Pendulum-v1", {}, ["Pendulum-v1", "vector_entry_point"]),
    ],
)
def test_what_cannot_be_hosted_is_refused(env, keywords, facts):
    with pytest.raises(ValueError, match=naming(*facts)):
        hosted(env, 2, 0, **keywords)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_rollout_equals_the_steps(mode):
    with hosted(walks, autoreset_mode=mode) as envs:
        actions = random_actions(envs.action_space, 30)
        first, _ = envs.reset(seed=0)
        steps = [envs.step(each) for each in actions]
        envs.reset(seed=0)
        assert_rollout_is(envs.rollout(actions, infos=True), first, steps)
        envs.reset(seed=0)
        later = iter(actions)
        assert_rollout_is(envs.rollout(policy=lambda *_: next(later), steps=30), first, steps)


def test_a_policy_drives_numpy_cartpoles():
    with hosted("CartPole-v1") as envs:
        observations = first = envs.reset(seed=0)[0]
        steps = []
        for _ in range(80):
            steps.append(envs.step(lean(observations, np.arange(5))))
            observations = steps[-1][0]
        envs.reset(seed=0)
        assert_rollout_is(envs.rollout(policy=lean, steps=80), first, steps)


def test_sb3_takes_a_vector_env_in_same_step_mode():
    with (
        as_sb3(hosted(cartpoles, 4, autoreset_mode="SameStep")) as ours,
        as_sb3(ringstep.make_vec("CartPole-v1", 4, num_workers=0)) as theirs,
    ):
        for envs in (ours, theirs):
            envs.seed(3)
        assert_same(ours.reset(), theirs.reset())
        for _ in range(30):
            assert_same(ours.step(np.ones(4, int)), theirs.step(np.ones(4, int)))


def test_the_spec_makes_the_same_envs_again_here_and_in_gymnasium():
    with hosted("CartPole-v1", 3, 1, sutton_barto_reward=True) as envs:
        first, spec = envs.reset(seed=0)[0], envs.spec
    for again in (ringstep.make_vec(spec), gym.make_vec(spec)):
        with contextlib.closing(again):
            assert_same(again.reset(seed=0)[0], first)
            assert again.step(np.zeros(3, int))[1].tolist() == [0, 0, 0]


def test_the_spec_keeps_a_time_limit():
    with hosted("CartPole-v1", 2, 0, max_episode_steps=3) as envs:
        spec = envs.spec
    for again in (ringstep.make_vec(spec), gym.make_vec(spec)):
        again.reset(seed=0)
        assert [again.step(np.zeros(2, int))[3].all() for _ in range(3)] == [False, False, True]
        again.close()


def test_a_spec_keeps_the_mode_whoever_wrote_it():
    spec = EnvSpec("Walks-v0", vector_entry_point=walks)
    with (
        hosted(spec, 2, 0, autoreset_mode="SameStep") as ours,
        alone(spec, 2, autoreset_mode="SameStep") as theirs,
    ):
        for again in (gym.make_vec(ours.spec), *map(ringstep.make_vec, (ours.spec, theirs.spec))):
            with contextlib.closing(again):
                assert again.metadata["autoreset_mode"].value == "SameStep"
                assert_same(again.reset(seed=0)[0], theirs.reset(seed=0)[0])
