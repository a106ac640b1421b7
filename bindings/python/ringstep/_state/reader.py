"""Loads what writer.py has pickled. The tags in this file are frozen: see frozen.py."""

import collections
import contextlib
import functools
import importlib
import importlib.util
import io
import itertools
import marshal
import pickle
import threading
import types
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from ringstep._errors import BadValue
from ringstep._state import (
    buffers,
    constants,
    frozen,
    objects,
    paths,
    registry,
    sets,
    shared_containers,
)
from ringstep._state.definitions import CodeName, Found
from ringstep._state.libraries import itertools_state
from ringstep._state.libraries.all_libraries import LIBRARIES
from ringstep._state.paths import MISSING, Path
from ringstep._state.shared_data import Attachments, Key
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._system import global_generators

# A kept thing that the restored env lacks is made anew if it is one of these.
_INTERCHANGEABLE: dict[str, Callable[[], Any]] = {
    "lock": threading.Lock,
    "RLock": threading.RLock,
    "Condition": threading.Condition,
}


class Reader:
    """Builds new objects and changes none. What would change the env is put in `pending`.

    `attached` has the bytes of the state's attachments. `is_own`: the state was saved from this
    env's predecessor. `common` has what the envs of a worker need find only once.
    """

    def __init__(
        self,
        layers: Sequence[Any],
        context: SnapshotContext,
        attached: Sequence[bytes] = (),
        common: Attachments | None = None,
        is_own: bool = False,
    ) -> None:
        self.pending: list[Callable[[], object]] = []
        self.layers, self.context, self.is_own = layers, context, is_own
        self.finder = paths.Finder(layers)
        self._attached, self._common = attached, common or Attachments()
        if context.captured is None:
            context.captured = buffers.captured_by(layers)
        self._constants: set[int] = set()
        self._proxied: list[Any] = []
        self.pending.append(functools.partial(setattr, context, "proxied", self._proxied))
        self._existing_ids: set[int] = set()

    def loads(self, data: bytes) -> Any:
        return self._loads(data)[0]

    def _loads(self, data: bytes) -> tuple[Any, Any]:
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.reader = self
        obj = unpickler.load()
        for layout in unpickler.load():
            sets.arrange(*layout)
        self.after_loading(unpickler)
        return obj, unpickler

    def after_loading(self, unpickler: Any) -> None:
        """For the readers of earlier versions."""

    def make(self, tag: str, *arguments: Any) -> Any:
        return self.makers[tag](self, *arguments)

    def fill(self, obj: Any, contents: tuple[Any, ...]) -> None:
        self.fillers[contents[0]](self, obj, *contents[1:])

    def attachment(self, reference: int | bytes) -> bytes:
        return self._attached[reference] if isinstance(reference, int) else reference

    @contextlib.contextmanager
    def naming(self, obj: Any) -> Iterator[None]:
        """Puts the object's place in the env before a refusal."""
        try:
            yield
        except BadValue as error:
            starts = (((at,), each) for at, each in enumerate(self.layers))
            path = next((path for path, each in paths.walk(starts) if each is obj), None)
            place = f"a {type(obj).__name__}" if path is None else paths.describe(self.layers, path)
            raise BadValue(f"{place}: {error}") from None

    def _existing(self, path: Path, cls: type) -> Any:
        found = self.finder.follow(path)
        if type(found).__name__ != cls.__name__ or id(found) in self._existing_ids:
            raise BadValue(
                f"the saved env has a {cls.__name__} at {paths.describe(self.layers, path)}, and "
                "this env has none of its own there to load it into; if a reset makes it, reset "
                "first"
            )
        self._existing_ids.add(id(found))
        return found

    @functools.cached_property
    def _one_of_each_class(self) -> dict[str, Any]:
        starts = (((at,), each) for at, each in enumerate(self.layers))
        return {type(each).__name__: each for _, each in paths.walk(starts)}

    def _resource(self, path: Path, what: str) -> Any:
        found = self.finder.follow(path)
        if found is not MISSING and (
            found is None or what in ("shared array", type(found).__name__)
        ):
            return found
        if what in _INTERCHANGEABLE:
            return _INTERCHANGEABLE[what]()
        if what in ("Font", "Sound", "Clock") and what in self._one_of_each_class:
            return self._one_of_each_class[what]  # of another sprite, say
        if found is not MISSING:
            return found
        raise BadValue(
            f"the saved env has a {what} at {paths.describe(self.layers, path)}, which belongs to "
            "its process, and this env has none there; if a reset makes it, reset first"
        )

    def _resource_or(self, path: Path, saved: Any) -> Any:
        found = self.finder.follow(path)
        return saved if found is MISSING else found

    def _new_with(self, cls: type, own: dict[str, Any]) -> Any:
        obj: Any = object.__new__(cls)
        objects.set_attributes(obj, own)
        return obj

    def _fill_dict(self, obj: Any, own: dict[str, Any]) -> None:
        """The env may hold `vars(obj)` as well, so the dict itself becomes the object's."""
        if hasattr(type(obj), "__slots__") or not type(obj).__dictoffset__:
            return objects.set_attributes(obj, own)
        object.__setattr__(obj, "__dict__", own)

    def _exception(self, cls: Any, base: Any, arguments: tuple[Any, ...]) -> Any:
        base.__init__(error := base.__new__(cls, *arguments), *arguments)
        return error

    def _constant(self, owner: type, key: tuple[Any, ...], cls: type, value: bytes) -> Any:
        found = self.context.constants.of(owner).get(key)
        if type(found) is cls and constants.fingerprint(found) == value:
            self._constants.add(id(found))
            return found
        return object.__new__(cls)

    def _fill_unless_constant(self, obj: Any, own: dict[str, Any]) -> None:
        if id(obj) not in self._constants:
            objects.set_attributes(obj, own)

    def find_code(self, name: tuple[Any, ...]) -> Found:
        return self.context.definitions.find_code(CodeName(*name))

    def _function(self, name: tuple[Any, ...], cells: tuple[Any, ...] | None) -> Any:
        code, function = self.find_code(name)
        return types.FunctionType(code, function.__globals__, closure=cells)

    def _plain_function(self, name: tuple[Any, ...], defaults: Any, keywords: Any) -> Any:
        """The env's own if that is the same, since its code may compare functions."""
        code, own = self.find_code(name)
        is_plain = own.__code__ is code and not vars(own) and constants.has_fixed_defaults(own)
        if is_plain and repr((own.__defaults__, own.__kwdefaults__)) == repr((defaults, keywords)):
            return own
        function = self._function(name, None)
        function.__defaults__, function.__kwdefaults__ = defaults, keywords
        return function

    def _function_by_value(self, python: bytes, code: bytes, home: Any, cells: Any) -> Any:
        if python != importlib.util.MAGIC_NUMBER:
            raise BadValue(
                "the saved env was given a function, which only its version of Python can load"
            )
        namespace = vars(importlib.import_module(home)) if isinstance(home, str) else home
        return types.FunctionType(marshal.loads(code), namespace, closure=cells)

    def _whole_array(self, data: bytes, dtype: Any, shape: tuple[int, ...]) -> Any:
        return np.ndarray(shape, dtype, data).copy()

    def _object_view(self, root: Any, start: int, shape: Any, strides: Any) -> Any:
        return np.lib.stride_tricks.as_strided(root.ravel("K")[start:], shape, strides)

    def array(
        self,
        memory: Any,
        offset: int,
        dtype: Any,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None,
        writeable: bool,
        cls: Any,
    ) -> Any:
        if writeable and isinstance(memory, np.ndarray) and not memory.flags.writeable:
            raise BadValue("an array that the saved env could write to is read-only in this env")
        array = np.ndarray(shape, dtype, memory, offset, strides)
        if not writeable:
            array.flags.writeable = False
        return array if cls is None else array.view(cls)

    def _bytes(self, data: bytes, repeats: int) -> buffers.Bytes:
        return np.frombuffer(data * repeats, np.uint8).copy()

    @functools.cached_property
    def _given(self) -> buffers.GivenBytes:
        return buffers.GivenBytes(self.layers, self.context.captured or [])

    def _given_bytes(self, size: int, digest: bytes) -> buffers.Bytes:
        if (found := self._given.find(size, digest)) is None:
            raise BadValue(
                f"the saved env was given an array of {size} bytes, which a snapshot does not "
                "store, and this env has none with the same data; give it the same"
            )
        return found

    def _file_bytes(self, path: str, offset: int, size: int, digest: bytes) -> buffers.Bytes:
        found = buffers.open_file(path, offset, size, digest)
        if found is None and (found := self._given.find(size, digest)) is None:
            raise BadValue(
                f"the saved env had mapped the file {path}, which is gone or has changed"
            )
        return found

    def _shared_bytes(self, key: Key, digest: bytes, attachment: int | bytes) -> buffers.Bytes:
        block = self.context.shared.by_key.get(key)
        if block is not None:
            place = "digest", buffers.address(block.data), len(block.data)
            if (
                self._common.once(place, lambda: buffers.digest(buffers.Block(block.data)))
                == digest
            ):
                return block.data  # type: ignore[no-any-return]
        return self._bytes(self.attachment(attachment), 1)

    def _bulk(self, key: Key, digest: bytes, attachment: int | bytes) -> dict[int, Any]:
        """The objects of a bulky container, by their numbers in its pickle."""
        own = self.context.shared.by_key.get(key)
        packed = (
            None
            if own is None
            else shared_containers.pack(own, self.layers, self.context, self._common)
        )
        if packed is not None and packed.key == digest:
            return self._common.once(("parts", id(own)), lambda: dict(packed.parts.values()))
        return self._loads(self.attachment(attachment))[1].memo.copy()  # type: ignore[no-any-return]

    def _proxy(self, obj: Any) -> Any:
        if isinstance(obj, np.ndarray):  # A view of a simulator's memory has no other holder.
            self._proxied.append(obj)
        return weakref.proxy(obj)

    def _dict_iterator(self, owner: dict[Any, Any], name: str, left: int) -> Any:
        iterator = iter(getattr(dict, name)(owner))
        collections.deque(itertools.islice(iterator, len(owner) - left), 0)
        return iterator

    def _fill_position(self, iterator: Any, index: int) -> None:
        """Twice, since its list is still empty if one of the list's items leads to the iterator."""
        iterator.__setstate__(index)
        self.pending.append(functools.partial(iterator.__setstate__, index))

    def _record(self, array: Any, has_attributes: bool) -> Any:
        return (array.view(np.recarray) if has_attributes else array)[0]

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

    makers: ClassVar[dict[str, Callable[..., Any]]] = {
        "layer": lambda reader, index: reader.layers[index],
        "existing": _existing,
        "kept": _resource,
        "kept or": _resource_or,
        "new": lambda _, cls: object.__new__(cls),
        "new with": _new_with,
        "exception": _exception,
        "class": lambda reader, name: reader.context.definitions.find_class(name, reader.layers),
        "constant": _constant,
        "sentinel": lambda _, module, name: constants.find_sentinel(module, name),
        "module": lambda _, name: importlib.import_module(name),
        "function": _function,
        "plain function": _plain_function,
        "function by value": _function_by_value,
        "cell": lambda _: types.CellType(),
        "class cell": lambda reader, index, name: reader.context.constants.cells(
            type(reader.layers[index])
        )[name],
        "method": lambda _, owner, name: types.MethodType(getattr(type(owner), name), owner),
        "bound": lambda _, function, owner: types.MethodType(function, owner),
        "weak": lambda _, obj, callback=None: (
            weakref.ref(set()) if obj is None else weakref.ref(obj, callback)
        ),
        "proxy": _proxy,
        "dict iterator": _dict_iterator,
        "dict view": lambda _, owner, name: getattr(dict, name)(owner),
        "mapping proxy": lambda _, owner: types.MappingProxyType(owner),
        "global generator": lambda _, name: global_generators.named(name),
        "bits": _bits,
        "seeds": lambda _, state: np.random.SeedSequence(**state),
        "scalar": lambda _, dtype, data: np.frombuffer(data, dtype)[0],
        "record": _record,
        "whole array": _whole_array,
        "object view": _object_view,
        "array": array,
        "array as": lambda _, array, cls: array.view(cls),
        "bytes": _bytes,
        "given bytes": _given_bytes,
        "file bytes": _file_bytes,
        "shared bytes": _shared_bytes,
        "bulk": _bulk,
        **{tag: maker for library in LIBRARIES for tag, maker in library.MAKERS.items()},
    }
    fillers: ClassVar[dict[str, Callable[..., None]]] = {
        "attributes": lambda _, obj, own: objects.set_attributes(obj, own),
        "dict": _fill_dict,
        "unless constant": _fill_unless_constant,
        "globals": _fill_globals,
        "extended": _fill_extended,
        "function": _fill_function,
        "cell": lambda _, cell, contents: setattr(cell, "cell_contents", contents),
        "position": _fill_position,
        "registered": fill_registered,
        **{tag: filler for library in LIBRARIES for tag, filler in library.FILLERS.items()},
    }


class _Unpickler(pickle.Unpickler):
    reader: Reader

    def find_class(self, module: str, name: str) -> Any:
        if module == frozen.__name__:
            return self.reader.make if name == "make" else self.reader.fill
        if module == "itertools":
            return itertools_state.stored_class(name)
        return super().find_class(module, name)

    def persistent_load(self, reference: tuple[dict[int, Any], int]) -> Any:
        """A part of a bulky container."""
        parts, number = reference
        return parts[number]
