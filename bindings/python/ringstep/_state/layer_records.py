"""Which attributes of an env and of its wrappers are saved, and how they go back in."""

import functools
import sys
from typing import Any

import gymnasium as gym

from ringstep._codec import objects
from ringstep._state import registry, resources, spaces
from ringstep._state.layers import Chain
from ringstep._state.libraries import pygame_state
from ringstep._state.libraries.mujoco_state import aim_camera, camera_aim
from ringstep._state.reader import Reader
from ringstep._state.refusals import refusal_of
from ringstep._state.resources import is_never_resource, is_resource_attribute
from ringstep._state.shared_containers import SharingWriter
from ringstep._state.shared_data import Attachments
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._state.writer import Writer

Record = dict[str, Any]
"""The stored form of one layer. "own": the attributes to load. "kept": the names of those that the
restored env keeps, or None for all the rest. It may also have "cells", the variables that its
methods close over; "registered"; "camera"; "windows"; and "dict", its `vars` if the env holds them.
"""

_MORE_DEPTH = 2000  # Pickle goes several levels down for each object in a chain.
# These are saved for a registered env too, so that the user's functions need not know of them.
_ALWAYS_SAVED = ("_np_random", "_np_random_seed", "action_space", "_action_space")


def writer_for(chain: Chain, context: SnapshotContext, attachments: Attachments) -> Writer:
    """For data that may refer to the env's layers."""
    cls = SharingWriter if context.shared.containers else Writer
    writer = cls(chain.layers, context, attachments)
    for index, layer in enumerate(chain.layers):
        writer.aliases[id(layer)] = "layer", index
        for name, cell in context.constants.cells(type(layer)).items():
            writer.aliases[id(cell)] = "class cell", index, name
    for each, index in chain.transparent:
        writer.aliases[id(each)] = "layer", index
    if chain.end is not None:
        path = len(chain.layers) - 1, chain.links[-1]
        writer.aliases[id(chain.end)] = "kept", path, type(chain.end).__name__
    return writer


def write(
    obj: Any, chain: Chain, context: SnapshotContext, attachments: Attachments
) -> tuple[bytes, Writer]:
    """Raises a refusal that names the place of what cannot be saved."""
    writer, limit = writer_for(chain, context, attachments), sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _MORE_DEPTH)
    try:
        data = writer.dumps(obj)
    except RecursionError:
        raise refusal_of(writer, writer.current, "its objects are nested too deeply") from None
    except Exception as error:
        raise refusal_of(writer, writer.current, error) from error
    finally:
        sys.setrecursionlimit(limit)
    return write(obj, chain, context, attachments) if writer.must_retry else (data, writer)


def _resources_among(cls: type, own: dict[str, Any]) -> list[str]:
    return [
        name
        for name, each in own.items()
        if not is_never_resource(type(each)) and is_resource_attribute(cls, name, each)
    ]


def _is_sampled(space: str, context: SnapshotContext) -> bool:
    """Whether the env's code draws from the space of this name."""
    scans = context.scans()
    return scans is not None and any(each.endswith(space) for each in scans.running.spaces_sampled)


def record(chain: Chain, index: int, context: SnapshotContext) -> Record:
    layer = chain.layers[index]
    cls = type(layer)
    spaces.make_generator(layer)
    own = objects.attributes(layer)
    for name in "action_space", "observation_space":
        space = None if name in own else getattr(cls, name, None)
        # A space of the class has a generator in it, so each restored env needs its own copy.
        if isinstance(space, gym.Space) and (name == "action_space" or _is_sampled(name, context)):
            own[name] = space
    if (entry := registry.entry_of(cls)) is not None:
        basic = {name: own[name] for name in _ALWAYS_SAVED if name in own}
        return {"own": basic, "kept": None, "registered": entry[0](layer)}
    for name in chain.unsaved[index]:
        own.pop(name, None)
    left_out = {name: own.pop(name) for name in _resources_among(cls, own)}
    found: Record = {"own": own, "kept": list(left_out)}
    if left_out and (windows := pygame_state.windows_read(left_out, context.scans())):
        found["windows"] = windows
    if (renderer := left_out.get("mujoco_renderer")) and (point := camera_aim(renderer)):
        found["camera"] = point
    if cells := context.constants.cells(cls):
        values = {name: objects.contents_of(cell) for name, cell in cells.items()}
        for name in _resources_among(cls, values):
            del values[name]
        found["cells"] = {
            name: each for name, each in values.items() if each is not objects.MISSING
        }
    return found


def prepare(chain: Chain, records: list[Record], reader: Reader) -> None:
    """Adds the loading of these records to what `reader.commit` will do."""
    loads = []
    for layer, unsaved, saved in zip(chain.layers, chain.unsaved, records, strict=False):
        if "registered" in saved:
            reader.fill_registered(layer, saved["registered"])
        cells = reader.context.constants.cells(type(layer))
        loads.append(functools.partial(_load, layer, unsaved, saved, cells))
    reader.pending[:0] = loads  # first, since the user's functions may read these attributes


def _load(layer: Any, unsaved: frozenset[str], saved: Record, cells: dict[str, Any]) -> None:
    own = objects.attributes(layer)
    if saved["kept"] is None:
        values = own | saved["own"]
    else:
        names = [*unsaved, *saved["kept"], *_resources_among(type(layer), own)]
        if own.get("render_mode") == "human":  # A surface that it lacks will be its window.
            surfaces = (name for name, each in saved["own"].items() if resources.is_surface(each))
            names += [name for name in surfaces if own.get(name) is None]
        values = saved["own"] | {name: own[name] for name in names if name in own}
    if "dict" in saved:
        object.__setattr__(layer, "__dict__", saved["dict"])
    objects.set_attributes(layer, values)
    for name, picture in saved.get("windows", {}).items():
        pygame_state.show(layer, name, picture)
    if "camera" in saved:
        aim_camera(layer, saved["camera"])
    for name, value in saved.get("cells", {}).items():
        if name in cells:
            cells[name].cell_contents = value
