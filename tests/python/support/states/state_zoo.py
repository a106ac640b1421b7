"""Kinds of state. Each makes a value for an env to hold, and a function to change and read it."""

import collections
import dataclasses
import enum
import functools
import itertools
import queue
import struct
import threading
import types
import weakref

import numpy as np


class Node:
    """Hashed by its name, and a key in its neighbours' dicts."""

    def __init__(self, name):
        self.name, self.edges = name, {}

    def __hash__(self):
        return hash(self.name)

    def __eq__(self, other):
        return self.name == other.name


class DivergedError(OSError):
    def __init__(self, step, residual):
        super().__init__(5, f"at {step}: {residual}")
        self.step = step


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", 0)


@dataclasses.dataclass(frozen=True)
class Frozen:
    items: list


class Phase(enum.Enum):
    DAY, NIGHT = 1, 2


class Bag(set):
    pass


def network():
    a, b = Node(1), Node(2)
    a.edges[b] = b.edges[a] = 1

    def act(nodes, number):
        nodes[0].edges[Node(2)] += number
        return nodes[0].edges[nodes[1]], nodes[1].edges[nodes[0]]

    return (a, b), act


def error():
    def act(errors, number):
        errors.append(DivergedError(number, 0.5))
        return errors[0].step, errors[0].errno, str(errors[-2])

    return [DivergedError(3, 0.1)], act


def view(make_base, make_view, read=np.sum):
    def act(pair, number):
        pair[0][...] = number
        return float(read(pair[1]))

    base = make_base()
    return (base, make_view(base)), act


def tagged():
    def act(pair, number):
        pair[0][:] += number
        pair[1].tag += 1
        return pair[1].sum().item(), pair[1].tag

    base = np.zeros(3)
    return (base, base.view(Tagged)), act


def attributes_as_dict(make):
    def act(pair, number):
        pair[1]["latest"] = number
        return pair[0].latest

    obj = make()
    return (obj, vars(obj)), act


def views_of_dict():
    def act(parts, number):
        parts[0][number % 5] = number
        return list(parts[1]), sum(parts[2]), len(parts[3])

    table = {}
    return (table, table.keys(), table.values(), types.MappingProxyType(table)), act


def ordered_set(cls):
    def act(held, number):
        held[0] = cls([*held[0], number * 1024 + 0.5, number * 4096][-9:])
        return list(held[0])

    return [cls()], act


def lambdas():
    def act(held, number):
        before = held[0](number)
        held[0] = [lambda x: x + number, lambda x: number - x, lambda x: x - number][number % 3]
        return before

    return [lambda x: x], act


def weak_set():
    def act(held, number):
        held[1].add(node := Node(number))
        held[0][number % 2] = node
        return sorted(each.name for each in held[1])

    return ([None, None], weakref.WeakSet()), act


def waiting():
    def act(held, number):
        event, line = held
        was_set = event.is_set()
        event.set() if number % 2 else event.clear()
        line.put(number)
        return was_set, line.get()

    (line := queue.Queue()).put(0)
    return (threading.Event(), line), act


def gradient():
    import torch

    def act(held, number):
        weight, part = held
        (weight.sum() * number).backward()
        with torch.no_grad():
            weight -= 0.01 * weight.grad
        return part.tolist()

    weight = torch.nn.Parameter(torch.ones(3))
    return (weight, weight.detach()[1:]), act


def optimizer():
    import torch

    def act(held, number):
        held[0](torch.ones(2) * number).sum().backward()
        held[1].step()
        return held[0].weight.tolist()

    net = torch.nn.Linear(2, 1)
    torch.nn.init.ones_(net.weight), torch.nn.init.ones_(net.bias)
    return (net, torch.optim.Adam(net.parameters())), act


def frames(copy):
    import pandas as pd

    def act(held, number):
        if number > 50:  # So that a copy is often still lazy when it is saved.
            held[1].loc[number % 5, "close"] += 1
        if number % 3 == 0:
            held[1] = copy(held[number % 2])
        return held[0]["close"].sum(), held[1]["close"].sum()

    prices = pd.DataFrame({"close": np.ones(10)})
    return [prices, copy(prices)], act


def canvas(bits):
    import pygame

    def act(held, number):
        whole, part, spot = held
        spot.move_ip(number % 2, 0)
        part.set_at((spot.x % 4, 0), (number, 0, 255, number))
        return pygame.image.tobytes(whole, "RGBA"), pygame.mask.from_surface(whole).count()

    whole = pygame.Surface((7, 2), pygame.SRCALPHA if bits == 32 else 0, bits)
    return (whole, whole.subsurface(2, 1, 4, 1), pygame.Rect(0, 0, 1, 1)), act


def sprites():
    import pygame

    def act(held, number):
        group, mask = held
        (sprite := pygame.sprite.Sprite(group)).image = pygame.Surface((1 + number % 3, 1))
        sprite.position = pygame.Vector2(number, 1)
        mask.set_at((number % 8, 0))
        return [(each.image.get_width(), each.position.x) for each in group], mask.count()

    return (pygame.sprite.Group(), pygame.Mask((8, 1))), act


def _scene(count):
    import mujoco

    bodies = "".join(
        f'<body name="b{at}" pos="{at} 0 .09"><freejoint/><geom size=".1"/></body>'
        for at in range(count)
    )
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><worldbody><geom type="plane" size="9 9 1"/>{bodies}</worldbody></mujoco>'
    )
    return model, mujoco.MjData(model)


def simulation(is_rebuilt):
    import mujoco

    def act(held, number):
        before = (
            held["goal"].xpos.tolist(),
            held["light"].diffuse[0],
            held["data"].contact.dist.tolist(),
            held["camera"].distance,
        )
        if is_rebuilt and number % 4 == 0:
            held["model"], held["data"] = _scene(3 + number % 3)
        model, data = held["model"], held["data"]
        held.update(goal=data.body(f"b{number % 3}"), light=model.vis.headlight)
        model.vis.headlight.diffuse[0] = held["camera"].distance = number / 100
        mujoco.mj_step(model, data)
        return before

    model, data = _scene(3)
    held = {"model": model, "data": data, "goal": data.body(0), "light": model.vis.headlight}
    return held | {"camera": mujoco.MjvCamera()}, act


class Room:
    pass


class Tiles:
    WALL, FLOOR = Room(), Room()


Tiles.WALL.next, Tiles.FLOOR.next = Tiles.FLOOR, Tiles.WALL


def live_items():
    table = dict.fromkeys(range(500), 0)

    def act(items, number):
        table.update(dict.fromkeys(table, number))
        return next(items)

    return iter(table.items()), act


def chain_of(length):
    link = None
    for _ in range(length):
        link, link.next = Room(), link
    return link


def simple(value, act):
    return lambda: (value(), act)


def _appending(held, number):
    held.append(number)
    return list(held)[-3:]


PLAIN = {
    "objects that are keys in each other": network,
    "an exception": error,
    "a row of a structured array": functools.partial(
        view, lambda: np.zeros(3, "f8,f8"), lambda a: a[1], lambda v: v["f1"]
    ),
    "a record": functools.partial(
        view, lambda: np.rec.fromarrays([np.zeros(3)], names="x"), lambda a: a[1], lambda v: v.x
    ),
    "a masked array": functools.partial(
        view, lambda: np.zeros(3), lambda a: np.ma.array(a, mask=[0, 1, 0])
    ),
    "a transposed view": functools.partial(view, lambda: np.zeros((40, 20)), lambda a: a.T[::2]),
    "a subclass of ndarray": tagged,
    "vars of an object": functools.partial(attributes_as_dict, lambda: Node(0)),
    "vars of a frozen object": functools.partial(attributes_as_dict, lambda: Frozen([])),
    "views of a dict": views_of_dict,
    "an iterator over a dict that changes": live_items,
    "constants in a class": simple(lambda: [Tiles.WALL], lambda held, _: held[0] == Tiles.WALL),
    "a long chain": simple(lambda: chain_of(150), lambda held, _: held.next is None),
    **{
        f"the order of a {cls.__name__}": functools.partial(ordered_set, cls)
        for cls in (set, frozenset, Bag)
    },
    "lambdas": lambdas,
    "a weak set": weak_set,
    "an event and a queue": waiting,
    "a bounded deque": simple(lambda: collections.deque(maxlen=4), _appending),
    "a cycle": simple(lambda: itertools.cycle(list(Phase)), lambda held, _: next(held).name),
    "a generator": simple(
        lambda: np.random.Generator(np.random.Philox(1)), lambda held, _: held.normal()
    ),
    "a Struct": simple(lambda: struct.Struct("<h"), lambda held, number: held.pack(number)),
}
FRAMES = {
    "a slice of a frame": functools.partial(
        frames, lambda frame: frame.iloc[:8].reset_index(drop=True)
    ),
    "a frame with a new column": functools.partial(frames, lambda frame: frame.assign(position=0)),
    "a shallow copy of a frame": functools.partial(frames, lambda frame: frame.copy(deep=False)),
}
OF_LIBRARIES = {
    **FRAMES,
    "a gradient": gradient,
    "an optimizer": optimizer,
    **{f"a canvas of {bits} bits": functools.partial(canvas, bits) for bits in (8, 24, 32)},
    "sprites": sprites,
    "MuJoCo's named views": functools.partial(simulation, False),
    "MuJoCo models that are rebuilt": functools.partial(simulation, True),
}
KINDS = PLAIN | OF_LIBRARIES
