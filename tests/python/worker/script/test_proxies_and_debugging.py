"""A write to a proxy's copy is never lost in silence, and a debugger finds its way."""

import contextlib
import copy
import os
import traceback
import types

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from facts import naming
from on_system import QUICKEST
from script_pools import Holder, listening, open_pool, play, step


@pytest.fixture(scope="module")
def envs():
    def factory():
        physics = types.SimpleNamespace(gravity=np.zeros(3))
        env = Holder(physics=physics, goals=[1], config={"wind": 0}, mass=np.ones(2))
        env.action_space = type(env.action_space)(2)  # Other tests have drawn from its class's.
        return env

    with open_pool("fast", [factory] * 2) as envs:
        envs.reset()
        yield envs


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("env.unwrapped.physics.gravity[2] = -3.7", "physics"),
        ("env.physics.friction = 1", "physics"),
        ("env.goals.append(2)", "goals"),
        ("env.config['wind'] = 5", "config"),
        ("env.get_wrapper_attr('config').clear()", "get_wrapper_attr"),
        ("held = env.mass; step(envs); held[0] = 9", "mass"),
        ("view = env.mass[:1]; step(envs); view[0] = 9", "mass"),
        ("part = env.physics.gravity; step(envs); part[0] = 9", "physics"),
        ("env.action_space.seed(1)", "action_space"),
    ],
)
def test_a_write_to_a_copy_is_refused_once_and_names_apply(envs, statement, name):
    names = {"env": envs.envs[1], "envs": envs, "step": step}
    exec(statement, names)
    steps = envs.stats()["steps"]
    with pytest.raises(RuntimeError, match=rf"envs\[1\].*{name}.*apply"):
        step(envs)
    assert envs.stats()["steps"] == steps
    play(envs, 4)


def test_writes_to_the_copies_of_all_envs_make_one_error(envs):
    for env in envs.envs:
        env.config["wind"] = 5
    with pytest.raises(RuntimeError, match="config"):
        step(envs)
    play(envs, 4)


def test_a_changed_copy_may_go_back_in_another_form(envs):
    env = envs.envs[1]
    mass = env.mass
    mass[0] = 7
    env.mass = mass.tolist()
    gravity = env.physics.gravity
    gravity[2] = -3.7
    envs.apply(lambda env, new: np.copyto(env.physics.gravity, new), gravity[:], env_ids=1)
    play(envs, 4)
    assert (env.mass, env.physics.gravity[2]) == ([7, 1], -3.7)


@pytest.mark.parametrize("is_used", [False, True])
def test_close_raises_only_if_the_envs_were_used_after_a_write(is_used):
    envs = open_pool("fast", [lambda: Holder(goals=[2, 1])])
    envs.envs[0].goals.sort()
    if is_used:
        envs.get_attr("goals")
    with pytest.raises(RuntimeError, match="goals") if is_used else contextlib.nullcontext():
        envs.close()
    assert envs.closed


def test_an_assignment_to_a_single_view_reaches_its_env():
    with ringstep.make_vec("CartPole-v1", 2) as envs, gym.make("CartPole-v1") as alone:
        single = envs.as_single(1)
        for env in (single, alone):
            env.unwrapped.gravity = 3.7
            env.np_random = np.random.default_rng(5)
            env.unwrapped.note = "its own"
        assert (single.reset()[0] == alone.reset()[0]).all()
        assert (single.step(1)[0] == alone.step(1)[0]).all()
        assert (single.gravity, envs.get_attr("gravity")) == (3.7, (9.8, 3.7))
        assert single.note == "its own"


def test_reading_and_assigning_back_give_no_warning(envs):
    env = envs.envs[0]
    with listening() as heard:
        config = env.config
        config["wind"] = 3
        env.config = config
        env.mass *= 2
        env.goals += [4]
        goals = env.goals
        goals.append(5)
        envs.set_attr("goals", [goals, [1]])
        env.action_space.sample(), env.physics.gravity.sum()
        play(envs, 4)
    assert heard == []
    assert (env.config, env.mass.tolist(), env.goals) == ({"wind": 3}, [2, 2], [1, 4, 5])


def test_a_pool_refuses_to_be_copied_and_goes_on(envs):
    with open_pool(QUICKEST, [Holder]) as drop_in:
        for pool in (envs, drop_in):
            with pytest.raises(TypeError, match=naming("pool", "copied", "apply")):
                copy.deepcopy(pool)
            play(pool, 1)


@pytest.mark.parametrize("kind", ["fast", QUICKEST])
def test_a_debugger_in_a_worker_names_num_workers_0(kind, monkeypatch):
    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)
    with open_pool(kind, [Holder]) as envs:
        facts = naming("breakpoint()", os.path.basename(__file__), "num_workers=0")
        with pytest.raises(RuntimeError, match=facts):
            envs.apply(lambda env: breakpoint())
        if kind == "fast":  # A fork has pytest's set_trace.
            with pytest.raises(RuntimeError, match="num_workers=0"):
                envs.apply(lambda env: __import__("pdb").set_trace() or str(env))


@pytest.mark.parametrize("where", ["factory", "on_reset", "on_step"])
def test_without_workers_a_post_mortem_has_the_envs_own_frame(where):
    def diverge(env=None):
        residual = 1e9
        raise ArithmeticError(residual)

    factory = diverge if where == "factory" else lambda: Holder(**{where: diverge})
    with (
        pytest.raises(ArithmeticError) as caught,
        ringstep.ShmVectorEnv([factory], num_workers=0) as envs,
    ):
        play(envs, 1)
    *_, (frame, _) = traceback.walk_tb(caught.tb)
    assert frame.f_locals["residual"] == 1e9
