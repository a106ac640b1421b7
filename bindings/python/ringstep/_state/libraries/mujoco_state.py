"""How MuJoCo's objects appear in a state: models, data, dm_control's Physics, and views of them.

Those that the env was built with are loaded in place, since renderers point at them. Later ones
are built anew.
"""

import ctypes
import functools
import importlib
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ringstep._codec import digests, objects
from ringstep._errors import BadType, BadValue
from ringstep._sharing.shared_arrays import address
from ringstep._state import buffers
from ringstep._state.frozen import filled, make
from ringstep._state.libraries import mujoco_data, mujoco_models
from ringstep._state.libraries.library import Library, Reducer
from ringstep._state.libraries.mujoco_models import is_model

# What a Physics makes from its model, and what it renders with.
_OF_PHYSICS = {
    "_data",
    "_named",
    "_contexts",
    "_contexts_lock",
    "_warnings",
    "_warnings_before",
    "_new_warnings",
}
# By class: the attributes that lead to such a part from its model or data.
_PARTS = {
    "MjOption": ["opt"],
    "MjStatistic": ["stat"],
    "MjVisual": ["vis"],
    "_MjContactList": ["contact"],
    "_MjWarningStatList": ["warning"],
    **{
        name.title().rstrip("_"): ["vis", name]
        for name in ("global_", "quality", "headlight", "map", "scale", "rgba")
    },
}
_ACCESSORS = {"Equality": "eq", "Keyframe": "key", "Material": "mat", "Texture": "tex"}
_STRUCTS = ("MjOption", "MjStatistic", "MjvCamera", "MjvOption", "MjvPerturb")


def _reducer_for(cls: type) -> Reducer | None:
    lineage = objects.lineage(cls)
    if ("dm_control", "Physics") in lineage:
        return _reduce_physics
    if mujoco_models.is_simulator(cls):
        return _reduce_simulator
    names = [name for package, name in lineage if package == "mujoco"]
    if names and (names[0].startswith(("_MjModel", "_MjData")) or names[0] in (*_PARTS, *_STRUCTS)):
        return _reduce_part
    return None


def _reduce_simulator(writer: Any, obj: Any) -> Any:
    initial = writer.context.initial
    if (index := initial.index_of(obj)) is None:
        writer.rebuilt_model = obj
        if is_model(obj):
            packed = zlib.compress(mujoco_models.to_bytes(obj), 1)
            attachment = writer.attachments.add(digests.of_bytes(packed), packed)
            return make, ("mujoco model", sys.modules["mujoco"].__version__, attachment)
        return filled(("mujoco data", obj.model), "mujoco data", obj.model, mujoco_data.save(obj))
    built = "mujoco object", index, type(obj).__name__
    if is_model(obj):
        state = mujoco_models.save(obj, initial.assets[id(obj)], writer.attachments.add)
        return filled(built, "mujoco model", state)
    if initial.index_of(obj.model) is None:
        raise BadType("its model is not one that the env was built with")
    return filled(built, "mujoco data", obj.model, mujoco_data.save(obj))


def _reduce_physics(writer: Any, physics: Any) -> Any:
    initial = writer.context.initial
    index = initial.index_of(physics)
    is_composed = "dm_control.mjcf.physics" in (base.__module__ for base in type(physics).__mro__)
    if index is None or is_composed or initial.index_of(physics.data.ptr) is None:
        raise BadType("dm_control compiles its model anew, from parts that cannot be saved")
    own = {name: each for name, each in vars(physics).items() if name not in _OF_PHYSICS}
    built = "mujoco object", index, type(physics).__name__
    return filled(built, "physics", physics.data.ptr, own)


def _owners(writer: Any) -> Iterator[Any]:
    """The env's models and data."""
    held = writer.locator.instances(mujoco_models.is_simulator)
    for each in *writer.context.initial.simulators, *held:
        if ("mujoco", "MjData") in objects.lineage(type(each)):
            yield from (each, each.model)
        elif is_model(each):
            yield each


def _reduce_part(writer: Any, part: Any) -> Any:
    """Such as `model.opt` or `data.body("torso")`, which only point into a model or its data."""
    name = type(part).__name__
    kind = name.removeprefix("_MjModel").removeprefix("_MjData").removesuffix("Views")
    path = _PARTS.get(name) or [_ACCESSORS.get(kind, kind.lower())]
    number = part.id if name.endswith("Views") else None
    for owner in _owners(writer) if name in _PARTS or number is not None else ():
        try:
            if _part_of(owner, path, number) is part:
                return make, ("mujoco part", owner, path, number)
        except (AttributeError, IndexError):
            continue
    if name not in _STRUCTS:
        raise BadType("it points into a MuJoCo model that the env does not hold")
    return make, ("mujoco struct", type(part), *mujoco_models.Fields(part).save(part))


def _part_of(owner: Any, path: list[str], number: int | None) -> Any:
    part = functools.reduce(getattr, path, owner)
    return part if number is None else part(number)


def _regions(owner: Any) -> dict[str, memoryview]:
    if is_model(owner):
        return mujoco_models.layout_of(owner).arrays
    return mujoco_data.layout_of(owner).regions


def _places(owner: Any) -> list[tuple[str, int, int]]:
    """The name, address and size of each region."""
    regions = _regions(owner).items()
    return [(name, address(np.asarray(memory)), len(memory)) for name, memory in regions]


def reduce_view(writer: Any, array: Any, owner: object) -> Any:
    """None unless the array is a view of one of the env's models or data."""
    may_be_mujocos = type(owner).__name__ == "PyCapsule" or hasattr(owner, "mujoco_object")
    if "mujoco" not in sys.modules or not may_be_mujocos:
        return None
    start = address(array)
    for each in _owners(writer):
        places = writer.attachments.once(("regions", id(each)), functools.partial(_places, each))
        for name, first, size in places:
            if 0 <= start - first < size:
                return make, ("mujoco array", each, name, start - first, *buffers.layout(array))
    return None


def _offscreen_viewers(renderer: Any) -> list[Any]:
    viewers = objects.dict_of(renderer).get("_viewers", {})
    return [each for mode, each in viewers.items() if mode != "human"]


def camera_aim(renderer: Any) -> list[float] | None:
    """The point that the free camera of a Gymnasium env looks at.

    A snapshot leaves the renderer out, but that aims by the first frame that it draws.
    """
    viewers = _offscreen_viewers(renderer)
    return viewers[0].cam.lookat.tolist() if viewers else None


def aim_camera(layer: Any, point: list[float]) -> None:
    renderer = objects.dict_of(layer).get("mujoco_renderer")
    if renderer is None or layer.render_mode == "human":
        return
    renderer.default_cam_config = (renderer.default_cam_config or {}) | {"lookat": np.array(point)}
    for viewer in _offscreen_viewers(renderer):
        viewer.cam.lookat[:] = point


def _built(reader: Any, index: int, name: str) -> Any:
    simulators = reader.context.initial.simulators
    if index >= len(simulators) or type(simulators[index]).__name__ != name:
        raise BadValue(f"the saved env was built with a {name} that this env lacks")
    return simulators[index]


def _new_model(reader: Any, release: str, attachment: Any) -> Any:
    mujoco_models.require_release(release, importlib.import_module("mujoco").__version__ == release)
    return mujoco_models.from_bytes(zlib.decompress(reader.attachment(attachment)))


def _new_struct(reader: Any, cls: type, numbers: list[Any], contents: dict[str, bytes]) -> Any:
    mujoco_models.Fields(struct := cls()).load(struct, numbers, contents)
    return struct


def as_array(memory: memoryview, owner: Any) -> buffers.Bytes:
    """A region of a model or data, as an array that keeps its owner alive."""
    raw: Any = (ctypes.c_char * len(memory)).from_buffer(memory)
    raw.mujoco_object = owner
    return np.frombuffer(raw, np.uint8)


def _view(reader: Any, owner: Any, name: str, offset: int, *layout: Any) -> Any:
    return reader.array(as_array(_regions(owner)[name], owner), offset, *layout)


def _fill_model(reader: Any, model: Any, state: tuple[Any, ...]) -> None:
    assets = reader.context.initial.assets[id(model)]
    reader.load_later(model, mujoco_models.prepare, assets, state, reader.attachment)


def _fill_data(reader: Any, data: Any, model: Any, state: tuple[Any, ...]) -> None:
    reader.load_later(data, mujoco_data.prepare, state)


def _fill_physics(reader: Any, physics: Any, data: Any, own: dict[str, Any]) -> None:
    if physics.data.ptr is not data:
        raise BadValue("this env's Physics has loaded another model since it was built")
    parts = {name: each for name, each in vars(physics).items() if name in _OF_PHYSICS}
    reader.pending.append(lambda: objects.set_attributes(physics, own | parts))


_MAKERS = {
    "mujoco object": _built,
    "mujoco model": _new_model,
    "mujoco data": lambda _, model: sys.modules["mujoco"].MjData(model),
    "mujoco part": lambda _, *arguments: _part_of(*arguments),
    "mujoco struct": _new_struct,
    "mujoco array": _view,
}
_FILLERS = {"mujoco model": _fill_model, "mujoco data": _fill_data, "physics": _fill_physics}
LIBRARY = Library(_reducer_for, _MAKERS, _FILLERS)
