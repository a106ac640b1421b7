"""An env raises, or returns something that its spaces rule out."""

import functools
import threading

import gymnasium as gym
import numpy as np
import psutil
import pytest

import ringstep
from facts import in_order, naming
from faulty import KINDS, Boom, arm, assert_works, intact, make

ACTIONS = np.zeros(4, np.int64)
OPERATIONS = {
    "reset": lambda envs: envs.reset(),
    "step": lambda envs: envs.step(ACTIONS),
    "render": lambda envs: envs.render(),
    "get": lambda envs: envs.get_attr("gain"),
    "set": lambda envs: envs.set_attr("gain", 0),
}


@pytest.fixture(scope="module")
def pools(tmp_path_factory):
    plan = tmp_path_factory.mktemp("plan")
    with make("python", plan=plan) as python, make("native", plan=plan) as native:
        yield {"python": python, "native": native, "plan": plan}


def assert_blames_env_2(error, kind, operation):
    if kind == "python":
        assert type(error) is Boom
        error = error.__cause__
        assert "in misbehave" in error.traceback
        assert error.traceback.strip() in str(error)
    else:
        assert isinstance(error, RuntimeError)
    assert isinstance(error, ringstep.EnvError)
    assert error.env_index == 2
    assert error.operation == (operation if operation not in ("render", "get", "set") else "a call")
    assert str(error).startswith("env 2: ")


@pytest.mark.parametrize(
    ("kind", "operation"),
    [(kind, name) for kind in KINDS for name in OPERATIONS if (kind, name) != ("native", "render")],
)
def test_an_exception_reaches_the_caller_and_the_pool_works_after_a_reset(pools, kind, operation):
    envs = pools[kind]
    envs.reset()
    arm(pools["plan"], operation, 2, "raise")
    with pytest.raises(Exception, match="boom") as raised:
        OPERATIONS[operation](envs)
    assert_blames_env_2(raised.value, kind, operation)
    assert_works(envs)


@pytest.mark.parametrize("kind", KINDS)
def test_a_constructor_that_raises_is_named_and_leaves_no_process(kind, tmp_path):
    before = psutil.Process().children()
    arm(tmp_path, "construction", 2, "raise")
    with pytest.raises(Exception, match="boom") as raised:
        make(kind, plan=tmp_path)
    assert_blames_env_2(raised.value, kind, "construction")
    assert set(psutil.Process().children()) <= set(before)


def test_a_close_that_raises_is_named_and_the_other_envs_still_close(tmp_path):
    envs = make("python", plan=tmp_path, num_workers=1)
    [pid] = envs.worker_pids
    arm(tmp_path, "close", 2, "raise")
    later = arm(tmp_path, "close", 3, "raise")
    with pytest.raises(Boom) as raised:
        envs.close()
    assert_blames_env_2(raised.value, "python", "close")
    assert envs.closed and not later.exists() and not psutil.pid_exists(pid)


@pytest.mark.parametrize("kind", KINDS)
def test_an_env_that_raised_is_not_stepped_until_it_is_reset(pools, kind):
    envs = pools[kind]
    envs.reset()
    arm(pools["plan"], "step", 2, "raise")
    with pytest.raises(Exception, match="boom"):
        envs.step(ACTIONS)
    with pytest.raises(gym.error.ResetNeeded, match="env 2"):
        envs.step(ACTIONS)


@pytest.mark.parametrize("kind", KINDS)
def test_in_first_ready_stepping_an_exception_costs_no_other_env_its_result(pools, kind):
    envs = pools[kind]
    envs.reset()
    arm(pools["plan"], "step", 2, "raise")
    envs.send(ACTIONS)
    with pytest.raises(Exception, match="boom"):
        envs.recv(4)
    batch = envs.recv(3)
    assert sorted(batch.env_ids) == [0, 1, 3] and intact(batch.obs).all()


class Scripted(gym.Env):
    """Its step gives a sound result, but for the parts that `script()` replaces."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Dict(
        depth=gym.spaces.Box(0, 255, (2, 3), np.uint8),
        pair=gym.spaces.Tuple([gym.spaces.Discrete(3), gym.spaces.Box(-1, 1, (1,))]),
    )
    script = dict

    def reset(self, *, seed=None, options=None):
        return {"depth": np.ones((2, 3), np.uint8), "pair": (1, np.zeros(1, np.float32))}, {}

    def step(self, action):
        parts = self.script()
        obs = {key: parts.get(key, value) for key, value in self.reset()[0].items()}
        sound = {"obs": obs, "reward": 0.0, "terminated": False, "truncated": False, "info": {}}
        return parts.get("all", tuple(parts.get(key, value) for key, value in sound.items()))


@pytest.fixture(scope="module")
def scripted():
    with ringstep.ShmVectorEnv([Scripted] * 2, num_workers=1) as envs:
        yield envs


def step_with(envs, script):
    envs.set_attr("script", [dict, script])
    envs.reset()
    return envs.step([0, 0])


def test_an_exception_whose_constructor_differs_from_its_args_keeps_its_type(scripted):
    class Picky(Exception):
        def __init__(self, code, *, unit):
            super().__init__(f"{code} {unit}")
            self.code = code

    def script():
        raise Picky(7, unit="volts")

    with pytest.raises(Picky, match="7 volts") as raised:
        step_with(scripted, script)
    assert raised.value.code == 7


@pytest.mark.parametrize("why", ["holds a lock", "cannot be loaded", "cannot be printed"])
def test_an_exception_that_cannot_be_rebuilt_arrives_as_an_env_error(scripted, why):
    def script():
        class Awkward(Exception):
            def __str__(self):
                return "awkward" if why != "cannot be printed" else 1 / 0

        class Unloadable:
            def __reduce__(self):
                return int, ("no number",)

        error = Awkward()
        error.detail = Unloadable() if why == "cannot be loaded" else threading.Lock()
        raise error

    facts = naming("env 1:", in_order("step", "Awkward"))
    with pytest.raises(ringstep.EnvError, match=facts) as raised:
        step_with(scripted, script)
    assert raised.value.env_index == 1 and "in script" in raised.value.traceback
    assert step_with(scripted, dict)[1].tolist() == [0, 0]


def nested(depth, wrap):
    return functools.reduce(lambda inner, _: wrap(inner), range(depth), 0)


def cyclic(container, key):
    container[key] = container
    return container


BAD_RESULTS = {
    "shape": ({"depth": np.ones((3, 2), np.uint8)}, ['["depth"]', in_order("(3, 2)", "(2, 3)")]),
    "broadcast": ({"depth": np.uint8(1)}, ['["depth"]', in_order("()", "(2, 3)")]),
    "ragged": ({"depth": [[1, 2, 3], [4]]}, ['["depth"]', "array", "(2, 3)"]),
    "fraction": ({"depth": np.full((2, 3), 0.5)}, ['["depth"]', 0.5, in_order("float64", "uint8")]),
    "range": ({"depth": np.full((2, 3), 300)}, ['["depth"]', 300, in_order("int64", "uint8")]),
    "text": ({"depth": "deep"}, ['["depth"]', "'deep'", "numbers", "(2, 3)"]),
    "None leaf": ({"depth": None}, ['["depth"]', "None", "numbers", "(2, 3)"]),
    "overflow": ({"pair": (0, [1e300])}, ['["pair"][1]', "1e+300", "float32"]),
    "short tuple": ({"pair": (0,)}, ['["pair"]', in_order("1 items", 2)]),
    "missing key": ({"obs": {"pair": (0, [0])}}, [in_order("key", "'depth'", "['pair']")]),
    "None": ({"obs": None}, ["observation", "None", "dict", "['depth', 'pair']"]),
    "reward shape": ({"reward": np.zeros(2)}, ["reward", in_order("(2,)", "()")]),
    "reward kind": ({"reward": 1j}, ["reward", "1j", "numbers"]),
    "reward None": ({"reward": None}, ["reward", "None", "numbers"]),
    "flag shape": ({"terminated": [True, False]}, ["terminated", in_order("(2,)", "()")]),
    "flag array": ({"truncated": np.ones(2, bool)}, ["truncated", in_order("(2,)", "()")]),
    "flag dict": ({"terminated": {"a": False}}, ["terminated", "{'a': False}", "bool"]),
    "info None": ({"info": None}, ["info", "None", "dict"]),
    "old API": ({"all": (0, 0.0, False, {})}, [in_order("(0, 0.0, False, {})", "(obs, reward")]),
    "no return": ({"all": None}, [in_order("None", "(obs, reward")]),
    "cyclic dict": ({"info": {"loop": cyclic({}, "self")}}, ["info['loop']", "cyclic", 64]),
    "cyclic list": ({"info": {"loop": cyclic([0], 0)}}, ["info['loop']", "cyclic", 64]),
    "deep": ({"info": {"well": nested(65, lambda x: [x])}}, ["info['well']", "nested", 64]),
}


@pytest.mark.parametrize("case", BAD_RESULTS)
def test_a_bad_result_is_refused_with_what_came_and_what_was_expected(scripted, case):
    parts, facts = BAD_RESULTS[case]
    with pytest.raises(ringstep.EnvError, match=naming("env 1:", *facts)) as raised:
        step_with(scripted, lambda: parts)
    assert raised.value.env_index == 1 and isinstance(raised.value, ValueError | TypeError)
    assert (step_with(scripted, dict)[0]["depth"] == 1).all()


def test_an_info_just_within_the_depth_limit_arrives(scripted):
    value = nested(63, lambda inner: [inner])
    assert step_with(scripted, lambda: {"info": {"well": value}})[4]["well"][1] == value
