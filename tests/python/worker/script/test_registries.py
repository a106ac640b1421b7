"""Envs are made of the script's registered ids, whatever a worker imports, and whenever."""

import importlib
import os
import subprocess
import sys
import threading

import gymnasium as gym
import pettingzoo
import pytest

import ringstep
from facts import naming
from on_system import SIGKILL
from parallel_envs import Quiz
from ringstep.pettingzoo import ParallelVectorEnv
from sample_envs import Counting

pytestmark = pytest.mark.filterwarnings("ignore:.*(Overriding environment|out of date)")

MAZES = """
import gymnasium as gym
from sample_envs import Counting

class Maze(Counting):
    def __init__(self, layout=None, guard=None):
        super().__init__()
        self.layout = layout

gym.register("Maze-v0", "mazes:Maze", kwargs={"layout": {"walls": 1}})
gym.register("Maze-v1", "mazes:Maze")
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes modules. They and their ids are forgotten afterwards."""
    monkeypatch.syspath_prepend(tmp_path)
    registries = gym.registry, getattr(pettingzoo, "parallel_registry", {})
    saved = [(each, dict(each)) for each in registries]

    def write(**sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source)
        importlib.invalidate_caches()

    yield write
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)
    for registry, specs in saved:
        registry.clear()
        registry.update(specs)


def limits(factory, cls=ringstep.ShmVectorEnv, **options):
    envs = cls([factory] * 3, **({"num_workers": 1} if cls is ringstep.ShmVectorEnv else options))
    try:
        return [spec.max_episode_steps for spec in envs.get_attr("spec")]
    finally:
        envs.close()


def import_then_make():
    importlib.import_module("mazes")
    return gym.make("Maze-v0")


def make_then_import():
    env = gym.make("CartPole-v1")
    importlib.import_module("patches")
    return env


@pytest.mark.parametrize(
    "factory",
    [lambda: gym.make("Maze-v0"), lambda: gym.make("mazes:Maze-v0"), import_then_make],
    ids=["entry point", "module:id", "factory"],
)
def test_an_import_that_the_script_has_done_does_not_undo_its_changes(write, factory):
    write(mazes=MAZES)
    importlib.import_module("mazes")
    gym.spec("Maze-v0").max_episode_steps = 5
    assert limits(factory) == limits(factory, gym.vector.SyncVectorEnv) == [5] * 3


def test_an_import_that_edits_a_spec_counts_once_and_in_a_replacement_too(write):
    write(
        mazes=MAZES,
        harder="import gymnasium\ngymnasium.spec('Maze-v0').kwargs['layout']['walls'] += 1",
    )
    importlib.import_module("mazes"), importlib.import_module("harder")
    factories = [lambda: gym.make("harder:Maze-v0")] * 2
    with ringstep.ShmVectorEnv(factories, num_workers=1, max_restarts=1) as envs:
        assert envs.get_attr("layout") == ({"walls": 2},) * 2
        envs.reset()
        gym.spec("Maze-v0").kwargs["layout"]["walls"] = 9
        os.kill(envs.worker_pids[0], SIGKILL)
        assert envs.step(envs.action_space.sample())[4]["restarted"].all()
        assert envs.get_attr("layout") == ({"walls": 2},) * 2


def test_an_id_that_the_script_has_removed_stays_away(write):
    write(mazes=MAZES)
    importlib.import_module("mazes")
    del gym.registry["Maze-v1"], gym.registry["CartPole-v1"]
    with ringstep.ShmVectorEnv([lambda: gym.make("mazes:Maze-v0")]) as envs:
        assert envs.apply(lambda env: list(gym.registry)) == [list(gym.registry)]


def test_what_a_factory_registers_itself_takes_effect(write):
    def factory():
        limit = gym.spec("CartPole-v1").max_episode_steps + 1
        gym.register("CartPole-v1", "mazes:Maze", max_episode_steps=limit)
        return gym.make("CartPole-v1")

    write(mazes=MAZES)
    importlib.import_module("mazes")
    assert limits(factory) == limits(factory, gym.vector.SyncVectorEnv) == [501, 502, 503]


def test_a_module_that_is_new_to_the_script_cannot_make_the_envs_differ(write):
    write(patches="import gymnasium\ngymnasium.spec('CartPole-v1').max_episode_steps = 7")
    write(mazes=MAZES)
    gym.register("Maze-v0", "mazes:Maze", max_episode_steps=5)
    assert limits(lambda: gym.make("Maze-v0")) == [5] * 3
    assert limits(make_then_import) == [500] * 3
    assert limits(lambda: gym.make("patches:CartPole-v1")) == [7] * 3


def test_an_initializer_has_the_last_word(write):
    def initializer():
        gym.spec("CartPole-v1").max_episode_steps = 3
        gym.register("Mine-v0", Counting, max_episode_steps=4)

    gym.register("Mine-v0", Counting, max_episode_steps=9)
    with ringstep.ShmVectorEnv([Counting], initializer=initializer) as envs:
        [specs] = envs.apply(lambda env: [gym.spec("CartPole-v1"), gym.spec("Mine-v0")])
    assert [spec.max_episode_steps for spec in specs] == [3, 4]


def test_a_spec_that_cannot_be_sent_is_the_modules_own_or_an_error(write):
    guarded = "gym.spec('Maze-v0').entry_point = functools.partial(Maze, guard=threading.Lock())"
    write(mazes=f"import functools, threading{MAZES}{guarded}")
    importlib.import_module("mazes")
    with ringstep.ShmVectorEnv([lambda: gym.make("mazes:Maze-v0")]) as envs:
        assert envs.get_attr("layout") == ({"walls": 1},)
    gym.spec("Maze-v0").max_episode_steps = 5
    gym.register("CartPole-v1", Counting, kwargs={"info": threading.Lock()})
    for name in ("mazes:Maze-v0", "CartPole-v1"):
        facts = naming("registered", name.split(":")[-1], "cannot be sent to a worker", "lock")
        with pytest.raises(TypeError, match=facts):
            limits(lambda name=name: gym.make(name))


@pytest.mark.parametrize("entry_point", ["class", "name"])
def test_pettingzoos_ids_are_the_scripts_too(write, entry_point):
    write(
        quizzes="import pettingzoo, parallel_envs\n"
        "def make(topic): (env := parallel_envs.Quiz()).topic = topic; return env\n"
        "pettingzoo.register('parallel', 'quiz-v0', 'quizzes:make', kwargs={'topic': 'old'})"
    )
    make = importlib.import_module("quizzes").make if entry_point == "class" else "quizzes:make"
    importlib.import_module("quizzes")
    pettingzoo.register("parallel", "quiz-v0", make, kwargs={"topic": "new"})
    pettingzoo.register(
        "parallel", "plain-v0", Quiz if entry_point == "class" else "parallel_envs:Quiz"
    )
    factories = [lambda: pettingzoo.make("parallel", "quiz-v0")] * 3
    with ParallelVectorEnv(factories, num_workers=1) as envs:
        assert envs.get_attr("topic") == ("new",) * 3
        assert envs.apply(lambda _: type(pettingzoo.make("parallel", "plain-v0")))[0] is Quiz


def test_pettingzoos_ids_are_there_when_a_worker_imports_it_late():
    pettingzoo.register("parallel", "late-v0", Quiz)

    def make(_):
        return type(importlib.import_module("pettingzoo").make("parallel", "late-v0"))

    with ringstep.make_vec("CartPole-v1") as envs:
        assert envs.apply(make) == [Quiz]


def test_a_worker_of_gymnasium_envs_does_not_import_pettingzoo():
    script = (
        "import sys, pettingzoo, ringstep\n"
        "pettingzoo.register('parallel', 'bare-v0', pettingzoo.ParallelEnv)\n"
        "envs = ringstep.make_vec('CartPole-v1')\n"
        "print(envs.apply(lambda env: 'pettingzoo' in sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[False]\n"


def test_a_factory_may_register_what_is_missing(write):
    def factory():
        if "Guarded-v0" not in gym.registry:
            lock = threading.Lock()
            gym.register("Guarded-v0", lambda: lock and Counting(), max_episode_steps=6)
        return gym.make("Guarded-v0")

    factory().close()
    with ringstep.ShmVectorEnv([factory]) as envs:
        assert envs.apply(lambda env: env.spec.max_episode_steps) == [6]


def test_an_id_that_differs_in_each_process_is_found(write):
    own = "import os\nID = f'Maze{os.getpid()}-v0'\ngym.register(ID, Maze, max_episode_steps=4)"
    write(mazes=MAZES + own)
    importlib.import_module("mazes")
    assert limits(lambda: gym.make(importlib.import_module("mazes").ID)) == [4] * 3


def test_what_an_env_does_while_a_thread_imports_is_kept(write):
    def change_meanwhile(env):
        gates = importlib.import_module("gates")
        gates.leave.clear(), gates.entered.clear()
        (thread := threading.Thread(target=importlib.import_module, args=["slow"])).start()
        gates.entered.wait()
        gym.spec("CartPole-v1").max_episode_steps = gates.LEVEL = 7
        gym.register("Meanwhile-v0", Counting, max_episode_steps=8)
        gates.leave.set()
        thread.join()
        specs = map(gym.spec, ["CartPole-v1", "Meanwhile-v0"])
        return [gates.LEVEL, *(each.max_episode_steps for each in specs)]

    write(
        gates="from threading import *\nLEVEL, entered, leave = 0, Event(), Event()\nleave.set()",
        slow="import gates\ngates.entered.set()\ngates.leave.wait()",
    )
    importlib.import_module("slow")
    with ringstep.ShmVectorEnv([Counting]) as envs:
        assert envs.apply(change_meanwhile) == [[7, 7, 8]]
