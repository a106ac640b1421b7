"""Loads what writer.py has pickled. The tags in this file are frozen: see frozen.py."""

import functools
import importlib
import io
import pickle
import threading
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ringstep._errors import BadValue
from ringstep._state import (
    buffers,
    frozen,
    mujoco_state,
    names,
    objects,
    paths,
    process,
    registry,
    sets,
)
from ringstep._state.paths import MISSING, Path
from ringstep._state.writer import SIMULATORS

_LOCKS = {"lock": threading.Lock, "RLock": threading.RLock}


class Reader:
    """Builds new objects and changes none. What would change the env is put in `pending`."""

    def __init__(self, layers: Sequence[Any], known: names.Names) -> None:
        self.pending: list[Callable[[], object]] = []
        self._layers, self._names = layers, known
        if known.given is None:
            known.given = buffers.given(layers)
        self._constants: set[int] = set()
        self._taken_blocks: set[int] = set()
        self._places: dict[int, Path] = {}  # of the existing objects that are loaded, by id

    def loads(self, data: bytes) -> Any:
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.reader = self
        obj = unpickler.load()
        for layout in unpickler.load():
            sets.arrange(*layout)
        return obj

    def make(self, tag: str, *arguments: Any) -> Any:
        return _MAKERS[tag](self, *arguments)

    def fill(self, obj: Any, contents: tuple[Any, ...]) -> None:
        _FILLERS[contents[0]](self, obj, *contents[1:])

    def _describe(self, path: Path) -> str:
        return paths.describe(self._layers, path)

    def _existing(self, path: Path, cls: type) -> Any:
        found = paths.follow(self._layers, path)
        if type(found).__name__ != cls.__name__ or id(found) in self._places:
            raise BadValue(
                f"the saved env has a {cls.__name__} at {self._describe(path)}, and this env has "
                "none of its own there to load it into; if a reset makes it, reset first"
            )
        self._places[id(found)] = path
        return found

    def _kept(self, path: Path, what: str) -> Any:
        if (found := paths.follow(self._layers, path)) is not MISSING:
            return found
        if what in _LOCKS:
            return _LOCKS[what]()
        raise BadValue(
            f"the saved env has a {what} at {self._describe(path)}, which belongs to its process, "
            "and this env has none there; if a reset makes it, reset first"
        )

    def _kept_or(self, path: Path, saved: Any) -> Any:
        found = paths.follow(self._layers, path)
        return saved if found is MISSING else found

    def _constant(self, owner: type, key: tuple[Any, ...], cls: type, value: bytes) -> Any:
        found = self._names.constants(owner).get(key)
        if type(found) is cls and names.fingerprint(found) == value:
            self._constants.add(id(found))
            return found
        return object.__new__(cls)

    def _fill_unless_constant(self, obj: Any, own: dict[str, Any]) -> None:
        if id(obj) not in self._constants:
            objects.set_attributes(obj, own)

    def _function(self, name: tuple[Any, ...], cells: tuple[Any, ...] | None) -> Any:
        code, function = self._names.find_code(names.CodeName(*name), self._layers)
        return types.FunctionType(code, function.__globals__, closure=cells)

    def _plain_function(self, name: tuple[Any, ...], defaults: Any, keywords: Any) -> Any:
        """The env's own if that is the same, since its code may compare functions."""
        code, own = self._names.find_code(names.CodeName(*name), self._layers)
        is_plain = own.__code__ is code and not vars(own) and names.has_fixed_defaults(own)
        if is_plain and repr((own.__defaults__, own.__kwdefaults__)) == repr((defaults, keywords)):
            return own
        function = self._function(name, None)
        function.__defaults__, function.__kwdefaults__ = defaults, keywords
        return function

    def _whole_array(self, data: bytes, dtype: Any, shape: tuple[int, ...]) -> Any:
        return np.ndarray(shape, dtype, data).copy()

    def _object_view(self, root: Any, start: int, shape: Any, strides: Any) -> Any:
        return np.lib.stride_tricks.as_strided(root.ravel("K")[start:], shape, strides)

    def _array(
        self,
        memory: Any,
        offset: int,
        dtype: Any,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None,
        writeable: bool,
        cls: Any,
    ) -> Any:
        if writeable and type(memory) is np.ndarray and not memory.flags.writeable:
            raise BadValue("an array that the saved env could write to is read-only in this env")
        array = np.ndarray(shape, dtype, memory, offset, strides)
        if not writeable:
            array.flags.writeable = False
        return array if cls is None else array.view(cls)

    def _bytes(self, data: bytes, repeats: int) -> buffers.Bytes:
        return np.frombuffer(data * repeats, np.uint8).copy()

    def _given_bytes(self, size: int, digest: bytes) -> buffers.Bytes:
        return buffers.find(self._layers, self._names.given or [], size, digest, self._taken_blocks)

    def _mujoco_view(self, owner: Any, offset: int, *layout: Any) -> Any:
        return self._array(*mujoco_state.memory_at(owner, offset), *layout)

    def _bits(self, state: dict[str, Any], seeds: np.random.SeedSequence) -> Any:
        bits = getattr(np.random, state["bit_generator"])(seeds)
        bits.state = state
        return bits

    def _fill_extended(self, obj: Any, state: Any, own: dict[str, Any] | None) -> None:
        if state is not None:
            obj.__setstate__(state)
        if own is None:  # a dict whose items are its attributes
            object.__setattr__(obj, "__dict__", obj)
        elif state is not None and objects.is_plain(type(obj)):  # Its base class knows best.
            objects.set_attributes(obj, own | objects.attributes(obj))
        elif own:
            objects.set_attributes(obj, objects.attributes(obj) | own)

    def _fill_function(
        self, function: Any, defaults: Any, keywords: Any, own: Any, variables: Any
    ) -> None:
        function.__defaults__, function.__kwdefaults__ = defaults, keywords
        vars(function).update(own)
        self._fill_globals(function, variables)

    def _fill_globals(self, function: Any, variables: dict[str, Any]) -> None:
        self.pending.append(functools.partial(function.__globals__.update, variables))

    def fill_registered(self, obj: Any, state: Any) -> None:
        if (entry := registry.entry_of(type(obj))) is None:
            raise BadValue(
                f"a {type(obj).__name__} was saved by the functions given to "
                "ringstep.register_state; register them here too"
            )
        self.pending.append(functools.partial(entry[1], obj, state))

    def _fill_simulator(self, obj: Any, tag: str, state: Any, models_state: Any) -> None:
        module = SIMULATORS[tag]
        for each, saved in [(obj, state), *([(obj.model, models_state)] if models_state else [])]:
            try:
                module.check(each, saved)
            except BadValue as error:
                raise BadValue(f"{self._describe(self._places[id(obj)])}: {error}") from None
            self.pending.append(functools.partial(module.load, each, saved))


class _Unpickler(pickle.Unpickler):
    reader: Reader

    def find_class(self, module: str, name: str) -> Any:
        if module == frozen.__name__:
            return self.reader.make if name == "make" else self.reader.fill
        return super().find_class(module, name)


_MAKERS: dict[str, Callable[..., Any]] = {
    "layer": lambda reader, index: reader._layers[index],
    "existing": Reader._existing,
    "kept": Reader._kept,
    "kept or": Reader._kept_or,
    "new": lambda _, cls: object.__new__(cls),
    "class": lambda reader, name: reader._names.find_class(name, reader._layers),
    "constant": Reader._constant,
    "sentinel": lambda _, module, name: names.find_sentinel(module, name),
    "module": lambda _, name: importlib.import_module(name),
    "function": Reader._function,
    "plain function": Reader._plain_function,
    "cell": lambda _: types.CellType(),
    "class cell": lambda reader, index, name: reader._names.cells(type(reader._layers[index]))[
        name
    ],
    "method": lambda _, owner, name: types.MethodType(getattr(type(owner), name), owner),
    "bound": lambda _, function, owner: types.MethodType(function, owner),
    "weak": lambda _, obj: weakref.ref(set() if obj is None else obj),
    "proxy": lambda _, obj: weakref.proxy(obj),
    "global generator": lambda _, name: process.global_generators()[name],
    "bits": Reader._bits,
    "seeds": lambda _, state: np.random.SeedSequence(**state),
    "scalar": lambda _, dtype, data: np.frombuffer(data, dtype)[0],
    "whole array": Reader._whole_array,
    "object view": Reader._object_view,
    "array": Reader._array,
    "bytes": Reader._bytes,
    "given bytes": Reader._given_bytes,
    "mujoco view": Reader._mujoco_view,
    "tensor": lambda _, array: importlib.import_module("torch").from_numpy(array),
}
_FILLERS: dict[str, Callable[..., None]] = {
    "attributes": lambda _, obj, own: objects.set_attributes(obj, own),
    "unless constant": Reader._fill_unless_constant,
    "globals": Reader._fill_globals,
    "extended": Reader._fill_extended,
    "function": Reader._fill_function,
    "cell": lambda _, cell, contents: setattr(cell, "cell_contents", contents),
    "registered": Reader.fill_registered,
    "simulator": Reader._fill_simulator,
}
