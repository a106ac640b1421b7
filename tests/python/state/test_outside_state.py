"""An env whose code reaches state that no attribute holds is refused, and no other is."""

import ctypes
import functools
import heapq
import itertools
import logging
import random
import sys
import types
import warnings

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from facts import in_order, naming
from on_system import c_library
from ringstep._state.snapshotter import Snapshotter
from state_envs import NOTHING, Holder, HoldsModulesGenerator, assert_restores

RNG, COUNTER, HEAP = np.random.default_rng(0), itertools.count(), []
TABLE, ROWS, GRID = {"a": 1}, {"a": [1]}, np.zeros((2, 2))
LOG, LIBRARY = logging.getLogger(__name__), c_library()
ticks, lazy = 0, None
draw = random.Random(0).random


class Curriculum:
    level = 0

    def advance(self):
        self.level += 1

    def current(self):
        return self.level


CHANGED, READ = Curriculum(), Curriculum()


class Particle:
    made = 0

    def __init__(self):
        Particle.made += 1


def tick():
    global ticks
    ticks += 1


def load():
    global lazy
    if lazy is None:
        lazy = [1, 2]
    return lazy


@functools.cache
def square(number):
    return number**2


def bump(table):
    table["a"] += 1


def bumped(table):
    table = dict(table)
    table["a"] += 1
    return table["a"]


def counter():
    count = 0

    def advance():
        nonlocal count
        count += 1

    return advance


class Clock:
    only = None

    @classmethod
    def get(cls):
        if cls.only is None:
            cls.only = cls()
        return cls.only


@functools.cache
def world():
    return {"time": 0}


@functools.cache
def level(seed):
    return np.random.default_rng(seed).random()


def dataset(name):
    if name not in DATASETS:
        DATASETS[name] = list(name)
    return DATASETS[name]


advance, DATASETS, BEST = counter(), {}, None
EVENTS, SOME = {"a": load, "b": tick}, [CHANGED]
normal = functools.partial(np.random.default_rng(0).normal)
INNER, STATISTICS = gym.make("CartPole-v1"), gym.wrappers.utils.RunningMeanStd()


def logged(method):
    @functools.wraps(method)
    def wrapper(*args):
        return method(*args)

    return wrapper


def env_with(body, where="step", decorator=""):
    """A class whose method runs this code. Its functions have this module's globals."""
    source = f"""
class Env(Holder):
    shared, rng = [], np.random.default_rng(0)
    space = gym.spaces.Discrete(9)

    def __init__(self):
        super().__init__()
        self.own = []
        {"self.work()" * (where == "__init__")}

    def step(self, action):
        {"self.work()" * (where == "step")}
        return super().step(action)

    def reset(self, **keywords):
        {"self.work()" * (where == "reset")}
        return super().reset(**keywords)

    def do_draw(self):
        return RNG.random()

    def render(self):
        {"self.work()" if where == "render" else "pass"}

    {decorator}
    def work(self, seen={{}}):
        {body}
"""
    exec(source, globals(), made := {})
    return made["Env"]


CHANGES = {
    "RNG.random()": ["draws", "test_outside_state.RNG"],
    "draw()": ["draws", "test_outside_state.draw"],
    "next(COUNTER)": ["COUNTER"],
    "self.rng.random()": ["draws", "Env.rng"],
    "self.space.sample()": ["draws", "Env.space"],
    "tick()": ["changes", "test_outside_state.ticks"],
    "TABLE['a'] += 1": ["changes", "test_outside_state.TABLE"],
    "TABLE.update(a=2)": ["TABLE"],
    "ROWS['a'].append(1)": ["ROWS"],
    "row = GRID[0]; row[1] = 2": ["GRID"],
    "[heapq.heappush(HEAP, each) for each in range(2)]": ["HEAP"],
    "self.shared.append(1)": ["changes", "Env.shared"],
    "type(self).count = 1": ["changes", "Env.count"],
    "self.__class__.count = 1": ["changes", "Env.count"],
    "seen[1] = 2": ["default", "seen"],
    "CHANGED.advance()": ["CHANGED"],
    "bump(TABLE)": ["changes", "test_outside_state.TABLE"],
    "advance()": ["changes", "variable", "count"],
    "EVENTS[self.name]()": ["changes", "test_outside_state.ticks"],
    "normal()": ["draws", "test_outside_state.normal"],
    "for each in SOME: each.level = 1": ["SOME"],
    "global BEST; BEST = 1 if BEST is None else BEST + 1": ["BEST"],
    "clock = Clock.get(); clock.time = 1": ["changes", "Clock.only"],
    "world()['time'] += 1": ["cache", "world"],
    "getattr(self, f'do_{self.name}')()": ["draws", "test_outside_state.RNG"],
    "INNER.step(0)": ["changes", "test_outside_state.INNER"],
    "STATISTICS.update(GRID)": ["changes", "test_outside_state.STATISTICS"],
    "Particle()": ["changes", "Particle.made"],
    "sys.modules[__name__].TABLE['a'] = 2 if not self.own else TABLE.pop('b')": ["TABLE"],
}


@pytest.mark.parametrize("body", CHANGES)
@pytest.mark.parametrize("where", ["step", "reset"])
def test_a_change_is_refused_before_it_has_happened(body, where):
    facts = naming(in_order("Env", "cannot be saved"), *CHANGES[body], "an attribute")
    with pytest.raises(TypeError, match=facts):
        Snapshotter(env_with(body, where, "@logged")()).save(NOTHING)


def test_a_cached_method_is_refused():
    with pytest.raises(TypeError, match=naming("cache", "Env.work")):
        Snapshotter(env_with("return self.own", decorator="@functools.cache")()).save(NOTHING)


def test_a_change_that_the_code_hides_is_seen_once_it_has_happened(monkeypatch):
    monkeypatch.setitem(globals(), "TABLE", {"a": 1})
    snapshotter = Snapshotter(env := env_with("(lambda table: table.__setitem__('a', 5))(TABLE)")())
    env.step(0)
    with pytest.raises(TypeError, match=naming("TABLE", "changed")):
        snapshotter.save(NOTHING)


@pytest.mark.parametrize(
    "body",
    [
        "self.own.append(TABLE['a'] + ROWS.get('a')[0] + GRID.sum())",
        "copy = GRID.copy(); copy[0] = 1; part = ROWS['a'][:]; part[0] = 2; part.append(3)",
        "table = dict(TABLE); table['a'] = 2; total = TABLE['a']; total += 1",
        "self.shared = []; self.shared.append(1); self.ticks = self.RNG = 1",
        "self.own.append(load()[0] + square(len(self.own)) + READ.current())",
        "rows = GRID[GRID[:, 0] == 0]; rows[0] = 1; self.own.append(level(len(self.own)))",
        "self.own.append(bumped(TABLE)); bump(dict(TABLE))",
        "LOG.debug('a step'); print(end='', file=sys.stderr)",
    ],
)
def test_what_is_only_read_is_no_state(body):
    assert_restores(env_with(body))


@pytest.mark.parametrize("where", ["__init__", "render"])
@pytest.mark.parametrize("body", ["tick()", "Particle()", "self.own.append(RNG.random())"])
def test_the_constructor_and_render_may_change_things(body, where):
    assert_restores(env_with(body, where))


def test_a_cache_is_state_once_a_step_adds_to_it(monkeypatch):
    monkeypatch.setitem(globals(), "DATASETS", {"0": ["0"]})
    snapshotter = Snapshotter(env := env_with("self.own += dataset(str(len(self.own)))")())
    env.step(0)
    assert snapshotter.save(NOTHING)
    env.step(0)
    with pytest.raises(TypeError, match=naming("DATASETS", "changed")):
        snapshotter.save(NOTHING)


def test_a_function_of_the_script_that_a_method_calls_is_read_too():
    source = "def noise(): return rng.random()\nclass Env(Holder):\n def step(self, _): noise()"
    exec(source, script := {"__name__": "__main__", "Holder": Holder, "rng": RNG})
    with pytest.raises(TypeError, match=naming("draws", "__main__.rng")):
        Snapshotter(script["Env"]()).save(NOTHING)


class Drifts(Holder):
    place = np.zeros(1)

    def step(self, action):
        self.place += 1
        return super().step(action)


def test_a_classs_array_that_packed_envs_have_changed_is_refused():
    with ringstep.make_vec(Drifts, 2, num_workers=1) as envs, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The checks for packing see it too.
        envs.reset(seed=0)
        envs.step([0, 0])
        with pytest.raises(TypeError, match=naming("Drifts.place", "changed")):
            envs.snapshot()


def test_a_generator_that_packed_envs_hold_is_refused_and_a_lone_envs_is_saved():
    for workers in 1, 2:
        with ringstep.make_vec(HoldsModulesGenerator, 2, num_workers=workers) as envs:
            envs.reset(seed=0)
            if workers == 1:
                with pytest.raises(TypeError, match=naming("draws", "state_envs.NOISE")):
                    envs.snapshot()
                continue
            start = envs.snapshot()
            first, second = (envs.rollout([[0, 0]] * 3, start=start).rewards for _ in "ab")
            assert first.tolist() == second.tolist()


@pytest.mark.parametrize("body", ["LIBRARY.abs(1)", "ctypes.CDLL", "import ctypes; ctypes.cdll"])
@pytest.mark.parametrize("where", ["__init__", "step"])
def test_a_library_is_refused_unless_replay_or_register_state_covers_it(body, where):
    cls = env_with(body, where)
    with pytest.raises(TypeError, match=naming("library", "ringstep.Replay")):
        Snapshotter(cls()).save(NOTHING)
    assert_restores(lambda: ringstep.Replay(cls()))
    ringstep.register_state(cls, save=lambda env: None, load=lambda env, state: None)
    assert_restores(cls)


@pytest.mark.heavy
def test_cffi_opengl_and_numbas_generator_are_refused_and_other_compiled_code_is_not(monkeypatch):
    import cffi
    import numba

    (ffi := cffi.FFI()).cdef("int abs(int);")
    names = {
        "C": ffi.dlopen(None),
        "GL": types.ModuleType("OpenGL.GL"),
        "noise": numba.njit(lambda: np.random.random()),
        "double": numba.njit(lambda number: 2 * number),
    }
    for name, value in names.items():
        monkeypatch.setitem(globals(), name, value)
    for body, fact in ("C.abs(1)", "library"), ("GL.glClear", "OpenGL"), ("noise()", "Numba"):
        with pytest.raises(TypeError, match=naming(fact, "outside")):
            Snapshotter(env_with(body)()).save(NOTHING)
    assert_restores(env_with("self.own.append(double(len(self.own)))"))


USED_BY_THE_CODE_ABOVE = ctypes, heapq, sys, gym, Holder
