"""MuJoCo's data, through the definition of mjData that `mujoco.introspect` publishes.

mj_getState leaves out what the last step derived, such as body positions and contacts, which envs
read before their next step. MuJoCo's own pickle has it, but with the whole model, and so takes
longer than twenty steps.
"""

import ctypes
import functools
import importlib
import sys
from typing import Any

import numpy as np

from ringstep._codec import digests
from ringstep._errors import BadValue
from ringstep._state.libraries.mujoco_models import (
    OTHER_MODEL,
    per_struct,
    require_release,
    scatter,
)

_TYPES: dict[str, Any] = {
    "mjtNum": ctypes.c_double,
    "mjtSize": ctypes.c_int64,
    "mjtBool": ctypes.c_bool,
    "mjtByte": ctypes.c_uint8,
    "int": ctypes.c_int,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "uintptr_t": ctypes.c_size_t,
}
# These belong to one process, describe the memory and not its contents, or profile the last step.
_NOT_STATE = {
    *("narena", "nbuffer", "nplugin", "threadpool", "threadlock", "signature", "plugin_data"),
    *("solver", "timer", "maxuse_threadstack", "buffer", "arena"),
}


def _c_type(described: Any, structs: Any) -> Any:
    kind = type(described).__name__
    if kind == "PointerType":
        return ctypes.c_size_t
    if kind == "ArrayType":
        return _c_type(described.inner_type, structs) * int(np.prod(described.extents))
    return _TYPES.get(described.name) or _c_struct(described.name, structs)


def _c_struct(name: str, structs: Any) -> Any:
    fields = [(each.name, _c_type(each.type, structs)) for each in structs[name].fields]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def struct_definitions() -> Any:
    try:
        return importlib.import_module("mujoco.introspect.structs").STRUCTS
    except ImportError:
        raise BadValue("snapshots need a release of MuJoCo that has mujoco.introspect") from None


@functools.cache
def _definition() -> tuple[Any, list[str], list[str]]:
    """mjData as a class of ctypes, and the names of its pointers and of its other fields."""
    structs = struct_definitions()
    fields = structs["mjData"].fields
    pointers = [each.name for each in fields if type(each.type).__name__ == "PointerType"]
    others = [each.name for each in fields if each.name not in (*pointers, *_NOT_STATE)]
    return _c_struct("mjData", structs), pointers, others


def memory_view(start: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(start)).cast("B")


class _Layout:
    """Where the state of one MjData lies. It must not outlive the object."""

    def __init__(self, data: Any) -> None:
        cls, pointers, others = _definition()
        struct = cls.from_address(data._address)
        expected = data.nbuffer, data.narena, data.time, data.xpos.ctypes.data
        if (struct.nbuffer, struct.narena, struct.time, struct.xpos) != expected:
            raise BadValue(
                "this release of MuJoCo does not lay out its data as mujoco.introspect says"
            )
        whole = memory_view(data._address, ctypes.sizeof(cls))
        buffer = memory_view(struct.buffer, struct.nbuffer)
        self.arena, self.arena_start = memory_view(struct.arena, struct.narena), struct.arena
        self.regions = {"struct": whole, "buffer": buffer, "arena": self.arena}
        fields = [getattr(cls, name) for name in others]
        self.pieces = [whole[each.offset : each.offset + each.size] for each in fields]
        plugins = struct.plugin_data - struct.buffer if struct.nplugin else 0
        self.pieces += [buffer[:plugins], buffer[plugins + data.plugin_data.nbytes :]]

        def is_in_arena(name: str) -> bool:
            """The contacts and the constraints lie there, and each step allocates them anew."""
            is_in_buffer = 0 <= getattr(struct, name) - struct.buffer <= struct.nbuffer
            return name == "contact" or not (is_in_buffer or name in _NOT_STATE)

        self.words = np.frombuffer(whole, np.intp)
        offsets = [getattr(cls, name).offset for name in filter(is_in_arena, pointers)]
        self.in_arena = np.array(offsets) // self.words.itemsize  # indices in `words`
        self.format = digests.of_repr((pointers, others))


layout_of = per_struct(_Layout)


def save(data: Any) -> tuple[Any, ...]:
    layout = layout_of(data)
    pointers = layout.words[layout.in_arena]
    offsets = np.where(pointers == 0, -1, pointers - layout.arena_start).astype("<i8")
    arena = bytes(layout.arena[: data.parena])
    release = sys.modules["mujoco"].__version__
    return release, layout.format, b"".join(layout.pieces), arena, offsets.tobytes()


def prepare(data: Any, state: tuple[Any, ...]) -> Any:
    """Changes nothing, and returns what loads the state."""
    layout = layout_of(data)
    release, saved_format, pieces, arena, offsets = state
    require_release(release, saved_format == layout.format)
    offsets = np.frombuffer(offsets, "<i8")
    fits = len(pieces) == sum(map(len, layout.pieces)) and len(offsets) == len(layout.in_arena)
    if not fits or max(len(arena), offsets.max()) > data.narena:
        raise BadValue(OTHER_MODEL)

    def load() -> None:
        scatter(pieces, layout.pieces)
        layout.arena[: len(arena)] = arena
        layout.words[layout.in_arena] = np.where(offsets < 0, 0, offsets + layout.arena_start)

    return load
