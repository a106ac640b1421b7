"""Reasons to refuse a snapshot that lie in no single object."""

import threading
from typing import Any

from ringstep._state import external_state, layer_records, objects, registry, resources
from ringstep._state.layer_records import Record, describe, refusal
from ringstep._state.writer import Writer


def check_layer(layer: Any) -> None:
    cls = type(layer)
    if registry.entry_of(cls) is not None:
        return
    if not objects.is_plain(cls) or issubclass(cls, threading.Thread):
        base = next((each for each in cls.__mro__ if objects.is_compiled(each)), cls)
        base = threading.Thread if base is object else base
        raise refusal(cls.__name__, f"a part of its state is in its base class {base.__name__}")
    if name := external_state.simulator_used_by(cls):
        raise refusal(cls.__name__, f"it uses {name}, which keeps its state outside the env")


def _holder_of_an_id(saved: dict[int, tuple[int, Any]]) -> Any:
    """A container with the address of an object, which that object's copy will not have."""
    for _, each in saved.values():
        if type(each) in (dict, list, tuple, set, frozenset):
            items = (*each, *each.values()) if type(each) is dict else each
            if any(type(item) is int and item in saved for item in items):
                return each
    return None


def _renders(layer: Any) -> bool:
    own = objects.dict_of(layer)
    names = (
        type(each).__name__ for each in own.values() if resources.is_resource_class(type(each))
    )
    return any(
        name == "Renderer" or (name == "MujocoRenderer" and own.get("render_mode"))
        for name in names
    )


def check_env(writer: Writer, records: list[Record]) -> None:
    """Once the writer has saved the env."""
    context, name = writer.context, type(writer.layers[-1]).__name__
    if writer.rebuilt_model is not None and (
        writer.has_renderer or any(map(_renders, writer.layers))
    ):
        reason = "it was made after the env, and a renderer would go on showing another"
        raise refusal(describe(writer, writer.rebuilt_model), reason)
    if (code := context.code()) is None:
        return
    has_registered = writer.has_registered or any("registered" in each for each in records)
    is_replayed = "replay" in records[-1]
    if found := context.external.objection(code, writer.saved, has_registered, is_replayed):
        remedy = (
            layer_records.REPLAY_OR_REGISTER
            if found.replay_helps
            else layer_records.KEEP_OR_REGISTER
        )
        raise refusal(name, found.reason, remedy)
    if writer.graph is not None and code.running.names & {"backward", "autograd"}:
        raise refusal(
            describe(writer, writer.graph),
            "its gradient would not reach the tensors that it came from",
        )
    if "id" in code.whole.builtins and (holder := _holder_of_an_id(writer.saved)) is not None:
        raise refusal(
            describe(writer, holder), "it holds the id() of an object", "Hold the object itself"
        )
