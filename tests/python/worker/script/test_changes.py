"""A worker has what the script has changed in its modules and its envs' classes, as a fork does."""

import importlib
import os
import sqlite3
import sys
import textwrap
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import AcrobotEnv

import ringstep
from on_system import SIGKILL
from script_pools import Holder, open_pool, play, run_script

SETTINGS = """
    import collections, contextvars, dataclasses, enum, functools, pathlib, random, threading
    import argparse
    import gymnasium as gym, numpy as np

    class Ground(enum.Enum):
        ICE, MUD = 1, 2

    @dataclasses.dataclass(frozen=True)
    class Body:
        mass: float = 1.0
        joints: list = dataclasses.field(default_factory=list)

    class Slotted:
        __slots__ = ("speed",)

    class Options(dict):
        __getattr__ = dict.__getitem__

    class Base:
        GRAVITY = 1
        def reward(self): return "base"
        @staticmethod
        def limit(): return 1
        @property
        def size(self): return 1

    class Moon(Base):
        GRAVITY = 2
        def reward(self): return "moon"

    def dense(): return "dense"
    def sparse(): return "sparse"
    def scaled(factor): return lambda: factor * WIND

    STARTS, STAGE = threading.local(), contextvars.ContextVar("stage")

    @functools.cache
    def options():
        STARTS.count = getattr(STARTS, "count", 0) + 1
        return Options(body=Body(), lock=threading.Lock())

    @functools.lru_cache(maxsize=1)
    def levels(): return [1]

    LEVELS = levels()
    Point = collections.namedtuple("Point", "x y")
    WIND, OLD, ARGS, GROUND, FOLDER = 1, "old", None, Ground.ICE, pathlib.Path("a")
    LIMIT, BUDGET = 2**41, 10**13
    TABLE = {"physics": {"drag": 1}, "levels": [1, 2]}
    EASY, HARD = {"foes": 1}, {"foes": 9}
    MODE, REWARD, SCALE = EASY, dense, scaled(2)
    BODY, SLOTTED, OPTIONS, GOAL = Body(), Slotted(), Options(lives=3), Point(0, [0])
    FRICTION, TAGS, COUNTS = {Ground.ICE: 0.1}, {"a", "b"}, collections.defaultdict(list)
    GRID, HEIGHTS, ROWS = np.zeros(4), np.zeros(1_000_000), [[n] for n in range(30_000)]
    OWN = random.Random(1)
    DRAW, MIXED = OWN.random, dict.fromkeys(range(2000), 0) | {"lock": threading.Lock()}
    SPACE, RNG = gym.spaces.Discrete(2), np.random.default_rng()

    def drag(table=TABLE["physics"], grid=GRID): return table["drag"], grid.tolist()
"""
GAME = """
    import settings as s
    from settings import BODY, HEIGHTS, TABLE, WIND, options

    DERIVED = WIND * 10

    def look(expression):
        return repr(eval(expression))
"""
CHANGES = [
    ("s.WIND = 3", "s.WIND, WIND, DERIVED"),
    ("s.LIMIT *= 2; s.BUDGET *= 2", "s.LIMIT, s.BUDGET"),
    ("s.NEW = [1]; del s.OLD", "s.NEW, hasattr(s, 'OLD')"),
    ("s.TABLE['physics']['drag'] = 5; s.GRID[1] = 2", "TABLE, TABLE is s.TABLE, s.drag()"),
    ("s.TABLE['levels'].pop(); s.TABLE = {'new': 1}", "TABLE, s.TABLE"),
    ("s.MODE = s.HARD", "s.MODE is s.HARD, s.EASY, s.HARD"),
    ("s.HEIGHTS[777_777] = 1", "HEIGHTS.argmax(), HEIGHTS is s.HEIGHTS"),
    ("s.ROWS[17_000].append(1)", "s.ROWS[17_000], len(s.ROWS)"),
    ("s.BODY.joints.append(7); s.SLOTTED.speed = 2", "BODY, s.SLOTTED.speed"),
    ("s.OPTIONS['lives'] = 1; s.GOAL = s.Point(1, [2])", "s.OPTIONS.lives, s.GOAL"),
    ("s.FRICTION[s.Ground.MUD] = 1; s.TAGS.add('c')", "s.FRICTION, sorted(s.TAGS)"),
    ("s.COUNTS['a'].append(1); s.GROUND = s.Ground.MUD", "s.COUNTS, s.GROUND is s.Ground.MUD"),
    ("s.FOLDER /= 'b'; s.SPACE = gym.spaces.Discrete(5)", "s.FOLDER, s.SPACE, s.RNG.random()"),
    ("s.ARGS = argparse.Namespace(body=s.Body(4.0))", "s.ARGS"),
    ("s.OWN.seed(5); s.MIXED[1500] = 1", "s.DRAW(), s.OWN.random(), s.MIXED[1500]"),
    (
        "s.options().body.joints.append(1); s.levels().append(2)",
        "options().body, options() is s.options(), s.STARTS.count, s.levels(), s.LEVELS",
    ),
    ("s.STAGE.set([3])", "s.STAGE.get()"),
    ("s.EXTRA = Args(2)", "s.EXTRA"),
    ("s.Base.GRAVITY = 7; del s.Moon.GRAVITY, s.Moon.reward", "s.Moon.GRAVITY, s.Moon().reward()"),
    ("s.REWARD = s.sparse; s.SCALE = s.scaled(5)", "s.REWARD is s.sparse, s.SCALE()"),
    (
        "s.dense = louder(s.dense); s.Base.limit = staticmethod(lambda: 8)",
        "s.dense(), s.Moon.limit()",
    ),
    ("s.Base.size = property(lambda self: 6); s.SQUASH = np.tanh", "s.Moon().size, s.SQUASH"),
]
SCRIPT = f"""
    import argparse, dataclasses, functools, importlib, sys
    import gymnasium as gym, numpy as np
    import game, settings as s
    from script_pools import Holder, open_pool

    @dataclasses.dataclass
    class Args:
        seed: int

    def louder(function):
        return functools.wraps(function)(lambda: function().upper())

    def look(env=None):
        return [importlib.import_module("game").look(each) for _, each in {CHANGES!r}]

    for change, _ in {CHANGES!r}:
        exec(change)
    with open_pool("fast", [Holder]) as envs:
        print(*envs.apply(look)[0], sep="\\n")
    print(*look(), sep="\\n", file=sys.stderr)
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes modules, imports them in order, and gives the first."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(**sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        importlib.invalidate_caches()
        return [importlib.import_module(name) for name in sources][0]  # noqa: RUF015

    yield write
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def reading(expression, module="settings"):
    """A factory whose envs import the module only in their step."""
    return lambda: Holder(
        on_step=lambda env: eval(expression, vars(importlib.import_module(module)))
    )


def seen(expression, module="settings", **options):
    with open_pool("fast", [reading(expression, module)], **options) as envs:
        return play(envs, 1)[0]


def test_each_kind_of_change_arrives(write, tmp_path):
    write(settings=SETTINGS, game=GAME)
    in_worker, in_script = run_script(tmp_path, SCRIPT)
    assert in_worker.splitlines() == in_script.splitlines()
    assert len(in_worker.splitlines()) == len(CHANGES)


def test_a_network_that_cannot_be_pickled_has_the_scripts_weights(write):
    settings = write(
        settings="import threading, torch\nNET = torch.nn.Linear(1, 1)\nNET.lock = threading.Lock()"
    )
    for each in settings.NET.state_dict().values():
        each.fill_(2)
    assert seen("NET(torch.ones(1)).item()") == 4


def test_a_librarys_env_and_wrapper_have_their_changed_attributes(monkeypatch):
    def results(cls):
        envs = cls([lambda: gym.wrappers.ClipReward(gym.make("Acrobot-v1"), -1, 1)])
        envs.reset(seed=0)
        last = [envs.step(np.array([2]))[:2] for _ in range(5)][-1]
        envs.close()
        return [each.tolist() for each in last]

    unchanged = results(gym.vector.SyncVectorEnv)
    monkeypatch.setattr(AcrobotEnv, "LINK_MASS_2", 5.0)
    monkeypatch.setattr(AcrobotEnv, "AVAIL_TORQUE", [-2.0, 0.0, 2.0])
    monkeypatch.setattr(gym.wrappers.ClipReward, "reward", lambda self, reward: 4.0)
    changed = results(gym.vector.SyncVectorEnv)
    assert changed[0] != unchanged[0] and changed[1] == [4.0]
    assert results(ringstep.ShmVectorEnv) == changed


@pytest.mark.parametrize("size", [3, 2_000_000])
def test_a_replacement_has_the_values_with_which_the_pool_opened(write, size):
    settings = write(settings=f"import numpy\nWIND, TABLE = 0, numpy.zeros({size})")
    settings.WIND = settings.TABLE[1] = 2
    with open_pool("fast", [reading("WIND + TABLE[1]")], max_restarts=1) as envs:
        settings.WIND = 50
        assert play(envs, 1) == [4]
        settings.TABLE[1] = 50
        os.kill(envs.worker_pids[0], SIGKILL)
        envs.reset()
        assert play(envs, 1) == [4]


def test_a_large_value_that_is_edited_before_a_worker_has_fetched_it_is_refused(write):
    settings = write(settings="import numpy\nTABLE = numpy.zeros(2_000_000)")
    settings.TABLE[1] = 2
    with open_pool("fast", [reading("TABLE[1]")]) as envs:
        settings.TABLE[1] = 50
        with pytest.raises(TypeError, match=r"settings\.TABLE.*initializer="):
            play(envs, 1)


def test_large_data_that_is_unchanged_stays_the_workers_own(write):
    write(
        settings="import numpy\nTABLE = numpy.arange(2e6)\nTABLE.flags.writeable = False\n"
        "class Own:\n    __slots__ = ()\n    KEPT = [TABLE]\n"
        "import weakref\nFIRST = weakref.ref(TABLE)"
    )
    assert seen("FIRST() is TABLE is Own.KEPT[0]")


def test_the_initializer_and_a_factory_have_the_last_word(write):
    settings = write(settings="A = B = C = 0", late="import settings\nsettings.A = settings.B = -1")
    settings.A = settings.B = settings.C = 1

    def initializer():
        importlib.import_module("settings").A += 1

    def factory():
        importlib.import_module("settings").B += 2
        return reading("settings.A * 100 + settings.B * 10 + settings.C", "late")()

    with open_pool("fast", [factory], initializer=initializer) as envs:
        assert play(envs, 1) == [231]


def test_what_an_import_adds_to_another_module_is_there_once(write):
    plug_in = "import settings\nsettings.COUNT += 1\n@settings.TASKS.append\ndef task(): pass"
    write(settings="TASKS, COUNT = [], 0", reach=plug_in, push=plug_in + "\ndef kept(): pass")
    assert seen("len(settings.TASKS) * 10 + settings.COUNT", "push") == 22


def test_what_each_process_makes_for_itself_is_no_obstacle(write, tmp_path):
    settings = write(
        settings=f"""
        import functools, logging, os, sqlite3, sys, tempfile, threading, time
        from os import environ
        from random import random
        from sys import modules

        LOGGER, LOCK, OUT = logging.getLogger("sim"), threading.Lock(), sys.stdout
        STARTED, PID, NUMBERS = time.time(), os.getpid(), (n for n in range(9))
        LOG = open({str(tmp_path / "log")!r} + str(PID), "w")
        with open(__file__) as source:
            TEXT = source.read()
        DESCRIPTOR, SCRATCH = os.open(__file__, os.O_RDONLY), tempfile.TemporaryDirectory()
        _database, _by_name, _ready = None, {{}}, False

        def database():
            global _database
            if _database is None:
                _database = sqlite3.connect(":memory:")
            return _database

        def named(name):
            if name not in _by_name:
                _by_name[name] = sqlite3.connect(":memory:")
            return _by_name[name]

        def set_up():
            global _ready
            if not _ready:
                logging.addLevelName(33, "ODD")
                _ready = True

        @functools.cache
        def remembered():
            return sqlite3.connect(":memory:")

        def use():
            set_up()
            with LOCK:
                LOGGER.debug("used"), OUT.flush(), print("line", file=LOG, flush=True)
            assert [each.execute("select 1") for each in (database(), named("a"), remembered())]
            assert environ is os.environ and modules is sys.modules and next(NUMBERS) == 0
            assert random.__self__ is modules["random"]._inst and os.read(DESCRIPTOR, 1)
            assert logging.getLevelName(33) == "ODD" and os.path.isdir(SCRATCH.name)
            return PID
        """
    )
    assert settings.use() == seen("use()") == os.getpid()
    settings.LOG.close(), settings.SCRATCH.cleanup(), os.close(settings.DESCRIPTOR)
    for each in settings.database(), settings.named("a"), settings.remembered():
        each.close()
    assert (tmp_path / f"log{os.getpid()}").read_text() == "line\n" * 2


@pytest.mark.parametrize(
    ("place", "use"),
    [("DATABASE", "DATABASE.total_changes"), ("SOURCES", "SOURCES['a'].total_changes")],
)
def test_what_cannot_be_sent_is_refused_where_it_is_used_until_an_initializer_sets_it(
    write, place, use
):
    def initializer():
        settings = importlib.import_module("settings")
        settings.DATABASE = settings.SOURCES["a"] = sqlite3.connect(":memory:")

    settings = write(settings="DATABASE, SOURCES, WIND = None, {}, 1")
    initializer()
    assert seen("WIND") == 1
    with pytest.raises(TypeError, match=rf"settings\.{place}.*initializer="):
        seen(use)
    assert seen(use, initializer=initializer) == 0
    settings.DATABASE.close()


def test_a_modules_queue_is_refused_since_a_worker_would_have_another(write):
    write(settings="import multiprocessing\nRESULTS = multiprocessing.SimpleQueue()")
    with pytest.raises(TypeError, match=r"settings\.RESULTS.*fork"):
        seen("RESULTS.put(1)")


def test_a_patch_that_cannot_be_sent_is_refused_and_an_initializer_can_repeat_it(write):
    def patch():
        settings, local = importlib.import_module("settings"), threading.local()
        original = settings.reward
        settings.reward = lambda: local and original() + 1

    write(settings="def reward(): return 1")
    patch()
    with pytest.raises(TypeError, match=r"settings\.reward.*initializer="):
        seen("reward()")
    assert seen("reward()", initializer=patch) == 2
