"""A write to a proxy's copy is never lost in silence, and a debugger finds its way."""

import copy
import traceback
import types

import numpy as np
import pytest

import ringstep
from on_system import QUICKEST
from script_pools import Holder, listening, open_pool, play, step


@pytest.fixture(scope="module")
def envs():
    def factory():
        physics = types.SimpleNamespace(gravity=np.zeros(3))
        return Holder(physics=physics, goals=[1], config={"wind": 0}, mass=np.ones(2))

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
def test_a_write_to_a_copy_warns_once_and_names_apply(envs, statement, name):
    names = {"env": envs.envs[1], "envs": envs, "step": step}
    with listening() as heard:
        exec(statement, names)
        play(envs, 4)
    [text] = heard
    assert "envs[1]" in text and name in text and "apply" in text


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
            with pytest.raises(TypeError, match=r"cannot be copied.*apply"):
                copy.deepcopy(pool)
            play(pool, 1)


@pytest.mark.parametrize("kind", ["fast", QUICKEST])
def test_a_debugger_in_a_worker_names_num_workers_0(kind, monkeypatch):
    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)
    with open_pool(kind, [Holder]) as envs:
        with pytest.raises(RuntimeError, match=r"breakpoint\(\) at .*debugging.py.*num_workers=0"):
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
