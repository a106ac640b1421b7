"""The iterators of itertools, which have no pickle from Python 3.14 on.

Each is saved as the arguments and the state that its pickle used to have, so `_rebuild` also serves
the stored snapshots that hold such pickles.
"""

import collections
import functools
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from ringstep._state.frozen import make
from ringstep._state.libraries.itertools_fields import NAMES, fields_of, items_of
from ringstep._state.libraries.library import Library, Reducer

_HAD_NO_STATE = {"count", "repeat", "starmap"}


class _Source:
    """Some items, and then the rest of an iterator, whose `__iter__` might start it anew."""

    def __init__(self, rest: Any, first: Iterable[Any] = ()) -> None:
        self.first = collections.deque(first)
        self.rest = rest if hasattr(type(rest), "__next__") else iter(rest)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return self.first.popleft() if self.first else next(self.rest)


def _bare(source: Any) -> Any:
    """Unwraps a _Source that has no items left of its own, or each restore would nest another."""
    while type(source) is _Source and not source.first:
        source = source.rest
    return source


def _describe(iterator: Any) -> tuple[Any, ...]:
    """Its arguments, and then its state if it has one."""
    own = fields_of(iterator)
    source = _bare(own.get("source", ()))
    match type(iterator).__name__:
        case "count":
            return ((own["value"], own["step"]) if "value" in own else (own["small"],),)
        case "repeat":
            return ((own["item"],) if own["left"] < 0 else (own["item"], own["left"]),)
        case "starmap":
            return ((own["function"], source),)
        case "cycle" if "source" in own and not own.get("unpickled"):
            return (source,), (list(own["saved"]), False)
        case "cycle":
            index = -operator.length_hint(source) if "source" in own else own["index"]
            return ((own["saved"][index:] + own["saved"][:index],),)
        case "chain":
            return (), ((source, _bare(own["active"])) if "active" in own else (source,))
        case "islice":
            stop = None if own["stop"] < 0 else own["stop"]
            return (source, own["next"], stop, own["step"]), own["taken"]
        case "accumulate" if own["initial"] is not None:
            return ((_Source(source, [own["initial"]]), own.get("function")),)
        case "accumulate":
            return (source, own.get("function")), *([own["total"]] if "total" in own else [])
        case "zip_longest":
            sources = items_of(own["sources"]) if own["active"] else []
            return tuple(map(_bare, sources)), own["fill"]
        case "product" if own["stopped"]:
            return (((),),)
        case _ if own["stopped"]:
            return (((), 1),)
        case name:
            arguments = own["pools"] if name == "product" else (own["pool"], own["length"])
            if "result" not in own:
                return (arguments,)
            indices = tuple(own["indices"][: len(own["result"])])
            return arguments, ((indices, None) if name == "permutations" else indices)


def advanced(iterator: Any, count: int) -> Any:
    collections.deque(itertools.islice(iterator, count), 0)
    return iterator


def _rebuild(name: str, arguments: tuple[Any, ...], *state: Any) -> Any:
    cls = getattr(itertools, name)
    match name, *state:
        case ["starmap"]:
            return cls(arguments[0], _Source(arguments[1]))
        case ["cycle", (saved, False)]:
            return advanced(cls(_Source(arguments[0], saved)), len(saved))
        case ["cycle", (saved, _)]:  # It has gone round, and its source is what is left of a round.
            return advanced(cls(saved), len(saved) - len(list(arguments[0])))
        case ["chain", (source, *active)]:
            return cls.from_iterable(_Source(source, map(_Source, active)))
        case ["islice", taken]:
            source, start, *rest = arguments
            stop, step = (*rest, None, None)[:2]
            stop = None if stop is None else max(stop - taken, 0)
            return cls(_Source(source), max(start - taken, 0), stop, step)
        case ["accumulate", *total]:
            return advanced(cls(_Source(arguments[0], total), *arguments[1:]), len(total))
        case ["zip_longest", fill]:
            return cls(*map(_Source, arguments), fillvalue=fill)
        case ["product", indices]:
            twin = cls(*(range(len(pool)) for pool in arguments))
        case ["combinations", indices] | ["permutations", (indices, _)]:
            twin, indices = cls(range(len(arguments[0])), arguments[1]), indices[: arguments[1]]
        case _:
            return cls(*arguments)
    # The twin gives the indices of the items that the iterator gives.
    given = next(count for count, each in enumerate(twin, 1) if each == tuple(indices))
    return advanced(cls(*arguments), given)


class _Stored:
    """An iterator from an older Python's snapshot, which calls `__setstate__` on it."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self.arguments = arguments
        self.iterator = getattr(itertools, type(self).__name__)(*arguments, **keywords)

    def __setstate__(self, state: Any) -> None:
        self.iterator = _rebuild(type(self).__name__, self.arguments, state)

    def __next__(self) -> Any:
        return next(self.iterator)


@functools.cache
def stored_class(name: str) -> Any:
    """What a stored pickle gets for `itertools.<name>`."""
    cls = getattr(itertools, name)
    if sys.version_info < (3, 14) or name not in NAMES - _HAD_NO_STATE:
        return cls
    # The base makes it an instance of the real class, and is given nothing to go through.
    empty = ((),) if name in ("accumulate", "chain", "cycle", "product", "zip_longest") else ((), 1)
    members = {"__new__": lambda own, *_, **__: cls.__new__(own, *empty), "__module__": __name__}
    return type(name, (_Stored, cls), members)


def is_named_by_tag(cls: type) -> bool:
    """Whether pickle's own name for this class would load as `stored_class`."""
    return cls.__name__ in NAMES and (cls.__module__ == "itertools" or issubclass(cls, _Stored))


def _reduce(writer: Any, iterator: Any) -> Any:
    if isinstance(iterator, _Stored):
        iterator = iterator.iterator
    return make, ("itertools", type(iterator).__name__, *_describe(iterator))


def _reducer_for(cls: type) -> Reducer | None:
    if cls is _Source:
        return lambda _, source: (make, ("itertools source", source.rest, list(source.first)))
    return _reduce if is_named_by_tag(cls) else None


_MAKERS = {
    "itertools": lambda _, *description: _rebuild(*description),
    "itertools class": lambda _, name: getattr(itertools, name),
    "itertools source": lambda _, rest, first: _Source(rest, first),
}
LIBRARY = Library(_reducer_for, _MAKERS)
