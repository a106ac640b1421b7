"""Envs that keep state outside themselves, and envs that only read what lies there."""

import collections
import copy
import dataclasses
import functools
import heapq
import io
import itertools
import logging
import os
import queue
import random
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.wrappers.utils import RunningMeanStd

SHARING, READING = {}, {}


def shares(label):
    """`label`: a part of the name by which ringstep must tell of the variable."""
    return lambda make: SHARING.setdefault(make.__name__, (make, label))[0]


def reads(make):
    return READING.setdefault(make.__name__, make)


class Base(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, rank=0):
        self.rank = rank

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return 0, 0.0, False, False, {"value": float(self.value())}

    def value(self):
        return 0


@dataclasses.dataclass
class Tally:
    count: int = 0

    def add(self):
        self.count += 1
        return self.count


total, level, engine, table = 0, None, None, None
START, GRID, PRICES = np.zeros(2), np.zeros((600, 600)), np.arange(200.0).reshape(100, 2)
CONFIG = {"speed": 1, "log": [], "walls": [1, 2]}
TALLY, JOBS, HEAP = Tally(), queue.SimpleQueue(), []
GROUPS = collections.defaultdict(list)
RANDOM, SERIALS = np.random.default_rng(0), itertools.count()
draw = random.Random(0).random


@shares("total")
class LateGlobal(Base):
    def value(self):
        global total
        total += self.time > 40
        return total


@shares("InheritedList.history")
class InheritedList(Base):
    history: ClassVar = []

    def forget(self):
        self.history = []

    def value(self):
        self.history.append(1)
        return len(self.history)


@shares("AddsInPlace.sums")
class AddsInPlace(Base):
    sums = np.zeros(1)

    def value(self):
        self.sums += 1
        return self.sums[0]


@shares("ByType.steps")
class ByType(Base):
    steps = 0

    def value(self):
        type(self).steps += 1
        return self.steps


@shares("the default seen")
class Default(Base):
    def __init__(self, rank=0, *, seen=set()):  # noqa: B006
        self.seen = seen

    def value(self):
        is_new = self.time not in self.seen
        self.seen.add(self.time)
        return is_new


@shares("START")
class AliasFromReset(Base):
    def reset(self, **keywords):
        self.position = START
        return super().reset()

    def value(self):
        self.position += 1
        return self.position[0]


class Walker:
    def __init__(self, name, start):
        self.place = start

    def walk(self):
        self.place[0] += 1
        return self.place[0]


@shares("START")
class PassesItOn(Base):
    def reset(self, **keywords):
        self.walker = Walker("first", START)
        return super().reset()

    def value(self):
        return self.walker.walk()


@shares("GRID")
class OneCellOfMany(Base):
    def value(self):
        corner = GRID[301:]
        corner[0, 7] += 1
        return corner[0, 7]


@shares("CONFIG")
class ShallowCopy(Base):
    def __init__(self, rank=0, config=None):
        self.config = dict(config or CONFIG)

    def value(self):
        self.config["log"].append(1)
        return len(self.config["log"])


@shares("CONFIG")
class ByKey(Base):
    def value(self):
        CONFIG["log"].append(1)
        return len(CONFIG["log"])


@shares("TALLY")
class HeldHelper(Base):
    def __init__(self, rank=0, tally=None):
        self.tally = tally if tally is not None else TALLY

    def value(self):
        return self.tally.add()


def push(items):
    heapq.heappush(items, 1)
    return len(items)


@shares("HEAP")
class ThroughAFunction(Base):
    def __init__(self, rank=0):
        self.heap = HEAP

    def value(self):
        return push(self.heap)


@shares("GROUPS")
class Grouping(Base):
    def value(self):
        GROUPS[self.time].append(1)
        return len(GROUPS[self.time])


@shares("JOBS")
class Queueing(Base):
    def value(self):
        JOBS.put(1)
        return JOBS.qsize()


FEED = io.StringIO("1\n2\n" * 50)


@shares("FEED")
class ReadsAFile(Base):
    def value(self):
        return FEED.readline()


@shares("RANDOM")
class ModulesGenerator(Base):
    def value(self):
        return RANDOM.random()


@shares("draw")
class BoundGenerator(Base):
    def value(self):
        return draw()


@shares("SERIALS")
class Numbered(Base):
    def __init__(self, rank=0):
        self.serial = next(SERIALS)

    def value(self):
        return self.serial


@functools.cache
def load_board():
    return [0]


@shares("board")
class EditsCached(Base):
    def __init__(self, rank=0):
        self.board = load_board()

    def value(self):
        self.board.append(1)
        return len(self.board)


@shares("load_board")
class EditsCachedInSteps(Base):
    def value(self):
        load_board().append(1)
        return len(load_board())


MAZE = [[0, 0], [0, 0]]


@shares("MAZE")
class CopiesOnlyTheRows(Base):
    def reset(self, **keywords):
        self.maze = MAZE.copy()
        return super().reset()

    def value(self):
        self.maze[self.time % 2][0] += 1
        return self.maze[0][0]


class Noise:
    level = 0

    def __call__(self):
        self.level += 1
        return self.level


noise = Noise()


@shares("noise")
class CallsAnObject(Base):
    def value(self):
        return noise()


class Clock(Tally):
    only = None

    def __new__(cls):
        if cls.only is None:
            cls.only = super().__new__(cls)
        return cls.only

    def __init__(self):
        pass


@shares("Clock.only")
class Singleton(Base):
    def value(self):
        return Clock().add()


@shares("level")
class FirstComeFirstServed(Base):
    def __init__(self, rank=0):
        global level
        if level is None:
            level = rank

    def value(self):
        return level


def counter():
    count = 0

    def count_up():
        nonlocal count
        count += 1
        return count

    return count_up


tick = counter()


@shares("count")
class Closure(Base):
    def value(self):
        return tick()


class OfLibrary(Base):
    def value(self):
        return CartPoleEnv.wind


@shares("CartPoleEnv.wind")
def sets_a_librarys_class(rank=0):
    CartPoleEnv.wind = rank
    return OfLibrary()


@shares("SIM_LEVEL")
class LateVariable(Base):
    def value(self):
        if self.time == 40:
            os.environ["SIM_LEVEL"] = str(self.rank)
        return int(os.environ.get("SIM_LEVEL", 0))


@reads
class Tables(Base):
    moves: ClassVar = {0: [1, 0], 1: [0, 1]}
    history: ClassVar = []
    score, grid = 0, None

    def __init__(self, rank=0, walls=[1, 2]):  # noqa: B006
        self.walls, self.config, self.prices = walls, CONFIG, PRICES

    def reset(self, **keywords):
        self.speed, self.price, self.history = CONFIG["speed"], PRICES[self.walls[0], 0], []
        self.position, self.grid, self.own = START.copy(), np.zeros(2), copy.deepcopy(CONFIG)
        self.rest, self.maze = CONFIG["walls"][1:], [list(row) for row in MAZE]
        self.settings = dict(CONFIG)
        return super().reset()

    def value(self):
        first = self.prices[0][0]
        first += 1
        self.speed += 1
        self.price += self.moves[0][0]
        self.score += 1
        self.position += 1
        self.grid[0] = self.maze[0][0] = self.settings["speed"] = 1
        self.history.append(1), self.own["log"].append(1), self.rest.append(1)
        return first + self.speed + self.price


@reads
class Drawing(Base):
    def value(self):
        if self.rank > 99:
            self.render()
        return 0

    def render(self):
        global engine
        engine = object()

    def close(self):
        CONFIG["log"].clear()


@functools.cache
def square(number):
    return number * number


@functools.cache
def fixed_noise():
    return np.random.default_rng(1).random(3)


@functools.cache
def one_generator(seed):
    return np.random.default_rng(seed)


@shares("one_generator")
class DrawsFromCached(Base):
    def value(self):
        return one_generator(0).random()


@reads
class Caching(Base):
    @functools.cache  # noqa: B019
    def space_of(self, agent):
        return gym.spaces.Discrete(2)

    def value(self):
        return square(self.time) + self.space_of("a").n + fixed_noise()[0]


@reads
def with_own_closure(rank=0):
    env, count_up = Base(), counter()
    env.value = count_up
    return env


@reads
def with_own_class(rank=0):
    class Local(Base):
        history: ClassVar = []

        def value(self):
            self.history.append(1)
            return len(self.history)

    return Local()


STATISTICS, LOG, SPACE = RunningMeanStd(), logging.getLogger(__name__), gym.spaces.Discrete(2)


@shares("STATISTICS")
class UpdatesLibrarysObject(Base):
    def __init__(self, rank=0):
        self.statistics = STATISTICS

    def value(self):
        self.statistics.update(np.array([self.time, 0.0]))
        return self.statistics.count


@reads
class UsesLibrarysObjects(Base):
    def value(self):
        LOG.setLevel(logging.ERROR)
        LOG.info("a step")
        SPACE.seed(0)
        return SPACE.contains(1) + STATISTICS.mean


class Hardly(Base):
    """Its code writes a global and a container, but only at a rank that no env has."""

    def value(self):
        global total
        if self.rank < 0:
            total += 1
            GRID[0, 0] = 1
        return total + self.time


class LoadsOnce(Base):
    def __init__(self):
        global table
        if table is None:
            table = np.arange(3)

    def value(self):
        return table[2]


class Hidden(Base):
    """No reading of its code shows the write."""

    def value(self):
        np.cumsum(START + 1, out=START)
        return START[0]


class Speeding(Base):
    def value(self):
        return CONFIG["speed"]

    def set_speed(self, speed):
        CONFIG["speed"] = speed

    def speed_up(self):
        CONFIG["speed"] += 1
