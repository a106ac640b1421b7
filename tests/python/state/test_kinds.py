"""Each kind of state in the zoo comes back exactly; what cannot is refused when it is saved."""

import ctypes
import functools
import mmap
import tempfile
import types
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import gymnasium as gym
import numpy as np
import pygame
import pytest
import torch
from gymnasium.envs.mujoco.ant_v5 import AntEnv

import ringstep
from compare import assert_same
from facts import naming
from other_releases import python_with
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._state.snapshotter import Snapshotter
from state_envs import NOTHING, Holder, assert_restores, play, transfer
from state_zoo import KINDS
from zoo_env import Zoo


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("before", [4, 13])
def test_it_is_exact(name, before):
    assert_restores(lambda: Zoo([name]), before, after=16)


@pytest.mark.heavy
def test_lazy_copies_stay_apart_under_pandas_3(tmp_path):
    python = python_with("newer-pandas", tmp_path)
    assert python("-c", "import pandas; print(pandas.__version__)").startswith("3.")
    others = (
        Path(__file__).with_name("test_given_data.py"),
        Path(__file__).with_name("test_closed_list.py"),
    )
    chosen = "-k", "frame or (pandas and not under_pandas)"
    assert " passed" in python(
        "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, *others, *chosen
    )


def test_an_env_that_holds_its_own_vars():
    def make():
        env = Holder(lambda env: env.own.update(count=env.count + 1) or env.count, count=0)
        env.own = vars(env)
        return env

    assert_restores(make)


def test_a_wrapper_that_takes_turns_with_its_envs():
    class Tasks(gym.Wrapper):
        def __init__(self):
            self.tasks = [gym.make("Hopper-v5", ctrl_cost_weight=each) for each in (0.1, 1.0)]
            super().__init__(self.tasks[0])

        def reset(self, **keywords):
            self.env = self.tasks[self.env is self.tasks[0]]
            return self.env.reset(**keywords)

    assert_restores(Tasks)


def test_a_subclass_has_its_own_height_and_the_base_its_picture():
    class Jump(AntEnv):
        def reset_model(self):
            self.height = self.np_random.uniform()
            return super().reset_model()

    (env := Jump(width=30)).reset(seed=0)
    target = transfer(env, Jump(width=40))
    assert (target.height, target.width) == (env.height, 40)


def test_a_file_for_each_episode_is_found_by_its_path_and_digest(tmp_path):
    for day in range(2):
        np.save(tmp_path / f"{day}.npy", np.arange(9000.0) + day)
    snapshotter = Snapshotter(env := Holder(day=np.load(tmp_path / "0.npy", mmap_mode="r")[5:]))
    state = snapshotter.save(NOTHING)
    assert len(state) < 5000
    env.day = np.load(tmp_path / "1.npy", mmap_mode="r")
    snapshotter.prepare(state)()
    assert env.day[0] == 5
    env.day = None
    (tmp_path / "1.npy").replace(tmp_path / "0.npy")
    with pytest.raises(ValueError, match=naming("0.npy", "gone", "changed")):
        snapshotter.prepare(state)


def test_a_block_of_shared_memory_is_kept():
    blocks = [SharedMemory(create=True, size=8) for _ in "ab"]
    env, target = (Holder(view=np.ndarray(1, float, each.buf)) for each in blocks)
    view = target.view
    assert transfer(env, target).view is view
    for each in blocks:
        each.unlink()
    del view, env, target


def test_a_function_that_came_later_is_stored_with_its_globals():
    env, snapshotter = (env := Holder()), Snapshotter(env)
    env.act = eval("lambda env: counts.append(0) or len(counts)", {"__name__": "far", "counts": []})
    play(env, [0])
    Snapshotter(target := Holder()).prepare(snapshotter.save(NOTHING))()
    assert_same(play(target, [0, 0]), play(env, [0, 0]))


def test_an_edited_lambda_is_found_by_its_position():
    def made(second):
        namespace = {"__name__": "edited"}
        exec(f"def make(Holder):\n  return Holder([lambda e: 1, lambda e: {second}][1])", namespace)
        return functools.partial(namespace["make"], Holder)

    factories = made("2"), made("3")
    env, target = (each() for each in factories)
    state = Snapshotter(env, SnapshotContext(env, factories[0])).save(NOTHING)
    Snapshotter(target, SnapshotContext(target, factories[1])).prepare(state)()
    assert target.act(None) == 3


def kind_of_class():
    class Kind:
        pass

    return Kind


def with_graph():
    weight = torch.ones(1, requires_grad=True)
    return Holder(lambda env: env.loss.backward(), loss=weight * 2)


def with_overlap():
    array = np.zeros(8)
    return Holder(array=array, part=torch.from_numpy(array[2:]))


def with_pixels():
    surface = pygame.Surface((2, 2))
    return Holder(surface=surface, pixels=pygame.surfarray.pixels3d(surface))


def with_ids():
    items = [[], []]
    return Holder(lambda env: id(env.items[0]) in env.seen, items=items, seen={id(items[0])})


class Unloadable:
    """Its hash needs a part that is missing while the dict that has it as a key is loaded."""

    def __init__(self):
        self.name = [1]
        self.index = {self: 0}

    def __hash__(self):
        return self.name[0]


REFUSED = {
    ("Holder.visits", "memory map", "written"): lambda: Holder(
        visits=np.memmap(tempfile.TemporaryFile(), float, "w+", shape=1)  # noqa: SIM115
    ),
    ("Holder.own", "vars()"): lambda: Holder(own=(own := types.SimpleNamespace()), also=vars(own)),
    ("Holder.cells", "memory map", "written"): lambda: Holder(
        cells=np.frombuffer(mmap.mmap(-1, 8))
    ),
    ("Holder.pixels", "surface"): with_pixels,
    ("Holder.loss", "gradient"): with_graph,
    ("Holder.array", "shares", "memory"): with_overlap,
    ("Holder.seen", "id()"): with_ids,
    ("Holder.distance", "cached"): lambda: Holder(distance=functools.lru_cache(lambda: 1)),
    ("Holder.pointer", "compiled"): lambda: Holder(pointer=ctypes.c_void_p(8)),
    ("Holder.cursor", "compiled"): lambda: Holder(cursor=np.zeros(2).flat),
    ("Holder.both[0]", "Kind", "shares", "name"): lambda: Holder(
        both=[kind_of_class()(), kind_of_class()()]
    ),
    ("loaded", "Unloadable"): lambda: Holder(thing=Unloadable()),
}


@pytest.mark.parametrize("facts", REFUSED, ids=" ".join)
def test_it_is_refused(facts):
    with pytest.raises(TypeError, match=naming(*facts)):
        Snapshotter(REFUSED[facts]()).save(NOTHING)


def test_a_class_that_an_episode_has_made_is_refused():
    snapshotter = Snapshotter(env := Holder())
    snapshotter.save(NOTHING)
    env.thing = type("Later", (), {})()
    with pytest.raises(TypeError, match=naming("Holder.thing", "Later", "after", "top level")):
        snapshotter.save(NOTHING)


def test_a_new_kind_of_object_is_read_back_too():
    snapshotter = Snapshotter(env := Holder())
    snapshotter.save(NOTHING)
    env.thing = Unloadable()
    with pytest.raises(TypeError, match=naming("loaded", "Unloadable")):
        snapshotter.save(NOTHING)


class Compiled(functools.partial):
    """As an extension's simulator is: it has data that no attribute holds."""

    reset = step = None

    def __reduce__(self):
        return Compiled, (int,)


@pytest.mark.parametrize("name", ["env", "_env", "simulator"])
def test_a_compiled_simulator_is_refused_under_any_name(name):
    with pytest.raises(TypeError, match=naming(f"Holder.{name}", "Compiled")):
        Snapshotter(Holder(**{name: Compiled(int)})).save(NOTHING)


def test_a_compiled_base_class_is_refused():
    class Mixed(Holder, bytearray):
        pass

    with pytest.raises(TypeError, match=naming("base class", "bytearray")):
        Snapshotter(Mixed()).save(NOTHING)


class Painter(Holder):
    window = None

    def reset(self, **keywords):
        self.window = self.window or pygame.display.set_mode((9, 9))
        return super().reset(**keywords)

    def step(self, action):
        self.window.set_at(self.np_random.integers(9, size=2).tolist(), "red")
        return np.zeros(1), int(pygame.surfarray.array3d(self.window).sum()), False, False, {}


def test_a_window_whose_pixels_are_read_gets_them_back(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with ringstep.make_vec(Painter, 1) as envs, ringstep.make_vec(Painter, 1) as other:
        envs.reset(seed=0)
        envs.rollout([[0]] * 5)
        start = envs.snapshot()
        first, *others = (
            each.rollout([[0]] * 5, start=start).rewards.tolist() for each in (envs, envs, other)
        )
        assert others == [first] * 2 and first[0] > [255]
