"""The envs that the files in tests/python/snapshots/version-1 name. NEVER EDIT THIS FILE.

Version 1 finds a class by its module and name, and a lambda by its bytecode, and nothing can write
those files again. So do not rename, move or tidy anything here. New envs go in another module.

No env changes a global or a class attribute, or draws from a global generator.
"""

import array
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import io
import logging
import math
import random
import threading
import types
import weakref

import gymnasium as gym
import numpy as np

GAIN = 0.75
UNSET = object()


class Showing(gym.Env):
    """Observes `numbers`, which shows all that `change` has done. A reset undoes none of it."""

    def __init__(self):
        self.action_space = gym.spaces.Discrete(3)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.observe().shape, np.float64)

    def observe(self):
        return np.concatenate([np.ravel(each) for each in self.numbers()]).astype(np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.change(int(self.np_random.integers(1, 50)))
        return self.observe(), {}

    def step(self, action):
        amount = int(action) + int(self.np_random.integers(1, 50))
        self.change(amount)
        return self.observe(), amount / 4, False, False, {"amount": amount}


class Phase(enum.Enum):
    DAY = 1
    NIGHT = 2


@dataclasses.dataclass
class Level:
    height: int


LOW, HIGH = Level(1), Level(9)
Point = collections.namedtuple("Point", "x y")


class Slotted:
    __slots__ = ("total", "unset")


class History(collections.deque):
    """A compiled base class, with attributes of its own."""


class Bag(dict):
    """Its items are its attributes."""

    def __init__(self):
        self.__dict__ = self


class Dice(random.Random):
    """Its base class has __setstate__, which forgets the attributes."""


class Forgetful:
    """Its own pickle would lose the total."""

    total = 0

    def __getstate__(self):
        return {}


class Objects(Showing):
    def __init__(self):
        self.phase, self.level, self.own_level = Phase.DAY, LOW, Level(0)
        self.point, self.slotted, self.forgetful = Point(0, 0), Slotted(), Forgetful()
        self.slotted.total = 0
        self.history, self.bag, self.dice = History([0, 0, 0], 3), Bag(), Dice(0)
        self.history.count_of_all = self.bag.total = self.dice.throws = 0
        self.counts = collections.defaultdict(int)
        self.recent = collections.OrderedDict.fromkeys(range(4))
        self.shared = [0]
        self.family = types.SimpleNamespace(env=self, shared=self.shared)
        self.token, self.unset = object(), None
        self.by_token = {self.token: 0}
        self.weak, self.proxy = weakref.ref(self.own_level), weakref.proxy(self.own_level)
        self.dead = weakref.ref(Level(0))
        self.exact = [fractions.Fraction(1, 3), decimal.Decimal("0.1"), 2**70, 1j]
        self.date, self.text = datetime.date(2000, 1, 1), io.StringIO()
        self.raw, self.packed = bytearray(2), array.array("d", [0, 0])
        super().__init__()

    def change(self, amount):
        self.phase, self.unset = Phase(1 + amount % 2), UNSET
        self.level = HIGH if self.level is LOW and amount > 9 else self.level
        self.proxy.height += amount
        self.point = Point(self.point.y, amount)
        self.slotted.total += amount
        self.forgetful.total += amount
        self.history.append(self.dice.getrandbits(8))
        self.history.count_of_all += 1
        self.dice.throws += 1
        self.bag["total"] += amount
        self.counts[amount % 3] += 1
        self.recent.move_to_end(amount % 4)
        self.family.env.family.shared[0] += amount
        self.by_token[self.token] += amount
        self.exact = [each + amount for each in self.exact]
        self.date += datetime.timedelta(amount)
        self.text.write(str(amount))
        self.raw[amount % 2] ^= amount
        self.packed[amount % 2] += amount

    def numbers(self):
        yield self.phase is Phase.DAY, self.level is HIGH, self.unset is UNSET, self.dead() is None
        yield self.own_level.height, self.weak() is self.own_level, self.family.env is self
        yield self.point.x, self.slotted.total, hasattr(self.slotted, "unset"), self.forgetful.total
        yield *self.history, self.history.count_of_all, self.dice.throws, self.bag.total
        yield *(self.counts.get(key, 0) for key in range(3)), *self.recent, *self.shared
        yield float(self.exact[0]), float(self.exact[1]), self.exact[2] % 1000, abs(self.exact[3])
        yield self.by_token[self.token], self.date.day, self.text.tell(), *self.raw, *self.packed


class Sets(Showing):
    """A set's order follows from all that was ever added to it and removed."""

    def __init__(self):
        self.numbers_left = {8 * each for each in range(300)}
        self.cells = {(x, y) for x in range(5) for y in range(5)}
        self.small, self.words, self.fixed = {0.5, 8, 16}, set(), frozenset()
        self.popped = 0
        super().__init__()

    def change(self, amount):
        self.numbers_left -= set(sorted(self.numbers_left)[20:][-90:])
        self.popped = self.numbers_left.pop()
        self.numbers_left.add(max(self.numbers_left) + 64 * amount)
        self.cells.remove(list(self.cells)[amount % 25])
        self.cells.add((max(self.cells)[0] + 1, amount))
        self.small.add(max(self.small) + 8 * amount)
        self.small.remove(min(self.small))
        self.words.add(f"word {amount}")
        self.fixed |= {amount}

    def numbers(self):
        yield self.popped, *list(self.numbers_left)[:12], *self.small
        yield list(self.cells)[:6]
        yield sum(int(each[5:]) for each in self.words), sum(self.fixed)


class Arrays(Showing):
    def __init__(self):
        self.grid = np.arange(12.0).reshape(3, 4)
        self.row, self.backwards, self.turned = self.grid[1], self.grid[::-1, ::2], self.grid.T
        self.bits = self.grid.view(np.uint8)
        self.windows = np.lib.stride_tricks.sliding_window_view(self.row, 2)
        self.repeated = np.broadcast_to(self.row, (2, 4))
        self.fortran = np.asfortranarray(np.arange(6, dtype=np.int16).reshape(2, 3))
        self.uniform, self.large = np.zeros(2000, np.float32), np.arange(600.0)
        self.records = np.zeros(2, [("count", "<i4"), ("mass", ">f8")]).view(np.recarray)
        self.things = np.array([0, 1, "two", None], object)
        self.some_things = self.things[1::2]
        self.masked = np.ma.masked_array([1.0, 2.0, 3.0], [False, True, False])
        self.names, self.empty = np.array(["a", "bc"]), np.zeros((0, 3))
        self.day = np.array(["2000-01-01"], "datetime64[D]")
        self.scalars = [np.float32(0), np.float16(0), np.int8(0), np.uint64(0), np.bool_(False)]
        super().__init__()

    def change(self, amount):
        self.row += amount
        self.backwards[0, 1] -= amount
        self.fortran[amount % 2] += amount
        self.uniform += amount
        self.large[amount] += amount
        self.records.count[amount % 2] += 1
        self.records.mass[0] += amount
        self.some_things[0] += amount
        self.masked += amount
        self.names[0] = self.names[1][1:] + str(amount % 10)
        self.names[:] = self.names[::-1].copy()
        self.day += amount
        self.scalars = [type(each)((int(each) + amount) % 100) for each in self.scalars]

    def numbers(self):
        yield from (self.grid, self.turned[2], self.windows[1], self.repeated[1], self.bits[1, 6])
        yield self.windows.flags.writeable, self.fortran.flags.f_contiguous, self.empty.shape[1]
        yield *self.fortran.ravel("K"), self.uniform[-1], self.large.sum(), self.things[1]
        yield *self.records.count, self.records.mass[0], self.masked.sum(), ord(self.names[0][0])
        yield self.day.astype(np.int64)
        yield [float(each) + each.itemsize for each in self.scalars]


class Generators(Showing):
    """It holds the global generators too, and never draws from them."""

    def __init__(self):
        kinds = np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64
        self.generators = [np.random.Generator(kind(3)) for kind in kinds]
        self.same = self.generators[0]
        self.seeds, self.legacy = np.random.SeedSequence(4), np.random.RandomState(5)
        self.python, self.space = random.Random(6), gym.spaces.Discrete(1000, seed=7)
        self.unused = [random.uniform.__self__, np.random.uniform.__self__]
        self.unused_bits = np.random.get_bit_generator()
        self.drawn = [0] * 10
        super().__init__()

    def change(self, amount):
        self.drawn = [each.random(dtype=np.float32) for each in (*self.generators, self.same)]
        self.drawn += [self.legacy.standard_normal(), self.python.gauss(0, 1), self.space.sample()]
        self.drawn.append(np.random.default_rng(self.seeds.spawn(1)[0]).random())
        self.drawn.append(self.same.spawn(1)[0].random())

    def numbers(self):
        yield self.drawn
        yield (
            self.unused[0] is random.uniform.__self__,
            self.unused[1] is np.random.uniform.__self__,
        )


def halve(number):
    return number / 2


def add_total(env, number):
    return env.total + number


def accumulator():
    total = 0

    def add(amount):
        nonlocal total
        total += amount
        return total

    return add, lambda: total


class Code(Showing):
    def __init__(self):
        self.total, self.library = 0, math
        self.add, self.read = accumulator()
        self.add.calls = 0
        self.rules = [lambda x: x + 1, lambda x, by=3, *, less=1: x * by - less, halve, math.sqrt]
        self.method, self.bound = self.plus, types.MethodType(add_total, self)
        self.of_class, self.partial = self.triple, functools.partial(max, 0)
        self.remember = lambda x, seen=[]: seen.append(x) or sum(seen)
        self.result = 0
        super().__init__()

    def plus(self, number):
        return self.total + 2 * number

    @classmethod
    def triple(cls, number):
        return 3 * number

    def change(self, amount):
        self.total += amount
        self.add(amount)
        self.add.calls += 1
        self.rules.append(self.rules.pop(amount % 3))
        self.result = self.remember(amount) + self.partial(0)
        self.partial = functools.partial(max, amount)

    def numbers(self):
        yield self.read(), self.add.calls, self.result, self.library.floor(self.total / 7)
        yield [each(4) for each in (*self.rules, self.method, self.bound, self.of_class)]


class Marker:
    """Holds a bare object that no layer's module names."""

    def __init__(self):
        self.last = None

    def __call__(self, observation):
        was_set, self.last = self.last is UNSET, UNSET
        return observation + np.float32(was_set)


def marked():
    env = gym.make("CartPole-v1")
    return gym.wrappers.TransformObservation(env, Marker(), env.observation_space)


def local_class():
    """Defines its classes anew for each env. Their methods share a variable with a lambda."""
    total = 0

    class Coin:
        def __init__(self, value):
            self.value = value

    class Purse(Showing):
        def __init__(self):
            self.coins, self.read = [], lambda: total
            super().__init__()

        def change(self, amount):
            nonlocal total
            total += amount
            self.coins.append(Coin(amount))

        def numbers(self):
            yield total, self.read(), sum(each.value for each in self.coins if type(each) is Coin)

    return Purse()


def by_value():
    """A factory that cannot be imported, so it travels with its classes, lambdas and globals."""
    offset = 2

    @dataclasses.dataclass
    class Order:
        size: int

    class Shop(Showing):
        def __init__(self, price):
            self.orders, self.price = [], price
            super().__init__()

        def change(self, amount):
            self.orders.append(Order(amount))

        def numbers(self):
            yield sum(self.price(each.size) for each in self.orders if type(each) is Order)

    return lambda: gym.wrappers.TransformReward(
        Shop(lambda size: GAIN * size + offset), lambda reward: GAIN * reward
    )


class Screen:
    def __init__(self):
        import pygame

        self.render_mode, self.surface, self.frames = "rgb_array", pygame.Surface((4, 3)), 0


class Kept(Showing):
    """Holds what belongs to its process, as attributes and deeper."""

    def __init__(self, folder):
        import pygame

        self.lock, self.surface = threading.Lock(), pygame.Surface((5, 2))
        self.file = open(folder / "kept.log", "a")  # noqa: SIM115
        self.logger = logging.getLogger("version_1_envs")
        self.screen = Screen()
        self.parts = {
            "total": 0,
            "lock": threading.RLock(),
            "event": threading.Event(),
            "file": self.file,
            "logger": logging.LoggerAdapter(self.logger),
        }
        super().__init__()

    def change(self, amount):
        late = self.parts.setdefault("a lock that a new env lacks", threading.Lock())
        with self.lock, self.parts["lock"], late:
            self.parts["total"] += amount
        self.screen.frames += 1
        print(amount, file=self.parts["file"])
        self.parts["logger"].debug("changed by %d", amount)

    def numbers(self):
        yield self.parts["total"], self.parts["file"] is self.file, self.parts["event"].is_set()
        yield *self.surface.get_size(), *self.screen.surface.get_size(), self.screen.frames
        yield self.logger is logging.getLogger("version_1_envs"), len(self.screen.render_mode)

    def close(self):
        self.file.close()


def table(rows):
    return np.arange(4.0 * rows).reshape(rows, 4) % 97 / 8


def frame(rows):
    import pandas as pd

    days = pd.date_range("2000-01-01", periods=rows)
    return pd.DataFrame(table(rows), days, ["open", "high", "low", "close"])


class Given(Showing):
    """Reads `data` through itself and a view, and writes to `notes`."""

    def __init__(self, data, notes):
        self.data, self.column, self.notes, self.row = data, data[5:, 2], notes, 0
        super().__init__()

    def change(self, amount):
        self.row = (self.row + amount) % 500
        self.notes[amount] += amount

    def numbers(self):
        yield *self.data[self.row], self.column[self.row], self.notes.sum()


class Market(Showing):
    """Reads `prices`, and keeps books of its own."""

    def __init__(self, prices):
        import pandas as pd

        self.prices, self.window = prices, prices.iloc[:3]
        self.books = pd.DataFrame({"held": [0, 0], "paid": [0.0, 0.0], "name": ["a", "b"]})
        self.fees, self.day, self.row = pd.Series([0.0, 0.0], ["a", "b"]), prices.index[0], 0
        super().__init__()

    def change(self, amount):
        self.row = (self.row + amount) % (len(self.prices) - 3)
        self.books.loc[amount % 2, "held"] += amount
        self.books.loc[amount % 2, "paid"] += self.window["close"].sum()
        self.fees[self.books["name"][amount % 2]] += self.prices.loc[self.day, "low"]
        self.window, self.day = (
            self.prices.iloc[self.row : self.row + 3],
            self.prices.index[self.row],
        )

    def numbers(self):
        yield from (self.books["held"], self.books["paid"], self.fees, self.window["open"])
        yield self.day.dayofyear


class Tensors(Showing):
    """Trains a small network. `weights` is a tensor that it only reads."""

    def __init__(self, weights):
        import torch

        # skip_init leaves the global generator alone.
        linear = torch.nn.utils.skip_init(torch.nn.Linear, 4, 2, dtype=torch.float64)
        for each in linear.parameters():
            torch.nn.init.constant_(each, 0.125)
        self.network = torch.nn.Sequential(linear, torch.nn.Tanh())
        self.network.register_buffer("calls", torch.zeros(1))
        self.weights, self.state = weights, torch.zeros(2, 4, dtype=torch.float64)
        self.row, self.as_array = self.state[1], self.state.numpy()
        self.generator = torch.Generator().manual_seed(8)
        super().__init__()

    def change(self, amount):
        import torch

        self.row += self.weights[amount] / 100
        self.as_array[0] += torch.rand(4, generator=self.generator).numpy() / 10
        self.network.calls += 1
        parameters = list(self.network.parameters())
        slopes = torch.autograd.grad(self.network(self.state).square().sum(), parameters)
        for each, slope in zip(parameters, slopes, strict=True):
            each.data -= slope / 100

    def numbers(self):
        yield from (self.state.numpy(), self.network.calls.numpy())
        yield self.network(self.state).detach().numpy()


BALL = """<mujoco>
  <asset><texture name="large" type="2d" builtin="checker" width="128" height="128"/></asset>
  <worldbody>
    <geom type="plane" size="5 5 1"/>
    <body name="ball" pos="0 0 0.099"><freejoint/><geom name="ball" size="0.1"/></body>
  </worldbody>
</mujoco>"""


class Ball(Showing):
    """Edits its model, and holds views and accessors. Only `spare` refers to a second model."""

    def __init__(self):
        import mujoco

        self.model = mujoco.MjModel.from_xml_string(BALL)
        self.data = mujoco.MjData(self.model)
        self.spare = mujoco.MjData(mujoco.MjModel.from_xml_string(BALL))
        self.velocity, self.gravity = self.data.qvel[:2], self.model.opt.gravity
        self.friction = self.model.geom("ball").friction
        self.body, self.geom = self.data.body("ball"), self.model.geom("ball")
        self.options = self.model.opt
        super().__init__()

    def change(self, amount):
        import mujoco

        self.velocity += amount / 1000
        self.gravity[2] -= amount / 100
        self.friction[0] *= 0.99
        self.options.timestep *= 1.01
        self.model.body_mass[1] += 0.01
        self.model.tex_data[amount] += 1
        self.spare.model.opt.gravity[0] += amount / 100
        for data in self.data, self.spare:
            mujoco.mj_step(data.model, data, 3)

    def numbers(self):
        yield from (self.data.qpos, self.data.qvel, self.body.xpos, self.geom.friction)
        yield from (self.model.opt.gravity, self.spare.qpos[:3])
        yield self.model.opt.timestep, self.model.body_mass[1], self.model.tex_data[:64].sum()
        yield self.data.ncon, self.data.contact.dist.sum()


def edit_pendulum(env):
    model = env.unwrapped.model
    model.opt.gravity[2], model.opt.timestep = -3.7, 0.01
    model.body("pole").mass[0] *= 2


HOPPER = """<mujoco>
  <option timestep="0.003"/>
  <default><joint axis="0 1 0" damping="1" armature="1"/></default>
  <worldbody>
    <geom type="plane" size="5 5 1"/>
    <body name="torso" pos="0 0 1.25">
      <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1" ref="1.25"/><joint/>
      <geom size="0.1"/>
      <body><joint name="hip"/><geom type="capsule" fromto="0 0 0 0 0 -1.2" size="0.05"/></body>
    </body>
  </worldbody>
  <actuator><motor joint="hip" ctrlrange="-1 1" gear="9"/></actuator>
</mujoco>"""


def counting(total):
    while True:
        total += yield total


class Tally:
    """Holds a Python generator, which no snapshot can save."""

    def __init__(self):
        self.load(0)

    def save(self):
        return self.running.send(0)

    def load(self, total):
        self.running = counting(total)
        next(self.running)


class Memory(bytearray):
    def save(self):
        return bytes(self)

    def load(self, data):
        memoryview(self)[:] = data


class HoldsRegistered(Showing):
    """For register_state of Tally and Memory."""

    def __init__(self):
        self.tallies, self.memory = {"first": Tally(), "others": [Tally()]}, Memory(4)
        self.view = np.frombuffer(self.memory, np.uint8)
        super().__init__()

    def change(self, amount):
        self.tallies["first"].running.send(amount)
        self.tallies["others"][0].running.send(1)
        self.memory[amount % 4] ^= amount

    def numbers(self):
        yield self.tallies["first"].save(), self.tallies["others"][0].save(), *self.view


class Registered(Showing):
    """For register_state of the env itself."""

    def __init__(self):
        self.tally = Tally()
        super().__init__()

    def save(self):
        return {"total": np.array([self.tally.save()])}

    def load(self, state):
        self.tally.load(int(state["total"][0]))

    def change(self, amount):
        self.tally.running.send(amount)

    def numbers(self):
        yield self.tally.save()


class Unsavable(Showing):
    """For Replay. Its tally begins again in each episode, and its count of episodes goes on."""

    def __init__(self):
        self.tally, self.episodes = Tally(), 0
        self.tally.noise = np.random.default_rng(9)
        super().__init__()

    def reset(self, *, seed=None, options=None):
        self.tally.load(0)
        self.episodes += 1
        return super().reset(seed=seed, options=options)

    def change(self, amount):
        self.tally.running.send(amount + int(self.tally.noise.integers(100)))

    def numbers(self):
        yield self.tally.save(), self.episodes
