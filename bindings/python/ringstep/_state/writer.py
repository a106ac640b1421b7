"""Pickles what an env holds. reader.py is its other half, and frozen.py has the format.

Each object is saved, left as the restored env has it (resources.py), or refused. `_reducer_for`
decides which, once for each class.
"""

import collections
import copyreg
import gc
import importlib.util
import io
import logging
import marshal
import pickle
import re
import struct
import types
import weakref
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from ringstep._checks.user_code import functions_in
from ringstep._codec import module_paths, objects
from ringstep._errors import BadType
from ringstep._sharing.shared_arrays import foreign_owner
from ringstep._state import (
    arrays,
    constants,
    definitions,
    paths,
    registry,
    resources,
    sets,
    spaces,
)
from ringstep._state.external_state import USES_SIMULATOR, simulator_used_by
from ringstep._state.frozen import Call, fill, filled, make
from ringstep._state.libraries import itertools_state, mujoco_state
from ringstep._state.libraries.library import Reducer, all_libraries
from ringstep._state.paths import Path
from ringstep._state.resources import is_resource
from ringstep._state.saved_types import Strategy, strategy_for
from ringstep._state.shared_data import Attachments
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._system import global_generators

_LIBRARIES = all_libraries()
_UNNAMED_TYPES = {type(None), type(...), type(NotImplemented)}
_SET, _FROZENSET = pickle.EMPTY_SET + pickle.MEMOIZE, pickle.FROZENSET + pickle.MEMOIZE
_RENDERERS = {"Renderer", "MujocoRenderer"}


class Writer(pickle.Pickler):
    """For one pickle. If it is `standalone`, it must load without reference to the env."""

    must_retry = False  # see SharingWriter

    def __init__(
        self,
        layers: Sequence[Any],
        context: SnapshotContext,
        attachments: Attachments,
        standalone: bool = False,
    ) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, 5)
        self.layers, self.context, self.attachments = layers, context, attachments
        self.locator = paths.Locator(layers)
        self.current: Any = None  # after a failure, the object that could not be saved
        self.aliases: dict[int, tuple[Any, ...]] = {}  # by id: the arguments of `make`
        self.in_other_pickles: collections.ChainMap[int, Any] = collections.ChainMap()  # by id
        # What it has met, for refusals.check_env.
        self.computed_tensor: Any = None  # one with a gradient that leads to other tensors
        self.rebuilt_model: Any = None
        self.has_renderer = self.has_registered = False
        self._standalone, self._has_set_of_subclass = standalone, False
        self._arrays = arrays.Arrays(context.shared, self.attachments, self.in_other_pickles)
        self._namespaces: dict[int, dict[str, Any]] = {}
        self._simple_namespaces: list[types.SimpleNamespace] = []
        if context.registry_version != (version := registry.version()):
            context.reducers, context.registry_version = {}, version
        self._reducers = context.reducers

    def dumps(self, obj: Any) -> bytes:
        """Two pickles: the object, and then the order of its sets."""
        self.dump(obj)
        memo: Any = self.memo
        self.saved: dict[int, tuple[int, Any]] = memo.copy()  # by id: its number, and the object
        if (array := self._arrays.overlapping_view()) is not None:
            self.current = array
            raise BadType("it shares a part of its memory with another array or tensor")
        for each in self._simple_namespaces:
            if id(vars(each)) in self.saved:
                self.current = each
                raise BadType("its vars() are held apart from it too")
        data = self._file.getvalue()  # A search of the bytes is faster than one of the objects.
        has_sets = self._has_set_of_subclass or _SET in data or _FROZENSET in data
        saved = self.saved.values() if has_sets else ()
        layouts = [sets.layout(each) for _, each in saved if isinstance(each, set | frozenset)]
        self.dump([each for each in layouts if each is not None])
        return self._file.getvalue()

    def place_of(self, obj: Any) -> Path:
        """For an object that is not rebuilt, but found at the same path in the restored env."""
        if self._standalone or (path := self.locator.path_of(obj)) is None:
            raise BadType("it lies where its counterpart in another env cannot be found")
        return path

    def resource(self, obj: Any) -> Any:
        self.has_renderer |= type(obj).__name__ in _RENDERERS
        return make, ("kept", self.place_of(obj), type(obj).__name__)

    def reducer_override(self, obj: Any) -> Any:
        if obj is make or obj is fill:
            return NotImplemented
        if (alias := self.aliases.get(id(obj))) is not None:
            return make, alias
        cls = type(obj)
        if (reduce := self._reducers.get(cls)) is None:
            reduce = self._reducers[cls] = _reducer_for(cls)
        if reduce is not Writer._class:
            self.current = obj
        return reduce(self, obj)

    def _class(self, cls: type) -> Any:
        if itertools_state.is_named_by_tag(cls):
            return make, ("itertools class", cls.__name__)
        if cls in _UNNAMED_TYPES or definitions.is_importable(cls):
            return NotImplemented
        return make, ("class", self.context.definitions.class_name(cls, self.layers))

    def _registered(self, obj: Any) -> Any:
        self.has_registered = True
        entry: Any = registry.entry_of(type(obj))
        return filled(("existing", self.place_of(obj), type(obj)), "registered", entry[0](obj))

    def _refused(self, obj: Any) -> Any:
        if objects.is_plain(type(obj)):
            raise BadType("it stands for something outside Python")
        raise BadType("its state is in compiled code")

    def _plain(self, obj: Any) -> Any:
        cls: Any = type(obj)
        self._refuse_simulator(cls)
        if (constant := self._constant(obj)) is not None:
            return constant
        own = objects.attributes(obj) if hasattr(cls, "__slots__") else objects.dict_of(obj)
        unsaved = resources.unsaved_attributes(cls)
        has_unsaved = not self._standalone and not unsaved.isdisjoint(own)
        if has_unsaved and (path := self.locator.path_of(obj)):  # It is an env inside the env.
            own = own | {
                name: Call("kept or", (*path, name), own[name] if name == "render_mode" else None)
                for name in unsaved & own.keys()
            }
        if cls.__hash__ not in (object.__hash__, None):
            # It may be a key in a dict that it holds, and so be hashed before it is complete.
            fixed = {name: each for name, each in own.items() if constants.is_immutable(each)}
            return filled(("new", cls, fixed), "dict", own)
        if _takes_a_dict(cls):  # pickle then needs no call into Python to load it.
            return copyreg.__newobj__, (cls,), (None, {"__dict__": own})  # type: ignore[attr-defined]
        return filled(("new", cls), "dict", own)

    def _with_generator(self, obj: Any) -> Any:
        spaces.make_generator(obj)
        is_plain = strategy_for(type(obj)) is Strategy.ATTRIBUTES
        return self._plain(obj) if is_plain else self._extended(obj)

    def _extended(self, obj: Any) -> Any:
        """For a subclass of a listed class, which pickles its own part."""
        self._has_set_of_subclass |= isinstance(obj, set | frozenset)
        build, arguments, state, items, pairs = [*obj.__reduce_ex__(5), None, None, None][:5]
        if not hasattr(type(obj), "__setstate__"):
            state = None  # It is then the attributes.
        own = None if objects.dict_of(obj) is obj else objects.attributes(obj)
        return build, arguments, ("extended", state, own), items, pairs, fill

    def _exception(self, error: BaseException) -> Any:
        """Its own pickle calls its constructor, which may not take the arguments that it has."""
        base = next(each for each in type(error).__mro__ if objects.package_of(each) == "builtins")
        arguments = base.__reduce__(error)[1]  # type: ignore[call-arg]
        own = objects.attributes(error)
        return filled(("exception", type(error), base, arguments), "attributes", own)

    def _constant(self, obj: Any) -> Any:
        for owner in *map(type, self.layers), type(obj):
            key = self.context.constants.keys_by_id(owner).get(id(obj))
            if key is not None and (digest := constants.digest_of(obj)) is not None:
                arguments = "constant", owner, key, type(obj), digest
                return filled(arguments, "unless constant", objects.attributes(obj))
        return None

    def _sentinel(self, obj: object) -> Any:
        if (constant := self._constant(obj)) is not None:
            return constant
        place = self.context.constants.variable_holding(obj)
        return (make, ("new", object)) if place is None else (make, ("sentinel", *place))

    def _refuse_simulator(self, definition: Any) -> None:
        if not self._standalone and (name := simulator_used_by(definition)) is not None:
            raise BadType(USES_SIMULATOR.format(name))

    def _module(self, module: types.ModuleType) -> Any:
        self._refuse_simulator(module)
        return make, ("module", registry.module_name(module.__name__))

    def _builtin(self, function: Any) -> Any:
        if type(function.__self__) is types.ModuleType:
            self._refuse_simulator(function)
        return NotImplemented

    def _decorated(self, wrapper: Any) -> Any:
        """A cached or a compiled function, which is code if its module has it."""
        if definitions.is_importable(wrapper):
            self.context.functions |= {each.__code__: wrapper for each in functions_in(wrapper)}
            return str(wrapper.__qualname__)
        raise BadType("it is a cached or compiled function that no module has by name")

    def _function(self, function: types.FunctionType) -> Any:
        if function.__module__ == "copyreg":
            return NotImplemented
        self._refuse_simulator(function)
        self.context.functions[function.__code__] = function
        if definitions.is_importable(function):
            return NotImplemented
        extras = function.__defaults__, function.__kwdefaults__, vars(function)
        if (name := self.context.definitions.code_name(function)) is None:
            return self._function_by_value(function, extras)
        variables, classes = {}, self.context.initial.layer_classes
        if not self._standalone and constants.has_own_globals(function, classes):
            variables = {
                key: each
                for key, each in constants.globals_of(function).items()
                if not issubclass(type(each), type | types.ModuleType) and not is_resource(each)
            }
        cells = function.__closure__
        if not cells and not vars(function) and constants.has_immutable_defaults(function):
            return filled(("plain function", tuple(name), *extras[:2]), "globals", variables)
        return filled(("function", tuple(name), cells), "function", *extras, variables)

    def _function_by_value(self, function: types.FunctionType, extras: tuple[Any, ...]) -> Any:
        """It came after the env was built, as by set_attr, so a new env will not have its code."""
        namespace, variables = function.__globals__, {}
        home: Any = registry.module_name(namespace.get("__name__"))
        if home == "__main__" or not module_paths.is_of_module(namespace):
            home = self._namespaces.setdefault(id(namespace), {"__name__": home})
            variables = constants.globals_of(function)
        code = importlib.util.MAGIC_NUMBER, marshal.dumps(function.__code__)
        return filled(
            ("function by value", *code, home, function.__closure__), "function", *extras, variables
        )

    def _cell(self, cell: types.CellType) -> Any:
        contents = objects.contents_of(cell)
        return (
            (make, ("cell",))
            if contents is objects.MISSING
            else filled(("cell",), "cell", contents)
        )

    def _method(self, method: types.MethodType) -> Any:
        owner, function = method.__self__, method.__func__
        name = getattr(function, "__name__", "")
        if getattr(type(owner), name, None) is function:
            return make, ("method", owner, name)
        if isinstance(owner, type) and getattr(owner, name, None) == method:
            return getattr, (owner, name)
        return make, ("bound", function, owner)

    def _bits(self, bits: Any) -> Any:
        """NumPy's own pickle draws a seed from the system as it loads, which is slow."""
        seeds = bits.seed_seq
        if type(seeds) is not np.random.SeedSequence:
            return NotImplemented
        return make, ("bits", bits.state, seeds)

    def _scalar(self, scalar: Any) -> Any:
        if scalar.dtype.isbuiltin != 1:
            return NotImplemented
        return make, ("scalar", scalar.dtype.str, scalar.tobytes())

    def _record(self, record: Any) -> Any:
        """An item of a structured array is a view of it."""
        if record.base is None or record.dtype.hasobject or self._standalone:
            return NotImplemented
        return make, ("record", np.frombuffer(record, record.dtype, 1), type(record) is np.record)

    def _array(self, array: Any) -> Any:
        if self._standalone:
            return arrays.copied(array)
        if (owner := foreign_owner(array)) is not None:
            if is_resource(array) or registry.entry_of(type(owner)):
                return make, ("kept", self.place_of(array), "shared array")
            if (view := mujoco_state.reduce_view(self, array, owner)) is not None:
                return view
            arrays.refuse_live_memory(array, owner)
            if isinstance(owner, arrays.EDITABLE) and self.locator.path_of(owner) is not None:
                raise BadType(f"it shares its memory with a {type(owner).__name__}")
        return self._arrays.reduce(array)

    def _array_of_subclass(self, array: Any) -> Any:
        own = objects.attributes(array)
        if (owner := foreign_owner(array)) is not None and not self._standalone:
            arrays.refuse_live_memory(array, owner)
        if isinstance(array, np.memmap):
            own = dict.fromkeys(own)  # They describe the file, which a view of bytes does not have.
        plain = np.ndarray.view(array, np.ndarray)
        return filled(("array as", plain, type(array)), "attributes", own)

    def _simple_namespace(self, namespace: types.SimpleNamespace) -> Any:
        """Its `__dict__` cannot be replaced, so `dumps` refuses if the env holds that too."""
        self._simple_namespaces.append(namespace)
        return types.SimpleNamespace, (), dict(vars(namespace))

    def _weak(self, reference: weakref.ref[Any]) -> Any:
        return make, ("weak", reference(), reference.__callback__)


def _view_of_dict(writer: Writer, view: Any) -> Any:
    [owner] = gc.get_referents(view)
    name = type(view).__name__.partition("_")[2]
    return make, (("dict view", owner, name) if name else ("mapping proxy", owner))


def _iterator_of_dict(writer: Writer, iterator: Any) -> Any:
    """Its own pickle is a list of what remains, which would not follow the dict's values."""
    owners = [each for each in gc.get_referents(iterator) if isinstance(each, dict)]
    name = "items" if "item" in type(iterator).__name__ else "values"
    left = iterator.__length_hint__()
    return (make, ("dict iterator", owners[0], name, left)) if left else NotImplemented


def _iterator_of_list(writer: Writer, iterator: Any) -> Any:
    build, arguments, *position = iterator.__reduce__()
    if not position:
        return NotImplemented
    return build, arguments, ("position", *position), None, None, fill


@objects.per_class
def _takes_a_dict(cls: Any) -> bool:
    has_hooks = any(hasattr(cls, name) for name in ("__slots__", "__setstate__", "__getattr__"))
    return (
        not has_hooks
        and cls.__new__ is object.__new__
        and cls.__setattr__ is object.__setattr__
        and cls.__getattribute__ is object.__getattribute__
        and cls.__dictoffset__ != 0
    )


def _logger(writer: Writer, logger: logging.Logger) -> Any:
    return NotImplemented if logging.getLogger(logger.name) is logger else writer.resource(logger)


_BY_CLASS: dict[type, Reducer] = {
    Call: lambda _, call: (make, call.arguments),
    np.ndarray: Writer._array,
    **dict.fromkeys((np.void, np.record), Writer._record),
    np.random.Generator: lambda _, generator: (np.random.Generator, (generator.bit_generator,)),
    np.random.SeedSequence: lambda _, seeds: (make, ("seeds", seeds.state)),
    **dict.fromkeys((np.random.PCG64, np.random.PCG64DXSM), Writer._bits),
    object: Writer._sentinel,
    types.FunctionType: Writer._function,
    types.BuiltinFunctionType: Writer._builtin,
    type(re.compile("").match): Writer._builtin,  # a subclass of it, which has no public name
    types.MethodType: Writer._method,
    types.CellType: Writer._cell,
    types.SimpleNamespace: Writer._simple_namespace,
    types.ModuleType: Writer._module,
    struct.Struct: lambda _, packer: (struct.Struct, (packer.format,)),
    weakref.ref: Writer._weak,
    **dict.fromkeys(
        weakref.ProxyTypes, lambda _, proxy: (make, ("proxy", proxy.__repr__.__self__))
    ),
    **dict.fromkeys(map(type, ({}.keys(), {}.values(), {}.items())), _view_of_dict),
    **dict.fromkeys((type(iter({}.values())), type(iter({}.items()))), _iterator_of_dict),
    **dict.fromkeys((type(iter([])), type(reversed([]))), _iterator_of_list),
    types.MappingProxyType: _view_of_dict,
}


def _reducer_for(cls: type) -> Reducer:
    if issubclass(cls, type):
        return Writer._class
    if registry.entry_of(cls) is not None:
        return Writer._registered
    if (reduce := _BY_CLASS.get(cls)) is not None:
        return reduce
    if issubclass(cls, logging.Logger):
        return _logger
    if (by_class := resources.is_resource_class(cls)) is True:
        return Writer.resource
    save = _saver_for(cls)
    if by_class is None:
        return lambda writer, obj: writer.resource(obj) if is_resource(obj) else save(writer, obj)
    if cls not in map(type, global_generators.instances().values()):
        return save

    def save_generator(writer: Writer, obj: Any) -> Any:
        name = global_generators.name_of(obj)
        return save(writer, obj) if name is None else (make, ("global generator", name))

    return save_generator


def _saver_for(cls: type) -> Reducer:
    for library in _LIBRARIES:
        if (reduce := library.reducer_for(cls)) is not None:
            return reduce
    strategy = strategy_for(cls)
    added = (base for base in cls.__mro__ if objects.package_of(base) not in ("builtins", "numpy"))
    adds_attributes_only = not any(map(objects.is_compiled, added))
    if issubclass(cls, np.number | np.bool_) and strategy is Strategy.PICKLE:
        return Writer._scalar
    if issubclass(cls, np.ndarray) and adds_attributes_only and strategy is not Strategy.PICKLE:
        return Writer._array_of_subclass
    if issubclass(cls, BaseException) and adds_attributes_only:
        return Writer._exception
    if hasattr(cls, "cache_clear") or ("numba", "Dispatcher") in objects.lineage(cls):
        return Writer._decorated
    if issubclass(cls, gym.Space | gym.Env) and strategy is not Strategy.REFUSED:
        return Writer._with_generator
    if strategy is Strategy.PICKLE:
        return lambda writer, obj: NotImplemented
    if strategy is Strategy.BOTH:
        return Writer._extended
    return Writer._plain if strategy is Strategy.ATTRIBUTES else Writer._refused
