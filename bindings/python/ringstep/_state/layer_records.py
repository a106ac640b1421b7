"""Which attributes of an env's layers are saved, and how they go back in."""

import sys
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from ringstep._errors import BadType
from ringstep._state import objects, paths, registry, resources, shared_containers, spaces
from ringstep._state.layers import BASIC, Chain
from ringstep._state.libraries import mujoco_camera, pygame_state
from ringstep._state.reader import Reader
from ringstep._state.shared_data import Attachments
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._state.writer import Writer

Record = dict[str, Any]
"""One layer. "own": attributes to load. "kept": the names of those to leave, or None for all the
rest. It may have "cells", the variables that its methods close over; "registered"; "camera";
"windows"; and "dict", its `vars` if the env holds that too."""

_MORE_DEPTH = 2000  # Pickle goes several levels down for each object in a chain.
_REGISTER = "say how to save it with ringstep.register_state"
REPLAY_OR_REGISTER = f"Wrap the env in ringstep.Replay, or {_REGISTER}"
KEEP_OR_REGISTER = f"Keep that state in an attribute of the env, or {_REGISTER}"


def refusal(what: str, reason: object, remedy: str = REPLAY_OR_REGISTER) -> BadType:
    return BadType(f"{what} cannot be saved exactly: {reason}. {remedy}.")


def describe(writer: Writer, obj: Any) -> str:
    """An object of the env, for a refusal."""
    if (path := writer.path_of(obj)) is None:
        return f"a {type(obj).__name__} in {type(writer.layers[-1]).__name__}"
    return f"{paths.describe(writer.layers, path)}, a {type(obj).__name__},"


def writer_for(chain: Chain, context: SnapshotContext, attachments: Attachments) -> Writer:
    cls = shared_containers.SharingWriter if context.shared.bulk else Writer
    writer = cls(chain.layers, context, attachments)
    for index, layer in enumerate(chain.layers):
        writer.aliases[id(layer)] = "layer", index
        for name, cell in context.constants.cells(type(layer)).items():
            writer.aliases[id(cell)] = "class cell", index, name
    for each, index in chain.transparent:
        writer.aliases[id(each)] = "layer", index
    if chain.end is not None:
        writer.aliases[id(chain.end)] = (
            "kept",
            (len(chain.layers) - 1, chain.links[-1]),
            type(chain.end).__name__,
        )
    return writer


def write(
    obj: Any, chain: Chain, context: SnapshotContext, attachments: Attachments
) -> tuple[bytes, Writer]:
    """Raises a refusal that names the place of what cannot be saved."""
    writer = writer_for(chain, context, attachments)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _MORE_DEPTH)
    try:
        data = writer.dumps(obj)
    except RecursionError:
        raise refusal(
            describe(writer, writer.current), "its objects are nested too deeply"
        ) from None
    except Exception as error:
        raise refusal(describe(writer, writer.current), error) from error
    finally:
        sys.setrecursionlimit(limit)
    return (
        write(obj, chain, context, attachments)
        if getattr(writer, "has_missed", False)
        else (data, writer)
    )


def _resources_among(cls: type, own: dict[str, Any]) -> list[str]:
    return [
        name
        for name, each in own.items()
        if not resources.is_never_resource(type(each))
        and resources.is_resource_attribute(cls, name, each)
    ]


def record(chain: Chain, index: int, context: SnapshotContext) -> Record:
    layer = chain.layers[index]
    cls = type(layer)
    spaces.make_generator(layer)
    own = objects.attributes(layer)
    for name in "action_space", "observation_space":
        space = None if name in own else getattr(cls, name, None)
        # It has a generator, so each env needs its own.
        if isinstance(space, gym.Space) and (name == "action_space" or context.samples(name)):
            own[name] = space
    if (entry := registry.entry_of(cls)) is not None:
        basic = {name: own[name] for name in BASIC if name in own}
        return {"own": basic, "kept": None, "registered": entry[0](layer)}
    for name in chain.unsaved[index]:
        own.pop(name, None)
    names = _resources_among(cls, own)
    left = {name: own.pop(name) for name in names}
    found: Record = {"own": own, "kept": names}
    if left and (windows := pygame_state.windows_read(left, context.code())):
        found["windows"] = windows
    if "mujoco_renderer" in names and (point := mujoco_camera.aim_of(layer)) is not None:
        found["camera"] = point
    if cells := context.constants.cells(cls):
        values = {name: paths.contents_of(cell) for name, cell in cells.items()}
        names = _resources_among(cls, values)
        found["cells"] = {
            name: each
            for name, each in values.items()
            if each is not paths.MISSING and name not in names
        }
    return found


def prepare(chain: Chain, index: int, saved: Record, reader: Reader) -> Callable[[], None]:
    layer = chain.layers[index]
    if "registered" in saved:
        reader.fill_registered(layer, saved["registered"])
    cells = reader.context.constants.cells(type(layer))

    def load() -> None:
        own = objects.attributes(layer)
        if saved["kept"] is None:
            values = own | saved["own"]
        else:
            names = [*chain.unsaved[index], *saved["kept"], *_resources_among(type(layer), own)]
            if own.get("render_mode") == "human":  # It has yet to open its window in their place.
                names += [
                    name
                    for name, each in saved["own"].items()
                    if resources.is_surface(each) and own.get(name) is None
                ]
            values = saved["own"] | {name: own[name] for name in names if name in own}
        if "dict" in saved:
            object.__setattr__(layer, "__dict__", saved["dict"])
        objects.set_attributes(layer, values)
        for name, picture in saved.get("windows", {}).items():
            pygame_state.show(layer, name, picture)
        if "camera" in saved:
            mujoco_camera.aim(layer, saved["camera"])
        for name, value in saved.get("cells", {}).items():
            if name in cells:
                cells[name].cell_contents = value

    return load
