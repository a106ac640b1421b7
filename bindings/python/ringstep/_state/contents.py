"""Which attributes of an env's layers are saved, and how they go back in."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

from ringstep._errors import BadType
from ringstep._state import objects, paths, process, registry, spaces
from ringstep._state.layers import BASIC, Chain
from ringstep._state.names import Names
from ringstep._state.objects import ATOMS
from ringstep._state.reader import Reader
from ringstep._state.writer import Writer

Record = dict[str, Any]
"""One layer. "own": attributes to load. "kept": the names of those to leave, or None for all the
rest. It may have "cells", the variables that its methods close over, and "registered"."""


def writer_for(chain: Chain, known: Names) -> Writer:
    writer = Writer(chain.layers, known)
    for index, layer in enumerate(chain.layers):
        writer.aliases[id(layer)] = "layer", index
        for name, cell in known.cells(type(layer)).items():
            writer.aliases[id(cell)] = "class cell", index, name
    for each, index in chain.transparent:
        writer.aliases[id(each)] = "layer", index
    return writer


def _of_process(own: dict[str, Any]) -> list[str]:
    return [name for name, each in own.items() if type(each) not in ATOMS and process.owns(each)]


def record(chain: Chain, index: int, known: Names) -> Record:
    layer = chain.layers[index]
    cls = type(layer)
    spaces.make_generator(layer)
    own = objects.attributes(layer)
    if "action_space" not in own and isinstance(getattr(cls, "action_space", None), gym.Space):
        own["action_space"] = cls.action_space  # It has a generator, so each env needs its own.
    if (entry := registry.entry_of(cls)) is not None:
        basic = {name: own[name] for name in BASIC if name in own}
        return {"own": basic, "kept": None, "registered": entry[0](layer)}
    for name in chain.kept[index]:
        own.pop(name, None)
    kept = _of_process(own)
    for name in kept:
        del own[name]
    found: Record = {"own": own, "kept": kept}
    if cells := known.cells(cls):
        values = {name: paths.contents_of(cell) for name, cell in cells.items()}
        of_process = _of_process(values)
        found["cells"] = {
            name: each
            for name, each in values.items()
            if each is not paths.MISSING and name not in of_process
        }
    return found


def refusal(what: str, reason: object) -> BadType:
    return BadType(
        f"{what} cannot be saved exactly: {reason}. Wrap the env in ringstep.Replay, or say how "
        "to save it with ringstep.register_state."
    )


def explain(chain: Chain, writer: Writer, error: Exception) -> BadType:
    """The refusal for an error of `writer`."""
    culprit = writer.culprit
    path = writer.path_of(culprit)
    if path is None:
        return refusal(f"a {type(culprit).__name__} in {type(chain.layers[-1]).__name__}", error)
    return refusal(f"{paths.describe(chain.layers, path)}, a {type(culprit).__name__},", error)


def prepare(
    chain: Chain, index: int, saved: Record, reader: Reader, known: Names
) -> Callable[[], None]:
    layer = chain.layers[index]
    if "registered" in saved:
        reader.fill_registered(layer, saved["registered"])
    cells = known.cells(type(layer))

    def load() -> None:
        own = objects.attributes(layer)
        if saved["kept"] is None:
            values = own | saved["own"]
        else:
            kept = (*chain.kept[index], *saved["kept"], *_of_process(own))
            values = saved["own"] | {name: own[name] for name in kept if name in own}
        objects.set_attributes(layer, values)
        for name, value in saved.get("cells", {}).items():
            if name in cells:
                cells[name].cell_contents = value

    return load
