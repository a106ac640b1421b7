"""Where the global generators of `random`, NumPy and PyTorch keep their states.

Their own calls for getting and setting a state take longer than a fast env's step. So each state
is found in memory, and checked against those calls on a spare generator.
"""

import _random
import ctypes
import functools
import random
import struct
import sys
from typing import Any, NamedTuple

import numpy as np

from ringstep._errors import BadState
from ringstep._system import global_generators

_WORDS = 624  # of a Mersenne Twister, which all three are
_SEED, _NORMAL = 0x1A2B3C4D, 0.8125e-7  # values that are easy to find


class Layout(NamedTuple):
    """For _core.GlobalGenerators. A place is an address and a size."""

    owner: Any
    state: tuple[int, int]
    normal: tuple[int, int]  # a leftover normal number, if that lies apart
    fresh: bytes  # the state and then the normal, just after seeding
    words_at: int
    seed_at: int | None = None


def _require(name: str, is_known: bool) -> None:
    if not is_known:
        raise BadState(
            f"ringstep does not know how this release of {name} stores its global generator, and "
            "so cannot give each env its own; upgrade ringstep, or install an earlier release"
        )


def _words(numbers: Any) -> bytes:
    return np.asarray(numbers, np.uint32).tobytes()


def of_random() -> Layout:
    start = object.__basicsize__
    size = _random.Random.__basicsize__ - start
    spare = random.Random(_SEED)
    fresh = ctypes.string_at(id(spare) + start, size)
    *words, position = spare.getstate()[1]
    _require("Python", fresh.startswith(_words([position, *words])))
    owner = global_generators.named("random")
    return Layout(owner, (id(owner) + start, size), (0, 0), fresh, 4)


@functools.cache
def _numpy_spare() -> tuple[bytes, int]:
    """A fresh state, and where a RandomState has its leftover normal."""
    words, normal = np.arange(_WORDS, dtype=np.uint32), struct.pack("=iid", 1, 0, _NORMAL)
    spare = np.random.RandomState(bits := np.random.MT19937(0))
    spare.set_state(("MT19937", words, _WORDS, 1, _NORMAL))
    fresh = ctypes.string_at(bits.ctypes.state_address, 4 * _WORDS + 4)
    normal_at = ctypes.string_at(id(spare), type(spare).__basicsize__).find(normal)
    _require("NumPy", fresh == _words([*words, _WORDS]) and normal_at > 0)
    return fresh, normal_at


def of_numpy() -> Layout | None:
    """None if the program has replaced the bit generator by one of another kind."""
    bits = global_generators.named("numpy bits")
    if type(bits) is not np.random.MT19937:
        return None
    fresh, normal_at = _numpy_spare()
    state = bits.ctypes.state_address, len(fresh)
    normal = id(global_generators.named("numpy")) + normal_at, 16
    return Layout(bits, state, normal, fresh + bytes(16), 0)


def of_torch() -> Layout:
    """Its state is a seed, three counters, the words, and a leftover normal of each precision."""
    torch = sys.modules["torch"]
    spare, other = torch.Generator(), torch.Generator()
    spare.manual_seed(_SEED)
    seed, words_at, size = struct.pack("=Q", _SEED), 20, 20 + 4 * _WORDS + 4 + 8 + 16
    start = ctypes.string_at(spare._cdata, 256).find(seed)
    _require("PyTorch", start > 0)
    fresh = ctypes.string_at(spare._cdata + start, size)
    _require("PyTorch", fresh[words_at : words_at + 4] == seed[:4])
    for dtype in torch.float32, torch.float64:
        torch.empty(1, dtype=dtype, device="cpu").normal_(generator=spare)
    ctypes.memmove(other._cdata + start, spare._cdata + start, size)
    _require("PyTorch", torch.equal(other.get_state(), spare.get_state()))
    owner = global_generators.named("torch")
    return Layout(owner, (owner._cdata + start, size), (0, 0), fresh, words_at, 0)
