"""MuJoCo's data, through the definition of mjData that `mujoco.introspect` publishes.

mj_getState leaves out what the last step derived, such as body positions and contacts, which envs
read before their next step. MuJoCo's own pickle has it, but with the whole model, and so takes
longer than twenty steps.
"""

import ctypes
import functools
import importlib
import sys
import weakref
from typing import Any

import numpy as np

from ringstep._codec import digests
from ringstep._errors import BadValue
from ringstep._state.libraries.mujoco_models import require_release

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


@functools.cache
def _definition() -> tuple[Any, list[str], list[str]]:
    """mjData as a class of ctypes, and the names of its pointers and of its other fields."""
    try:
        structs = importlib.import_module("mujoco.introspect.structs").STRUCTS
    except ImportError:
        raise BadValue("snapshots need a release of MuJoCo that has mujoco.introspect") from None
    fields = structs["mjData"].fields
    pointers = [each.name for each in fields if type(each.type).__name__ == "PointerType"]
    others = [each.name for each in fields if each.name not in (*pointers, *_NOT_STATE)]
    return _c_struct("mjData", structs), pointers, others


def _memory(start: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(start)).cast("B")


class _Layout:
    """Where the state of one MjData lies. It must not outlive the object."""

    def __init__(self, data: Any) -> None:
        cls, pointers, others = _definition()
        self.address, struct = data._address, cls.from_address(data._address)
        if (struct.nbuffer, struct.narena, struct.time) != (
            data.nbuffer,
            data.narena,
            data.time,
        ) or (data.xpos.ctypes.data != struct.xpos):
            raise BadValue(
                "this release of MuJoCo does not lay out its data as mujoco.introspect says"
            )
        self.regions = {
            "struct": _memory(self.address, ctypes.sizeof(cls)),
            "buffer": _memory(struct.buffer, struct.nbuffer),
            "arena": _memory(struct.arena, struct.narena),
        }
        self.starts = {"struct": self.address, "buffer": struct.buffer, "arena": struct.arena}
        fields = [getattr(cls, name) for name in others]
        self.pieces = [
            self.regions["struct"][each.offset : each.offset + each.size] for each in fields
        ]
        plugins = struct.plugin_data - struct.buffer if struct.nplugin else 0
        buffer = self.regions["buffer"]
        self.pieces += [buffer[:plugins], buffer[plugins + data.plugin_data.nbytes :]]
        # The contacts and the constraints lie in the arena, where each step allocates them anew.
        self.words = np.frombuffer(self.regions["struct"], np.intp)
        self.in_arena = np.array(
            [
                getattr(cls, name).offset // self.words.itemsize
                for name in pointers
                if name not in _NOT_STATE
                and (
                    name == "contact"
                    or not 0 <= getattr(struct, name) - struct.buffer <= struct.nbuffer
                )
            ]
        )
        self.format = digests.of_repr((pointers, others))


_layouts: weakref.WeakKeyDictionary[Any, _Layout] = weakref.WeakKeyDictionary()


def layout_of(data: Any) -> _Layout:
    if (layout := _layouts.get(data)) is None or layout.address != data._address:
        layout = _layouts[data] = _Layout(data)
    return layout


def save(data: Any) -> tuple[Any, ...]:
    layout = layout_of(data)
    pointers = layout.words[layout.in_arena]
    offsets = np.where(pointers == 0, -1, pointers - layout.starts["arena"]).astype("<i8")
    arena = bytes(layout.regions["arena"][: data.parena])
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
        raise BadValue("the saved MuJoCo model has other bodies, joints, geoms or assets")

    def load() -> None:
        rest, start = memoryview(pieces), 0
        for memory in layout.pieces:
            memory[:] = rest[start : (start := start + len(memory))]
        layout.regions["arena"][: len(arena)] = arena
        layout.words[layout.in_arena] = np.where(offsets < 0, 0, offsets + layout.starts["arena"])

    return load
