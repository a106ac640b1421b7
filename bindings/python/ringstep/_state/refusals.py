"""The error for an env that cannot be saved exactly, and the checks that need the whole env."""

import threading
from typing import Any

from ringstep._checks import simulators
from ringstep._codec import objects
from ringstep._errors import BadType
from ringstep._state import registry
from ringstep._state.external_state import USES_SIMULATOR, simulator_used_by
from ringstep._state.resources import is_resource_class
from ringstep._state.writer import Writer

_REGISTER = "say how to save it with ringstep.register_state"
_REPLAY = f"Wrap the env in ringstep.Replay, or {_REGISTER}"


def refusal(what: str, reason: object, remedy: str = _REPLAY) -> BadType:
    return BadType(f"{what} cannot be saved exactly: {reason}. {remedy}.")


def refusal_of(writer: Writer, obj: Any, reason: object, remedy: str = _REPLAY) -> BadType:
    """It names the place of the object in the env."""
    what = f"a {type(obj).__name__}"
    if (path := writer.locator.path_of(obj)) is None:
        return refusal(f"{what} in {type(writer.layers[-1]).__name__}", reason, remedy)
    return refusal(f"{writer.locator.describe(path)}, {what},", reason, remedy)


def check_layer(layer: Any) -> None:
    """Raises unless the attributes of this env or wrapper are all of its state."""
    cls = type(layer)
    if registry.entry_of(cls) is not None:
        return
    if not objects.is_plain(cls) or issubclass(cls, threading.Thread):
        base = next(filter(objects.is_compiled, cls.__mro__[:-1]), threading.Thread)
        raise refusal(cls.__name__, f"a part of its state is in its base class {base.__name__}")
    if name := simulator_used_by(cls):
        raise refusal(cls.__name__, USES_SIMULATOR.format(name))


def _holder_of_an_id(saved: dict[int, tuple[int, Any]]) -> Any:
    """A container with the address of an object, which that object's copy will not have."""
    for _, each in saved.values():
        if type(each) in (dict, list, tuple, set, frozenset):
            items = (*each, *each.values()) if type(each) is dict else each
            if any(type(item) is int and item in saved for item in items):
                return each
    return None


def _renders_mujoco(layer: Any) -> bool:
    own = objects.dict_of(layer)
    names = {cls.__name__ for cls in map(type, own.values()) if is_resource_class(cls)}
    return "Renderer" in names or ("MujocoRenderer" in names and bool(own.get("render_mode")))


def check_env(writer: Writer, records: list[dict[str, Any]]) -> None:
    """Call it once the writer has saved these records of the env's layers."""
    context, name, model = writer.context, type(writer.layers[-1]).__name__, writer.rebuilt_model
    if model is not None and (writer.has_renderer or any(map(_renders_mujoco, writer.layers))):
        reason = "it was made after the env, and a renderer would go on showing another"
        raise refusal_of(writer, model, reason)
    if (scans := context.scans()) is None:
        return
    is_replayed = "replay" in records[-1]
    for reason in context.external.reasons_to_refuse(scans, writer.saved, is_replayed):
        raise refusal(name, reason, f"Keep that state in an attribute of the env, or {_REGISTER}")
    has_registered = writer.has_registered or any("registered" in each for each in records)
    for library in () if is_replayed else scans.whole.foreign:
        if simulators.named(library) or not has_registered:
            raise refusal(name, USES_SIMULATOR.format(library))
    if writer.computed_tensor is not None and scans.running.names & {"backward", "autograd"}:
        reason = "its gradient would not reach the tensors that it came from"
        raise refusal_of(writer, writer.computed_tensor, reason)
    if "id" in scans.whole.builtins and (holder := _holder_of_an_id(writer.saved)) is not None:
        raise refusal_of(writer, holder, "it holds the id() of an object", "Hold the object itself")
