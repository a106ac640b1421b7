"""SubprocVecEnv gives the values, types and dtypes of SB3's class."""

import functools
import inspect
import multiprocessing

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common import vec_env
from stable_baselines3.common.env_util import make_vec_env

from compare import assert_same
from drop_in_envs import (
    ACTIONS,
    BOX,
    DICT,
    LOOSE_ACTIONS,
    LOOSE_OBSERVATIONS,
    ONES,
    SCRIPTS,
    Each,
    Player,
    Point,
    Points,
    add_to_tensors,
    describe_process,
    hosts,
    misbehave,
    opened,
    players,
    process_name,
)
from on_system import KILLED, NOT_FORK, QUICKEST
from ringstep import WorkerDied
from ringstep.sb3 import SubprocVecEnv
from sb3_support import assert_same_run as assert_same_episodes

BOTH = SubprocVecEnv, vec_env.SubprocVecEnv
SB3_SCRIPTS = SCRIPTS | {
    "array reward": {"reward": np.array([0.1, 2], np.float32)},
    "dict reward": {"reward": {"a": 1}},
    "array flags": {
        "terminated": (np.array([False]),) * 2,
        "truncated": (np.array([False]),) * 2,
    },
    "None reset info": {"reset_info": None},
    "observation of another shape": {"observation": np.ones(3, np.uint8)},
}


def run(venv, script, actions=ACTIONS, steps=4):
    venv.env_method("play", script)
    venv.seed(3)
    venv.set_options([{"level": 1}, {}])
    results = [venv.reset(), venv.reset_infos]
    results += [(venv.step(actions), venv.reset_infos) for _ in range(steps)]
    return [*results, venv.reset(), venv.get_attr("received")]


def assert_same_run(pair, *args, **kwargs):
    assert_same(*(run(venv, *args, **kwargs) for venv in pair))


@pytest.fixture(scope="module")
def pair():
    with opened(BOTH, players(), QUICKEST) as pair:
        yield pair


@pytest.mark.parametrize("name", SB3_SCRIPTS)
def test_results_are_the_originals(pair, name):
    assert_same_run(pair, SB3_SCRIPTS[name])


def test_attributes_and_calls_are_the_originals(pair):
    def use(venv):
        venv.set_attr("both", [1, 2])
        venv.set_attr("both", Point(1), indices=-1)
        names = "num_envs metadata render_mode observation_space action_space waiting closed"
        return [
            [venv.get_attr("both", indices) for indices in (None, 1, [1, 0, 1], range(1), [])],
            venv.env_method("echo", 1, indices=[1], name=ONES),
            [venv.has_attr(name) for name in ("both", "missing")],
            venv.env_is_wrapped(gym.Wrapper),
            venv.get_images(),
            venv.render(),
            {name: getattr(venv, name) for name in names.split()},
        ]

    assert_same(*map(use, pair))


def test_steps_may_be_queued(pair):
    def use(venv):
        run(venv, {}, steps=0)
        for action in range(3):
            venv.step_async(np.full(2, action))
        return [(venv.waiting, venv.step_wait(), venv.reset_infos) for _ in range(3)]

    assert_same(*map(use, pair))


def test_envs_may_step_before_any_reset():
    with opened(BOTH, players(), QUICKEST) as pair:
        assert_same(*([v.reset_infos, v.step(ACTIONS), v.reset_infos] for v in pair))


@pytest.mark.parametrize("name", [*LOOSE_OBSERVATIONS, "custom", "nested"])
def test_observations_are_stacked_as_they_come(name):
    others = {"custom": (Points(), "text"), "nested": (spaces.Dict(a=DICT), {"a": {"b": 1}})}
    space, observation = (LOOSE_OBSERVATIONS | others)[name]
    with opened(BOTH, players(space), QUICKEST) as pair:
        assert_same_run(pair, {})
        assert_same_run(pair, {"observation": observation})


@pytest.mark.parametrize("name", [*LOOSE_ACTIONS, "dict"])
def test_envs_get_their_actions_as_given(name):
    space, batches = (LOOSE_ACTIONS | {"dict": (DICT, [[{"a": 1}, {"box": ONES}]])})[name]
    with opened(BOTH, players(action_space=space), QUICKEST) as pair:
        for actions in batches:
            assert_same_run(pair, {}, actions, steps=1)


def test_envs_may_have_other_spaces_than_the_first():
    factories = [lambda: Player(0), lambda: Player(1, spaces.Box(0, 1, (2,), np.float64), BOX)]
    with opened(BOTH, factories, QUICKEST) as pair:
        assert_same(*((venv.observation_space, venv.action_space) for venv in pair))
        assert_same_run(pair, {})
        assert_same_run(pair, {"final": Each((ONES, "text"))}, [1, ONES])


def test_a_subclass_may_assign_closed_and_its_own_attributes():
    with opened(BOTH, players(), QUICKEST) as pair:
        for venv in pair:
            venv.closed, venv.envs, venv.num_workers = False, "own", 7
            assert (venv.closed, venv.envs, venv.num_workers) == (False, "own", 7)


def test_set_attr_reaches_an_env_behind_a_wrapper():
    with SubprocVecEnv([lambda: gym.Wrapper(Player(0))], QUICKEST) as venv:
        venv.set_attr("index", 5)
        assert venv.env_method("echo") == [(5, (), {})]


def test_make_vec_env_and_the_wrappers_give_the_same_episodes():
    def make(cls):
        venv = make_vec_env(
            "CartPole-v1", 2, vec_env_cls=cls, vec_env_kwargs={"start_method": QUICKEST}
        )
        return vec_env.VecNormalize(vec_env.VecFrameStack(venv, 2))

    with opened([functools.partial(make, cls) for cls in BOTH]) as pair:
        assert_same_episodes(*pair)


def test_the_signature_and_the_type_are_the_originals():
    ours, theirs = (
        [
            (each.name, each.kind, each.default)
            for each in inspect.signature(cls).parameters.values()
        ]
        for cls in BOTH
    )
    assert ours[:-1] == theirs
    assert issubclass(*BOTH)


def test_workers_are_the_originals_kind_of_process():
    with opened(BOTH, hosts(), QUICKEST) as pair:
        assert_same(*(venv.env_method("run", describe_process) for venv in pair))
        for venv in pair:
            names = venv.env_method("run", process_name)
            assert names == [each.name for each in venv.processes]
            assert all(name.startswith(f"{QUICKEST.title()}Process-") for name in names)
            venv.step_async(ACTIONS)
    assert [[each.exitcode for each in venv.processes] for venv in pair] == [[0, 0]] * 2
    assert all(venv.closed for venv in pair)


@pytest.mark.parametrize("method", [None, "spawn"])
def test_fresh_interpreters_give_the_same_results(pair, method):
    with SubprocVecEnv(players(), method) as venv:
        expected = multiprocessing.get_context(method or NOT_FORK).Process
        assert [type(each) for each in venv.processes] == [expected] * 2
        for name in ("plain", "array reward", "objects in info", "dict subclass as info"):
            assert_same_run((venv, pair[1]), SB3_SCRIPTS[name])


@pytest.mark.parametrize(
    ("cls", "method"),
    [(BOTH[1], "fork"), *((BOTH[0], each) for each in sorted({QUICKEST, NOT_FORK}))],
)
def test_tensors_stay_shared(cls, method):
    captured, sent = torch.zeros(1).share_memory_(), torch.zeros(1)
    with opened([cls], hosts(1, captured=captured), method) as (venv,):
        venv.set_attr("sent", sent)
        venv.env_method("run", add_to_tensors)
    assert captured.item() == sent.item() == 1


def test_a_death_is_reported_or_ends_the_episode():
    with SubprocVecEnv(hosts(on_step=misbehave), QUICKEST, max_restarts=1) as venv:
        venv.reset()
        _, _, dones, infos = venv.step(ACTIONS)
        assert dones.tolist() == [False, True] and infos[1]["TimeLimit.truncated"]
        assert infos[1]["terminal_observation"].shape == (2,)
        with pytest.raises(WorkerDied, match=KILLED):
            venv.step(ACTIONS)
