"""Finds the parts of an Atari emulator that ALE's own state leaves out.

ALE has no call that reads or sets them, so they are found in its memory, by playing a spare
emulator and watching what changes. Memory is read and written through the system, to which a
wrong address is an error and not a crash.
"""

import contextlib
import functools
import importlib
import struct
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from ringstep._errors import BadValue
from ringstep._system.own_memory import OwnMemory

MASKS = 6  # Stella's video chip has one for the ball, each missile, each player and the playfield.

Route = tuple[int, ...]  # offsets from an object; a pointer is followed after all but the last


class Places(NamedTuple):
    """Each is a route in a Layout, and an address in the result of `places`."""

    sticky: Any  # both players' latest actions, and the strengths of their paddles
    ram: Any  # ALE's copies of the RAM and of the picture, which observations are made from
    screen: Any
    video: Any  # the video chip, whose first word tells its class
    frames: Any  # pointers to its current frame, its previous frame and its next pixel
    masks: Any  # its pointers into constant tables of shapes
    unfinished: Any  # its flags for a frame that is still being drawn
    greyed: Any


class Layout(NamedTuple):
    routes: Places
    video_class: int
    masks: list[int]  # those of the spare emulator, which select the same shapes in any process


class Memory(OwnMemory):
    def words(self, address: int, count: int) -> list[int]:
        data = self.read(address, 8 * count)
        return memoryview(data[: len(data) // 8 * 8]).cast("Q").tolist()

    def follow(self, obj: object, route: Route) -> int:
        address = id(obj)
        for offset in route[:-1]:
            address = int.from_bytes(self.read(address + offset, 8), sys.byteorder)
        return address + route[-1]

    def pointers(self, address: int, count: int) -> Iterator[tuple[int, int]]:
        """The words that may be pointers, each with its offset."""
        for at, word in enumerate(self.words(address, count)):
            if 0xFFFF < word < 1 << 48 and word % 8 == 0:
                yield 8 * at, word


@contextlib.contextmanager
def opened() -> Iterator[Memory]:
    try:
        memory = Memory()
    except OSError as error:
        raise BadValue(f"an Atari emulator is saved through /proc/self/mem: {error}") from None
    with contextlib.closing(memory):
        yield memory


def _environments(memory: Memory, ale: Any) -> Iterator[Route]:
    """ALE's interface starts with a pointer to its system, and so does its StellaEnvironment."""
    inline = [((), at, id(ale) + at) for at in range(16, 48, 8)]
    apart = [((at,), 0, word) for at, word in memory.pointers(id(ale), 4) if at >= 16]
    for route, base, interface in inline + apart:
        for at, word in memory.pointers(interface, 4):
            if at and memory.words(word, 1) == memory.words(interface, 1):
                yield *route, base + at


def _frames(memory: Memory, ale: Any, environment: Route) -> Route:
    """Searches the system, its console and the console's parts for two frames that take turns."""
    found = {}
    screen = ale.getScreen().tobytes()
    for first, console in memory.pointers(memory.follow(ale, (*environment, 0, 0)), 64):
        for second, video in memory.pointers(console, 32):
            for third, frame in memory.pointers(video, 64):
                if memory.read(frame, len(screen)) == screen:
                    found[*environment, 0, first, second, third] = memory.words(video + third, 2)
    ale.act(0)
    now = {route: memory.words(memory.follow(ale, route), 2) for route in found}
    return min((route for route in found if now[route] == found[route][::-1]), key=sum)


def _search(memory: Memory, ale: Any) -> Layout:
    """Raises ValueError if anything is not found."""
    action, strength, other_players_noop = sys.modules["ale_py"].Action.LEFTFIRE, 0.3125, 18
    ale.act(action, strength)
    environment = min(_environments(memory, ale))
    start = memory.follow(ale, (*environment, 0))
    fields = memory.read(start, 1 << 20)
    sticky = fields.index(struct.pack("iif", action.value, other_players_noop, strength))
    ram = fields.index(ale.getRAM().tobytes())
    picture = ale.getScreen().tobytes()
    before_ram = memory.pointers(start + ram - 64, 8)
    screen = max(at for at, word in before_ram if memory.read(word, len(picture)) == picture)

    *chip, frames = _frames(memory, ale, environment)
    video = memory.follow(ale, (*chip, 0))
    words = memory.words(video, 160)
    # The tables lie in ALE's library, as the class does, and no other six pointers in a row do.
    in_library = bytes(abs(word - words[0]) < 1 << 22 for word in words)
    masks = in_library.index(b"\1" * MASKS)
    after = 8 * (masks + MASKS)
    greyed = after + memory.read(video + after, 64).index(b"\1" * MASKS + b"\0") + MASKS
    if not 0 <= words[frames // 8 + 2] - words[frames // 8] <= len(picture):
        raise ValueError("no pointer to the next pixel")
    routes = Places(
        (*environment, sticky),
        (*environment, ram),
        (*environment, ram - 64 + screen, 0),
        *((*chip, offset) for offset in (0, frames, 8 * masks, frames - 7, greyed)),
    )
    return Layout(routes, words[0], words[masks : masks + MASKS])


@functools.cache
def layout() -> Layout:
    ale_py = sys.modules["ale_py"]
    ale = ale_py.ALEInterface()
    ale.setInt("random_seed", 0)
    ale.setFloat("repeat_action_probability", 0.0)
    ale.loadROM(importlib.import_module("ale_py.roms").get_rom_path("pong"))
    with opened() as memory:
        try:
            return _search(memory, ale)
        except ValueError:
            raise BadValue(f"ringstep does not know ale_py {ale_py.__version__}") from None


def places(memory: Memory, ale: Any) -> Places:
    """The addresses for one emulator. They change whenever it loads a game."""
    found = Places(*(memory.follow(ale, route) for route in layout().routes))
    if memory.words(found.video, 1) != [layout().video_class]:
        raise BadValue("the Atari emulator has no game")
    return found
