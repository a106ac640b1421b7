"""What plain Python envs hold comes back exactly, or is refused."""

import collections
import dataclasses
import enum
import functools
import logging
import multiprocessing
import pickle
import pickletools
import random
import socket
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from compare import assert_same
from facts import in_order, naming
from ringstep._state import registry
from ringstep._state.snapshotter import Snapshotter
from state_envs import NOTHING, Holder, assert_restores, play, transfer


class Forgetful(gym.utils.EzPickle):
    def __init__(self):
        gym.utils.EzPickle.__init__(self)
        self.count = 0

    def __call__(self, env):
        self.count += 1
        return self.count


class Slotted:
    __slots__ = ("count", "later")

    def __getstate__(self):
        return None


class Attributes(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Dice(random.Random):
    pass


@dataclasses.dataclass(eq=False)
class Tile:
    colour: list


class Resource:
    def __del__(self):
        pass


Point = collections.namedtuple("Point", "x y")
WALL, UNSET = Tile([1, 2, 3]), object()


class Maze(Holder):
    def sees_constants(self):
        return self.tile is WALL and self.goal is UNSET


def counter():
    count = 0

    def act(env):
        nonlocal count
        return (count := count + 1)

    return act


def drawing(generator):
    return lambda env: generator.random()


def churn(env):
    env.cells.add((int(env.np_random.integers(50)), 1))
    if len(env.cells) > 6:
        env.cells.discard(list(env.cells)[3])
        env.cells.pop()
    return list(env.cells)


def slide(env):
    env.ring[:] += 1
    return env.window.copy(), env.backwards.copy(), env.names.tolist()


def with_views():
    ring, names = np.arange(6.0), np.array(["a", None, 3], object)
    window = np.lib.stride_tricks.sliding_window_view(ring, 3)
    return Holder(slide, window=window, ring=ring, backwards=ring[::-2], names=names[1:])


MAKERS = {
    "ezpickle at depth": lambda: Holder(functools.partial(Forgetful())),
    "closure": lambda: Holder(counter()),
    "closed-over generator": lambda: Holder(drawing(np.random.default_rng())),
    "closed-over RandomState": lambda: Holder(drawing(np.random.RandomState())),
    "subclass of Random": lambda: Holder(drawing(Dice())),
    "mutable default": lambda: Holder(lambda env, seen=[]: seen.append(0) or len(seen)),
    "space": lambda: Holder(lambda env: env.action_space.sample()),
    "spawned generators": lambda: Holder(lambda env: env.np_random.spawn(1)[0].random()),
    "iterator": lambda: Holder(lambda env: next(env.levels), levels=iter(range(99))),
    "order of a set": lambda: Holder(churn, cells=set()),
    "views": with_views,
}


@pytest.mark.parametrize("name", MAKERS)
def test_state_in(name):
    assert_restores(MAKERS[name], before=30, after=20)


def test_a_generator_that_was_not_yet_made_is_the_same_in_both():
    env = Holder(lambda env: env.action_space.sample())
    target = transfer(env, Holder(env.act))
    assert_same(play(target, [0] * 20), play(env, [0] * 20))


def test_a_duck_typed_env_with_slots():
    class Duck:
        __slots__ = ("count", "extra")
        observation_space = action_space = gym.spaces.Discrete(99)
        reset = step = None

    env, target = Duck(), Duck()
    env.count, target.extra = 5, 1
    transfer(env, target)
    assert target.count == 5
    assert not hasattr(target, "extra")


def test_references_and_aliases_lead_to_the_targets_own_objects():
    env, target = (gym.wrappers.TimeLimit(Holder(), 9) for _ in "ab")
    core, slotted, shared = env.env, Slotted(), np.zeros(2)
    slotted.count = shared
    vars(core).update(outer=env, method=core.step, weak=weakref.proxy(core), slotted=slotted)
    vars(core).update(config=Attributes(a=shared), point=Point(shared, Path("x")))
    own = target.env
    own.gained = 1
    transfer(env, target)
    assert target.env is own
    assert own.outer is target
    assert own.method == own.step
    assert own.weak.step == own.step
    assert own.slotted.count is own.config.a is own.point.x is not shared
    own.config.b = 1
    assert own.config["b"] == 1
    assert not hasattr(own, "gained")


def test_clones_share_nothing():
    state = Snapshotter(Holder(items=[np.zeros(2)])).save(NOTHING)
    first, second = Holder(), Holder()
    for each in first, second:
        Snapshotter(each).prepare(state)()
    first.items[0] += 1
    assert not second.items[0].any()
    assert first.np_random.random() == second.np_random.random()


def test_constants_keep_their_identity():
    assert transfer(Maze(tile=WALL, goal=UNSET), Maze()).sees_constants()


def test_classes_that_a_factory_defines_are_the_targets_own():
    def make():
        steps = [0]

        class Phase(enum.Enum):
            DAY, NIGHT = 1, 2

        class Item:
            pass

        class Local(Holder):
            def step(self, action):
                steps[0] += 1
                known = [isinstance(self.item, Item), self.phase is Phase.NIGHT, steps[0]]
                self.item, self.phase = Item(), Phase.NIGHT
                return *super().step(action)[:4], {"known": known}

        return Local(item=None, phase=None)

    assert_restores(make)


def test_the_right_one_of_two_lambdas_is_found():
    class Choosing(Holder):
        def reset(self, *, seed=None, options=None):
            if seed is not None:
                self.act = [lambda env: seed + 1, lambda env: seed - 1][seed % 2]
            return super().reset(seed=seed)

    assert_restores(Choosing)
    with pytest.raises(ValueError, match=naming("nowhere:<lambda>", "same code")):
        namespace = {"__name__": "nowhere"}
        transfer(Holder(eval("lambda env: 1", namespace)), Holder(eval("lambda e: 2", namespace)))


def test_what_belongs_to_the_process_stays(tmp_path):
    def make(name):
        log = (tmp_path / name).open("w")
        shared = multiprocessing.Value("i"), multiprocessing.RawArray("d", 2)
        parts = {"log": log, "lock": threading.Lock(), "view": np.frombuffer(shared[1]), "n": name}
        return Holder(parts=parts, value=shared[0], logger=logging.getLogger(name))

    env, target = make("a"), make("b")
    env.generators = [np.random, random, np.random.mtrand._rand, random.random]
    parts, value = dict(target.parts), target.value
    transfer(env, target)
    assert all(target.parts[key] is parts[key] for key in ("log", "lock", "view"))
    assert (target.parts["n"], target.value, target.logger.name) == ("a", value, "b")
    assert target.generators == env.generators
    for each in env, target:
        each.parts["log"].close()


REFUSED = {
    "generator": lambda: (each for each in range(3)),
    "file that is read": lambda: open(__file__),  # noqa: SIM115
    "socket": socket.socket,
    "pipe": lambda: multiprocessing.Pipe()[0],
    "thread": threading.Thread,
    "object with a finalizer": Resource,
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_place_and_the_remedies(name):
    thing = REFUSED[name]()
    facts = (
        "Holder.parts['a'][0]",
        type(thing).__name__,
        "ringstep.Replay",
        "ringstep.register_state",
    )
    with pytest.raises(TypeError, match=naming(*facts)):
        Snapshotter(Holder(parts={"a": [thing]})).save(NOTHING)
    getattr(thing, "close", int)()


def test_registered_classes_are_loaded_in_place(monkeypatch):
    class Child(Resource):
        position = 0

    class Opaque(Holder):
        pass

    registry.register_state(
        Resource, save=lambda sim: [sim.position], load=lambda sim, s: setattr(sim, "position", s)
    )
    registry.register_state(
        Opaque, save=lambda env: env.sims, load=lambda env, sims: setattr(env, "loaded", sims)
    )
    env, target = (Opaque(sims=[Child()], handle=each) for each in (1, 2))
    env.sims[0].position = 4
    state = Snapshotter(env).save(NOTHING)
    Snapshotter(target).prepare(state)()
    assert target.loaded == target.sims
    assert (target.sims[0].position, target.handle) == ([4], 2)
    assert_same(target.reset(), env.reset())
    monkeypatch.setattr(registry, "_entries", {})
    with pytest.raises(ValueError, match="register_state"):
        Snapshotter(target).prepare(state)


@pytest.mark.parametrize("cls, save", [(Holder(), id), (Holder, None), (list, id)])
def test_register_state_checks_its_arguments(cls, save):
    with pytest.raises(TypeError):
        registry.register_state(cls, save=save, load=setattr)


def test_the_latest_comes_back_without_what_cannot_be_saved():
    env = Holder()
    info = {"a": 1, "lock": threading.Lock(), "b": {"c": np.ones(2)}, "env": iter(x for x in "")}
    latest = Snapshotter(env).prepare(Snapshotter(env).save((np.arange(4)[::2], info)))()
    assert_same(latest, (np.array([0, 2]), {"a": 1, "b": {"c": np.ones(2)}}))


def test_prepare_changes_nothing_and_refuses_other_envs():
    state = Snapshotter(Holder(count=1)).save(NOTHING)
    target = Holder(count=2)
    before = dict(vars(target))
    Snapshotter(target).prepare(state)
    assert vars(target) == before
    target.observation_space = gym.spaces.Box(-1, 2, (1,), np.float64)
    with pytest.raises(ValueError, match="observation_space"):
        Snapshotter(target).prepare(state)
    with pytest.raises(ValueError, match=naming(in_order("Holder", "Maze"))):
        Snapshotter(Maze()).prepare(state)


def test_other_bytes_are_refused_by_name():
    snapshotter = Snapshotter(Holder())
    state = snapshotter.save(NOTHING)
    for data, facts in [
        (state[:4] + b"\x09" + state[5:], ["version 9"]),
        (b"", ["not", "Python env"]),
        (state[:-9], ["cannot", "loaded"]),
    ]:
        with pytest.raises(ringstep.Error, match=naming(*facts)):
            snapshotter.prepare(data)


def test_a_state_names_only_the_frozen_module():
    layers = pickle.loads(Snapshotter(with_views()).save(NOTHING)[6:])["layers"]
    words = {each for _, each, _ in pickletools.genops(layers) if "ringstep" in str(each)}
    assert words == {"ringstep._state.frozen"}


def mixed():
    env = with_views()
    vars(env).update(cells=set(), count=counter(), forgetful=Forgetful(), act=act_on_mixed)
    return gym.wrappers.TimeLimit(env, 50)


def act_on_mixed(env):
    return slide(env), churn(env), env.count(env), env.forgetful(env)


def test_a_state_of_version_1_loads_for_good():
    """The file was saved from `env` below, after its 20 steps. Never save it again."""
    (env := mixed()).reset(seed=0)
    play(env, [0] * 20)
    Snapshotter(target := mixed()).prepare(
        Path(__file__).with_name("version_1.state").read_bytes()
    )()
    assert_same(play(target, [0] * 40), play(env, [0] * 40))


SCRIPT = """
import enum, sys
import cloudpickle
import gymnasium as gym
import numpy as np
from state_envs import NOTHING, Holder, Snapshotter, play

class Phase(enum.Enum):
    DAY, NIGHT = 1, 2

UNSET = object()
noise = np.random.default_rng(0)

def night(env):
    return env.phase is Phase.NIGHT and env.goal is UNSET and env.act is night

class Own(Holder):
    def reset(self, *, seed=None, options=None):
        self.phase, self.goal, self.act = Phase.NIGHT, UNSET, night
        return super().reset(seed=seed)

def make():
    return gym.wrappers.TransformReward(Own(), lambda reward: reward + 1)

def make_noisy():
    return gym.wrappers.TransformReward(Own(), lambda reward: reward + noise.random())

factories = list(map(cloudpickle.dumps, (make, make_noisy)))
(env := make()).reset(seed=0)
cloudpickle.dump((*factories, Snapshotter(env).save(NOTHING), play(env, [1, 2])), sys.stdout.buffer)
"""


def test_a_scripts_state_loads_where_its_code_came_by_value():
    script = f"import sys; sys.path[:] = {sys.path!r}\n{SCRIPT}"
    printed = subprocess.check_output([sys.executable, "-c", script])
    factory, noisy, state, expected = pickle.loads(printed)
    Snapshotter(target := pickle.loads(factory)()).prepare(state)()
    assert expected[0][4] == {"result": True}
    assert_same(play(target, [1, 2]), expected)
    # Like a worker's envs, each of these has a copy of the script's generator.
    env, other = (pickle.loads(noisy)() for _ in "ab")
    env.reset(seed=0), play(env, [1])
    assert_same(play(transfer(env, other), [1, 2]), play(env, [1, 2]))
