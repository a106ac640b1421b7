"""MuJoCo's models and data, which version 1 holds as the memory that they are."""

import ctypes
import functools
import weakref
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringstep._codec import digests
from ringstep._codec.objects import per_class
from ringstep._errors import BadValue
from ringstep._sharing.shared_arrays import address
from ringstep._state.libraries.mujoco_data import memory_view, struct_definitions
from ringstep._state.libraries.mujoco_models import OTHER_MODEL, require_release

_LARGE_BYTES = 32 * 1024
_NUMBERS = (bool, int, float)
# These belong to one process, or describe the memory and not its contents.
_NOT_STATE = {"plugin_data", "threadpool", "signature", "narena", "nbuffer", "nplugin", "_address"}


@functools.cache
def _pointer_names(struct: str) -> list[str]:
    """The pointers that end the C struct, from `buffer` on."""
    fields = struct_definitions()[struct].fields
    names = [each.name for each in fields if type(each.type).__name__ == "PointerType"]
    return names[names.index("buffer") :]


@per_class
def _properties(cls: type) -> dict[str, bool]:
    """Whether each can be set."""
    found = vars(cls).items()
    return {name: bool(each.fset) for name, each in found if isinstance(each, property)}


def _find_pointers(obj: Any, names: list[str]) -> NDArray[np.uint64]:
    """The struct's own table of pointers, found by `buffer` and checked by all the rest."""
    arrays = ((at, getattr(obj, name, None)) for at, name in enumerate(names))
    known = {at: address(each) for at, each in arrays if type(each) is np.ndarray and each.size}
    start, buffer = obj._address, known[min(known)]
    while ctypes.c_uint64.from_address(start).value != buffer:
        start += 8
    table = np.frombuffer(memory_view(start, 8 * len(names)), np.uint64)
    # Some arrays of the arena reach Python as copies.
    if any(table[at] != each for at, each in known.items() if 0 <= each - buffer < obj.nbuffer):
        raise BadValue("this release of MuJoCo lays out its memory in a way that ringstep lacks")
    return table


class _Layout:
    """Where the state of one model or data lies. It must not outlive the object."""

    def __init__(self, obj: Any) -> None:
        self.is_model = type(obj).__name__ == "MjModel"
        names = _pointer_names("mjModel" if self.is_model else "mjData")
        self.struct, self.pointers = obj._address, _find_pointers(obj, names)
        self.start, self.size = int(self.pointers[0]), int(obj.nbuffer)
        offsets = {
            name: int(at) - self.start for name, at in zip(names, self.pointers, strict=True)
        }
        del offsets["buffer"]
        offsets.pop("arena", None)
        fields = sorted((at, name) for name, at in offsets.items() if 0 <= at < self.size)
        self.in_arena = np.array([not 0 <= offsets.get(name, 0) <= self.size for name in names])

        # Neighbours are copied as one run, which has no name. A model's large field stands alone.
        runs: list[list[Any]] = []
        ends = [at for at, _ in fields[1:]] + [self.size]
        for (at, name), end in zip(fields, ends, strict=True):
            if name in _NOT_STATE and getattr(obj, name).size:
                continue
            if self.is_model and end - at >= _LARGE_BYTES:
                runs.append([name, at, end])
            elif runs and not runs[-1][0] and runs[-1][2] == at:
                runs[-1][2] = end
            else:
                runs.append(["", at, end])
        self.runs = [(name, memory_view(self.start + at, end - at)) for name, at, end in runs]

        # The numbers and small arrays in the struct itself.
        self.numbers: list[tuple[str, str]] = []
        self.arrays: list[memoryview] = []
        sizes = {}
        for part in ("", "opt", "stat") if self.is_model else ("",):
            owner = getattr(obj, part) if part else obj
            for name, settable in sorted(_properties(type(owner)).items()):
                if name in offsets or name in _NOT_STATE:
                    continue
                if type(value := getattr(owner, name)) is np.ndarray:
                    self.arrays.append(memory_view(address(value), value.nbytes))
                elif type(value) in _NUMBERS and settable:
                    self.numbers.append((part, name))
                elif type(value) is int and name != "ngravcomp":
                    sizes[name] = value
        self.format = digests.of_repr((names, self.numbers, list(map(len, self.arrays))), 16)
        self.structure = digests.of_repr(
            (sizes, runs, obj.names if self.is_model else obj.narena), 16
        )


_layouts: weakref.WeakKeyDictionary[Any, _Layout] = weakref.WeakKeyDictionary()


def _layout(obj: Any) -> _Layout:
    layout = _layouts.get(obj)
    # Compiling a model again may move its memory.
    if layout is None or layout.struct != obj._address or layout.pointers[0] != layout.start:
        layout = _layouts[obj] = _Layout(obj)
    return layout


def region_at(obj: Any, offset: int) -> tuple[memoryview, int]:
    """For an offset in all its arrays: the region that it lies in, and the offset in that."""
    layout = _layout(obj)
    for each in memory_view(layout.start, layout.size), *layout.arrays:
        if offset < len(each):
            return each, offset
        offset -= len(each)
    raise BadValue("the saved state has a view that lies outside its MuJoCo model")


def prepare(obj: Any, state: dict[str, Any]) -> Callable[[], None]:
    """Changes nothing, and returns what loads the state."""
    layout = _layout(obj)
    require_release(state["version"], state["format"] == layout.format)
    if state["structure"] != layout.structure:
        raise BadValue(OTHER_MODEL)
    return functools.partial(_load, obj, state)


def _load(obj: Any, state: dict[str, Any]) -> None:
    layout = _layout(obj)
    for (name, memory), saved in zip(layout.runs, state["runs"], strict=True):
        memory[:] = zlib.decompress(saved) if name else saved
    for memory, saved in zip(layout.arrays, state["arrays"], strict=True):
        memory[:] = saved
    parts = {"": obj, "opt": obj.opt, "stat": obj.stat} if layout.is_model else {"": obj}
    for (part, name), value in zip(layout.numbers, state["numbers"], strict=True):
        setattr(parts[part], name, value)
    if not layout.is_model:
        arena, offsets = int(layout.pointers[1]), np.frombuffer(state["pointers"], "<i8")
        memory_view(arena, obj.narena)[: len(state["arena"])] = state["arena"]
        layout.pointers[layout.in_arena] = np.where(offsets < 0, 0, offsets + arena)
