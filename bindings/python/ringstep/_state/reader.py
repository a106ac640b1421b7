"""Loads what writer.py has pickled. Snapshots store the tags in this file: see frozen.py."""

import functools
import importlib
import importlib.util
import io
import marshal
import pickle
import threading
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ringstep._codec import digests, objects
from ringstep._errors import BadValue
from ringstep._state import (
    buffers,
    constants,
    frozen,
    paths,
    registry,
    sets,
    shared_containers,
)
from ringstep._state.definitions import CodeName, Found
from ringstep._state.libraries import itertools_state
from ringstep._state.libraries.library import all_libraries
from ringstep._state.paths import Path
from ringstep._state.resources import is_resource_class
from ringstep._state.shared_data import Attachments, Key
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._system import global_generators

_LIBRARIES = all_libraries()
# A resource that the restored env lacks is made anew if it is one of these.
_INTERCHANGEABLE: dict[str, Callable[[], Any]] = {
    "lock": threading.Lock,
    "RLock": threading.RLock,
    "Condition": threading.Condition,
}


class RestoreOptions(NamedTuple):
    attachments: Sequence[bytes] = ()  # by the numbers that the state has for them
    cache: Attachments | None = None  # for what the envs of a worker need compute only once
    is_own: bool = False  # The state was saved from the env that this one has replaced.
    takes_keywords: bool = False  # The saved env may have been made with other keywords.


class Reader:
    """Builds new objects and changes none. What would change the env waits for `commit`."""

    version = frozen.VERSION

    def __init__(
        self, layers: Sequence[Any], context: SnapshotContext, options: RestoreOptions
    ) -> None:
        self.layers, self.context, self.options = layers, context, options
        self.locator = paths.Locator(layers)
        self._cache = options.cache or Attachments()
        if context.captured is None:
            context.captured = buffers.captured_by(layers)
        self._constants: set[int] = set()
        self._proxied: list[Any] = []
        self.pending: list[Callable[[], object]] = []
        self._existing_ids: set[int] = set()

    def loads(self, data: bytes) -> Any:
        return self.unpickle(data)[0]

    def unpickle(self, data: bytes) -> tuple[Any, Any]:
        """The object, and the unpickler's memo."""
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.reader = self
        obj = unpickler.load()
        for layout in unpickler.load():
            sets.arrange(*layout)
        return obj, unpickler.memo

    def commit(self) -> None:
        self.context.proxied = self._proxied
        for change in self.pending:
            change()

    def make(self, tag: str, *arguments: Any) -> Any:
        return self.makers[tag](self, *arguments)

    def fill(self, obj: Any, contents: tuple[Any, ...]) -> None:
        self.fillers[contents[0]](self, obj, *contents[1:])

    def attachment(self, reference: int | bytes) -> bytes:
        return self.options.attachments[reference] if isinstance(reference, int) else reference

    def load_later(self, obj: Any, prepare: Callable[..., Any], *arguments: Any) -> None:
        """For an object that the env has already. `prepare(obj, *arguments)` only checks, and
        returns what `commit` is to call. A BadValue from it gets the object's place in the env."""
        try:
            self.pending.append(prepare(obj, *arguments))
        except BadValue as error:
            path = self.locator.path_of(obj)
            place = f"a {type(obj).__name__}" if path is None else self.locator.describe(path)
            raise BadValue(f"{place}: {error}") from None

    def _existing(self, path: Path, cls: type) -> Any:
        found = self.locator.follow(path)
        if type(found).__name__ != cls.__name__ or id(found) in self._existing_ids:
            raise BadValue(
                f"the saved env has a {cls.__name__} at {self.locator.describe(path)}, and "
                "this env has none of its own there to load it into; if a reset makes it, reset "
                "first"
            )
        self._existing_ids.add(id(found))
        return found

    def _resource(self, path: Path, what: str) -> Any:
        found = self.locator.follow(path)
        if found is None or type(found).__name__ == what:
            return found
        if what in _INTERCHANGEABLE:
            return _INTERCHANGEABLE[what]()
        if what in ("Font", "Sound", "Clock"):  # Any will do, such as another sprite's.
            others = reversed(self.locator.instances(is_resource_class))
            found = next((each for each in others if type(each).__name__ == what), found)
        if found is not objects.MISSING:
            return found
        raise BadValue(
            f"the saved env has a {what} at {self.locator.describe(path)}, which belongs to "
            "its process, and this env has none there; if a reset makes it, reset first"
        )

    def _resource_or(self, path: Path, saved: Any) -> Any:
        found = self.locator.follow(path)
        return saved if found is objects.MISSING else found

    def _new(self, cls: type, own: dict[str, Any] | None = None) -> Any:
        obj: Any = object.__new__(cls)
        if own:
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

    def _constant(self, owner: type, key: tuple[Any, ...], cls: type, digest: bytes) -> Any:
        found = self.context.constants.by_key(owner).get(key)
        if type(found) is cls and constants.digest_of(found) == digest:
            self._constants.add(id(found))
            return found
        return object.__new__(cls)

    def _fill_unless_constant(self, obj: Any, own: dict[str, Any]) -> None:
        if id(obj) not in self._constants:
            objects.set_attributes(obj, own)

    def search_code(self, name: tuple[Any, ...]) -> Found | None:
        return self.context.definitions.find_code(CodeName(*name))

    def _code(self, name: tuple[Any, ...]) -> Found:
        if (found := self.search_code(name)) is None:
            raise BadValue(
                f"the saved env holds the function {name[0]}:{name[1]}, and this env has none with "
                "the same code; make both envs alike, or use a def with a name of its own"
            )
        return found

    def _function(self, name: tuple[Any, ...], cells: tuple[Any, ...] | None) -> Any:
        code, function = self._code(name)
        return types.FunctionType(code, function.__globals__, closure=cells)

    def _plain_function(self, name: tuple[Any, ...], defaults: Any, keywords: Any) -> Any:
        """The env's own if that is the same, since its code may compare functions."""
        code, own = self._code(name)
        is_plain = own.__code__ is code and not vars(own) and constants.has_immutable_defaults(own)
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

    def _class_cell(self, index: int, name: str) -> types.CellType:
        return self.context.constants.cells(type(self.layers[index]))[name]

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

    def _shared_bytes(self, key: Key, digest: bytes, attachment: int | bytes) -> Any:
        """The env's own memory if that is equal, so that it stays shared with other envs."""
        if (block := self.context.shared.by_key.get(key)) is not None:
            own = self._cache.once(("digest", block.place), lambda: digests.of_bytes(block.data))
            if own == digest:
                return block.data
        return self._bytes(self.attachment(attachment), 1)

    def _shared_container(self, key: Key, digest: bytes, attachment: int | bytes) -> Any:
        """Its objects, by their numbers in its pickle. They are the env's own if that is equal."""
        if (own := self.context.shared.by_key.get(key)) is not None:
            packed = shared_containers.pack(own, self.layers, self.context, self._cache)
            if packed is not None and packed.key == digest:
                return self._cache.once(("parts", id(own)), lambda: dict(packed.parts.values()))
        return self.unpickle(self.attachment(attachment))[1].copy()

    def _proxy(self, obj: Any) -> Any:
        if isinstance(obj, np.ndarray):  # A view of a simulator's memory has no other holder.
            self._proxied.append(obj)
        return weakref.proxy(obj)

    def _dict_iterator(self, owner: dict[Any, Any], name: str, left: int) -> Any:
        return itertools_state.advanced(iter(getattr(dict, name)(owner)), len(owner) - left)

    def _fill_position(self, iterator: Any, index: int) -> None:
        """Sets it again later, since its list is still empty if an item holds the iterator."""
        iterator.__setstate__(index)
        self.pending.append(functools.partial(iterator.__setstate__, index))

    def _bits(self, state: dict[str, Any], seeds: np.random.SeedSequence) -> Any:
        bits = getattr(np.random, state["bit_generator"])(seeds)
        bits.state = state
        return bits

    def _fill_extended(self, obj: Any, state: Any, own: dict[str, Any] | None) -> None:
        if state is not None:
            obj.__setstate__(state)
        if own is None:  # a dict whose items are its attributes
            object.__setattr__(obj, "__dict__", obj)
        elif state is not None and objects.is_plain(type(obj)):  # What __setstate__ set wins.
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
        "new": _new,
        "exception": _exception,
        "class": lambda reader, name: reader.context.definitions.find_class(name, reader.layers),
        "constant": _constant,
        "sentinel": lambda _, module, name: constants.find_sentinel(module, name),
        "module": lambda _, name: importlib.import_module(name),
        "function": _function,
        "plain function": _plain_function,
        "function by value": _function_by_value,
        "cell": lambda _: types.CellType(),
        "class cell": _class_cell,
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
        "record": lambda _, array, is_record: (array.view(np.recarray) if is_record else array)[0],
        "whole array": lambda _, data, dtype, shape: np.ndarray(shape, dtype, data).copy(),
        "object view": _object_view,
        "array": array,
        "array as": lambda _, array, cls: array.view(cls),
        "bytes": _bytes,
        "given bytes": _given_bytes,
        "file bytes": _file_bytes,
        "shared bytes": _shared_bytes,
        "shared container": _shared_container,
        **{tag: maker for library in _LIBRARIES for tag, maker in library.makers.items()},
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
        **{tag: filler for library in _LIBRARIES for tag, filler in library.fillers.items()},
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
        """A part of a shared container."""
        parts, number = reference
        return parts[number]
