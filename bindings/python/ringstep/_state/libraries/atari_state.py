"""The Arcade Learning Environment's emulator.

Its own state lacks the action that a sticky step repeats, the picture, and the part of the video
chip that draws the next one. atari_memory.py finds those.
"""

import functools
import re
import struct
import sys
import zlib
from typing import Any

from ringstep._errors import BadValue
from ringstep._state.frozen import filled
from ringstep._state.libraries import atari_memory
from ringstep._state.libraries.atari_memory import MASKS, Memory
from ringstep._state.libraries.library import Library, for_subclasses

_TESTED = ("0.12.1",)
# Games, by the checksum of the ROM. This one's saveState writes five numbers as booleans.
_SAVED_WRONGLY = {"df62a658496ac98a3aa4a6ee5719c251": "Miniature Golf"}
_STICKY = struct.Struct("iiff")
_MASK_BYTES = 160  # one line's worth
_SETTINGS = {
    "getFloat": ("repeat_action_probability",),
    "getInt": ("frame_skip", "max_num_frames_per_episode"),
    "getBool": ("color_averaging", "truncate_on_loss_of_life"),
}


def _emulator(ale: Any) -> Any:
    return ale.cloneState(include_rng=True).__getstate__()


def _state_and_settings(ale: Any) -> tuple[bytes, dict[str, Any]]:
    """ALE's own state, and what must be the same where that is loaded. Refuses some games."""
    emulator = _emulator(ale)
    data = emulator if isinstance(emulator, bytes) else bytes(emulator[0])
    found = re.search(rb"[0-9a-f]{32}", data)
    checksum = found[0].decode() if found else None
    if checksum in _SAVED_WRONGLY:
        raise BadValue(f"ALE saves the score of {_SAVED_WRONGLY[checksum]} wrongly")
    settings = {key: getattr(ale, get)(key) for get, keys in _SETTINGS.items() for key in keys}
    return data, settings | {"the game's checksum": checksum}


def _pieces(memory: Memory, ale: Any, places: atari_memory.Places) -> list[tuple[int, int]]:
    """The address and size of each part that is copied as it is."""
    height, width = ale.getScreenDims()
    pictures = [(each, height * width) for each in (places.screen, *memory.words(places.frames, 2))]
    return [*pictures, (places.ram, ale.getRAMSize()), (places.unfinished, 1), (places.greyed, 1)]


def _masks(offsets: list[int]) -> list[int]:
    return [spare + at for spare, at in zip(atari_memory.layout().masks, offsets, strict=True)]


def _shapes(memory: Memory, masks: list[int]) -> int:
    return zlib.crc32(b"".join(memory.read(each, _MASK_BYTES) for each in masks))


def _reduce(writer: Any, ale: Any) -> Any:
    existing = "existing", writer.place_of(ale), type(ale)
    if (release := sys.modules["ale_py"].__version__) not in _TESTED:
        raise BadValue(
            f"ringstep has been tested with ale_py {', '.join(_TESTED)}, and not with {release}"
        )
    emulator, settings = _state_and_settings(ale)
    if ale.getBool("sound_obs"):
        raise BadValue("ALE does not save the state of its sound, which sound_obs=True observes")
    with atari_memory.opened() as memory:
        places = atari_memory.places(memory, ale)
        frame, _, pixel = memory.words(places.frames, 3)
        masks = memory.words(places.masks, MASKS)
        pieces = (memory.read(*each) for each in _pieces(memory, ale, places))
        state = {
            "version": release,
            "settings": settings,
            "emulator": emulator,
            "seed": ale.getInt("random_seed"),
            "sticky": _STICKY.unpack(memory.read(places.sticky, _STICKY.size)),
            "pieces": zlib.compress(b"".join(pieces), 1),
            "pixel": pixel - frame,
            "masks": [a - b for a, b in zip(masks, atari_memory.layout().masks, strict=True)],
            "shapes": _shapes(memory, masks),
        }
    return filled(existing, "atari", state)


def prepare(ale: Any, state: dict[str, Any]) -> Any:
    """Changes nothing, and returns what loads the state."""
    emulator, settings = _state_and_settings(ale)
    version = sys.modules["ale_py"].__version__
    with atari_memory.opened() as memory:
        atari_memory.places(memory, ale)
        same_shapes = _shapes(memory, _masks(state["masks"])) == state["shapes"]
    for key, own in settings.items():
        if (saved := state["settings"][key]) != own:
            raise BadValue(f"{key} was {saved} in the saved emulator, and is {own} in this one")
    if not same_shapes or (state["version"] != version and len(state["emulator"]) != len(emulator)):
        raise BadValue(
            f"it was saved with ale_py {state['version']}, whose states differ from those of this "
            f"build of ale_py {version}; install the same"
        )
    return functools.partial(_load, ale, state)


def _load(ale: Any, state: dict[str, Any]) -> None:
    cls = sys.modules["ale_py"].ALEState
    emulator = cls.__new__(cls)
    is_bare = isinstance(_emulator(ale), bytes)
    emulator.__setstate__(state["emulator"] if is_bare else (state["emulator"],))
    ale.restoreState(emulator)
    ale.setInt("random_seed", state["seed"])
    with atari_memory.opened() as memory:
        places = atari_memory.places(memory, ale)
        rest = zlib.decompress(state["pieces"])
        for address, size in _pieces(memory, ale, places):
            memory.write(address, rest[:size])
            rest = rest[size:]
        pixel = memory.words(places.frames, 1)[0] + state["pixel"]
        memory.write(places.frames + 16, struct.pack("Q", pixel))
        memory.write(places.masks, struct.pack(f"{MASKS}Q", *_masks(state["masks"])))
        memory.write(places.sticky, _STICKY.pack(*state["sticky"]))


_FILLERS = {"atari": lambda reader, ale, state: reader.load_later(ale, prepare, state)}
LIBRARY = Library(for_subclasses("ale_py", "ALEInterface", _reduce), fillers=_FILLERS)
