"""The part of the value codec that needs Python: types beyond the plain ones."""

import enum
import pkgutil
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from ringstep._codec import pickling, rewards
from ringstep._codec.objects import defined_at, per_class


def _import(name: str) -> Any:
    """Looked up each time, since the module may have been loaded again."""
    return defined_at(*name.split(":")) or pkgutil.resolve_name(name)


@per_class
def importable_name(cls: type) -> str | None:
    module, name = cls.__module__, cls.__qualname__
    return f"{module}:{name}" if module != "__main__" and defined_at(module, name) is cls else None


def _describe_dtype(dtype: np.dtype[Any]) -> str:
    # The character tells longlong from long; the string has the byte order, length and unit.
    return dtype.char if dtype.isnative and dtype.kind in "iufc" else dtype.str


def _reduce_numpy(obj: Any) -> tuple[str, Any] | None:
    if obj.dtype == object:
        # Lazily tested, so that an array of opaque objects is given up on at its first.
        if all(type(item).__module__ in ("builtins", "numpy") for item in obj.flat):
            return "objects", (obj.shape, obj.ravel().tolist())
        return None
    if obj.dtype.kind not in "biufcmMSU":
        return None
    if isinstance(obj, np.str_ | np.bytes_):
        return "numpy text", obj.item()
    shape = obj.shape if isinstance(obj, np.ndarray) else None
    return "numpy", (_describe_dtype(obj.dtype), shape, obj.tobytes())


def _rebuild_numpy(parts: tuple[str, tuple[int, ...] | None, bytes]) -> Any:
    dtype, shape, data = parts
    flat = np.frombuffer(data, dtype).copy()
    return flat[0] if shape is None else flat.reshape(shape)


def _rebuild_objects(parts: tuple[tuple[int, ...], list[Any]]) -> Any:
    shape, items = parts
    return np.fromiter(items, object, len(items)).reshape(shape)


_DEFAULTS = (None, int, float, bool, str, list, dict, set)


def _reduce_defaultdict(items: defaultdict[Any, Any]) -> tuple[str, Any] | None:
    if items.default_factory not in _DEFAULTS:
        return None
    return "defaultdict", (_DEFAULTS.index(items.default_factory), dict(items))


_REDUCERS: dict[type, Callable[[Any], tuple[str, Any] | None]] = {
    int: lambda number: ("int", hex(number)),
    str: lambda text: ("str", text.encode(errors="surrogatepass")),
    complex: lambda number: ("complex", (number.real, number.imag)),
    set: lambda items: ("set", list(items)),
    frozenset: lambda items: ("frozenset", list(items)),
    OrderedDict: lambda items: ("OrderedDict", dict(items)),
    Counter: lambda items: ("Counter", dict(items)),
    defaultdict: _reduce_defaultdict,
    np.ndarray: _reduce_numpy,
}

_REBUILDERS: dict[str, Callable[[Any], Any]] = {
    "int": lambda text: int(text, 16),
    "str": lambda data: data.decode(errors="surrogatepass"),
    "complex": lambda parts: complex(*parts),
    "set": set,
    "frozenset": frozenset,
    "OrderedDict": OrderedDict,
    "Counter": Counter,
    "defaultdict": lambda parts: defaultdict(_DEFAULTS[parts[0]], parts[1]),
    "numpy": _rebuild_numpy,
    "numpy text": lambda text: (np.str_ if isinstance(text, str) else np.bytes_)(text),
    "objects": _rebuild_objects,
}


class Hooks:
    """What the C++ codec calls on either side. `known`: by-value classes the other side has."""

    pickles_deep_infos = False  # rather than refusing one that is cyclic or nested too deeply
    # The drop-ins use the default, as their originals do: until Python 3.13 it is 4, in which a
    # read-only array becomes writable.
    protocol = 5
    reward_shape: rewards.Shape | None = None  # set once the envs give one they did not declare

    def __init__(self, known: Container[Any] = ()) -> None:
        self.known = known

    def reduce(self, obj: object) -> tuple[str, Any] | None:
        """A token and plain data to rebuild `obj` from, or None if it is opaque."""
        cls = type(obj)
        if reducer := _REDUCERS.get(cls):
            return reducer(obj)
        if isinstance(obj, np.generic) and cls.__module__ == "numpy":
            return _reduce_numpy(obj)
        data: Any
        if isinstance(obj, enum.Enum):
            data = obj.value if isinstance(obj, enum.Flag) else obj.name
        elif isinstance(obj, tuple) and hasattr(cls, "_make"):
            data = tuple(obj)
        else:
            return None
        name = f"#{pickling.token_of(cls)}" if cls in self.known else importable_name(cls)
        return (name, data) if name else None

    def rebuild(self, token: str, data: Any) -> Any:
        if rebuilder := _REBUILDERS.get(token):
            return rebuilder(data)
        cls: Any = pickling.class_of(token[1:]) if token[0] == "#" else _import(token)
        if isinstance(data, tuple):
            return cls._make(data)
        return cls[data] if isinstance(data, str) else cls(data)

    def reshape_rewards(self, rows: Any, given: dict[int, Any], env_ids: Any) -> Any:
        if self.reward_shape is None:
            self.reward_shape = next(iter(given.values())).shape
        return rewards.reshaped(rows, given, self.reward_shape, env_ids)

    def dumps(self, obj: object) -> bytes:
        return pickling.Pickler(self.known).dumps(obj)

    def loads(self, data: bytes) -> Any:
        return pickling.loads(data)
