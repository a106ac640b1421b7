"""A module keeps its objects' identity in a worker, and sets the worker up as it did the script."""

import importlib
import itertools
import textwrap

import numpy as np
import pytest

import ringstep
from script_pools import Holder, play

_numbers = itertools.count()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Gives a new module with this source."""
    monkeypatch.syspath_prepend(tmp_path)

    def load(source):
        name = f"project{next(_numbers)}"
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
        importlib.invalidate_caches()
        return importlib.import_module(name)

    return load


def in_a_worker(function):
    with ringstep.ShmVectorEnv([lambda: Holder(on_step=lambda env: function())]) as envs:
        return play(envs, 1)[0]


TILES = """
    class Tile:
        def __init__(self, name):
            self.name, self.neighbours = name, set()

    TILES = WALL, LAVA, GEM, *_ = [Tile(number) for number in range(20)]
    BLOCKING, FIXED, PRICES = {WALL, LAVA, *TILES[5:]}, frozenset(TILES), {WALL: 1, GEM: 2}
    GRID = [[WALL] * 40 for _ in range(40)]
    BY_ID = {id(each): each.name for each in TILES}
    GRAPH = [Tile(number) for number in range(2000)]
    for at, node in enumerate(GRAPH):
        node.neighbours.update(GRAPH[max(at - 3, 0) : at : 2] * (at % 10 == 0))
    LAST = GRAPH[-1]

    def value():
        assert WALL in BLOCKING and GEM in FIXED and GRID[3][3] is WALL and GRAPH[-1] is LAST
        return (GEM in BLOCKING) + PRICES[WALL] + BY_ID[id(GEM)] + (GRID[0][0] is GEM)
"""


@pytest.mark.parametrize("is_edited", [False, True])
def test_the_members_of_sets_and_large_containers_stay_the_modules_objects(load, is_edited):
    tiles = load(TILES)
    if is_edited:
        tiles.BLOCKING.add(tiles.GEM)
        tiles.PRICES[tiles.WALL], tiles.GRID[0][0] = 10, tiles.GEM
    assert in_a_worker(tiles.value) == tiles.value() == (14 if is_edited else 3)


SET_UPS = {
    "a flag around a library's call": """
        import gymnasium as gym
        initialized = False
        def value():
            global initialized
            if not initialized:
                gym.utils.colorize.__dict__.update(level=3)
                initialized = True
            return gym.utils.colorize.level
    """,
    "a count of users, around a thread": """
        import queue, threading
        class Feed:
            users, items = 0, queue.SimpleQueue()
        def value():
            if Feed.users == 0:
                threading.Thread(target=Feed.items.put, args=[3]).start()
            Feed.users += 1
            return Feed.items.get(timeout=5)
    """,
    "a connection behind a flag": """
        import sqlite3
        class Client:
            def __init__(self):
                self.connected, self.db = False, None
            def connect(self):
                self.db = sqlite3.connect(":memory:")
                self.connected = True
        client = Client()
        def value():
            if not client.connected:
                client.connect()
            return client.db.execute("select 3").fetchone()[0]
    """,
    "a connection that another function makes": """
        import sqlite3
        db = None
        def connect():
            global db
            db = sqlite3.connect(":memory:")
        def value():
            if db is None:
                connect()
            return db.execute("select 3").fetchone()[0]
    """,
    "a flag around plain data": """
        _scaled, SIZE = False, 1
        def value():
            global _scaled, SIZE
            if not _scaled:
                SIZE, _scaled = SIZE * 3, True
            return SIZE
    """,
}


@pytest.mark.parametrize("name", SET_UPS)
def test_what_the_script_has_set_up_on_first_use_works_in_a_worker(load, name):
    module = load(SET_UPS[name])
    assert module.value() == in_a_worker(module.value) == 3


def test_a_setting_that_code_also_tests_and_assigns_is_still_the_scripts(load):
    game = load("""
        import gymnasium as gym
        LEVEL = 0
        class Game:
            lives = 0
            def play(self):
                global LEVEL
                gym.utils.colorize("", "red")
                if LEVEL < 5 and self.lives:
                    LEVEL, self.lives = LEVEL + 1, self.lives - 1
                return LEVEL * 10 + self.lives
    """)
    game.LEVEL, game.Game.lives = 2, 3
    assert in_a_worker(lambda: game.Game().play()) == 32


def test_an_attribute_of_an_enums_member_is_the_scripts(load):
    ground = load("""
        import enum
        class Ground(enum.Enum):
            ICE, SAND = 1, 2
            def __init__(self, friction):
                self.friction = friction
    """)
    ground.Ground.ICE.friction = 5
    assert in_a_worker(lambda: ground.Ground(1).friction + ground.Ground.SAND.friction) == 7


def test_a_file_that_the_script_has_replaced_is_refused(load, tmp_path):
    for name in "train", "test":
        np.savez(tmp_path / name, size=len(name))
    data = load(f"import numpy; FILE = numpy.load({str(tmp_path / 'train.npz')!r})")
    with data.FILE:
        assert in_a_worker(lambda: data.FILE["size"]) == 5
    with (
        np.load(tmp_path / "test.npz") as data.FILE,
        pytest.raises(TypeError, match="initializer="),
    ):
        in_a_worker(lambda: data.FILE["size"])


def test_a_modules_lock_between_processes_is_refused(load):
    module = load("import multiprocessing; LOCK = multiprocessing.Lock()")
    with pytest.raises(TypeError, match=r"LOCK.*initializer="):
        in_a_worker(lambda: module.LOCK.acquire())
