"""Pickles what an env holds. reader.py is its other half, and frozen.py has the format."""

import enum
import io
import logging
import pickle
import types
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from ringstep._errors import BadType
from ringstep._state import (
    arrays,
    atari_state,
    buffers,
    mujoco_state,
    names,
    objects,
    paths,
    process,
    registry,
    sets,
    spaces,
)
from ringstep._state.frozen import Call, fill, make
from ringstep._state.objects import Way
from ringstep._state.paths import MISSING, Path

SIMULATORS = {"mujoco": mujoco_state, "atari": atari_state}
_BIT_GENERATORS = (np.random.PCG64, np.random.PCG64DXSM)
_UNNAMED_TYPES = {type(None), type(...), type(NotImplemented)}


def _filled(arguments: tuple[Any, ...], *contents: Any) -> tuple[Any, ...]:
    return make, arguments, contents, None, None, fill


class Writer(pickle.Pickler):
    """For one pickle. Without `attached`, it takes only what can be loaded apart from the env.

    After a failure, `culprit` is the object that could not be saved.
    """

    def __init__(self, layers: Sequence[Any], known: names.Names, attached: bool = True) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, 5)
        self.culprit: Any = None
        self.aliases: dict[int, tuple[Any, ...]] = {}  # by id: the arguments of `make`
        self._layers, self._names, self._attached = layers, known, attached
        self._arrays = arrays.Arrays()
        self._paths: dict[int, tuple[Path, Any]] = {}
        self._walk: Iterator[tuple[Path, Any]] | None = None

    def dumps(self, obj: Any) -> bytes:
        self.dump(obj)
        layouts = []
        if pickle.EMPTY_SET + pickle.MEMOIZE in self._file.getvalue():
            memo: Any = self.memo
            layouts = [sets.layout(each) for _, each in memo.copy().values() if type(each) is set]
        self.dump([each for each in layouts if each is not None])
        return self._file.getvalue()

    def _walked(self) -> Iterator[tuple[Path, Any]]:
        """The env's objects. The walk goes only as far as it has to, and only once."""
        yield from list(self._paths.values())
        if self._walk is None:
            self._walk = paths.walk(((at,), each) for at, each in enumerate(self._layers))
        for found in self._walk:
            self._paths[id(found[1])] = found
            yield found

    def path_of(self, obj: Any) -> Path | None:
        if id(obj) in self._paths:
            return self._paths[id(obj)][0]
        return next((path for path, each in self._walked() if each is obj), None)

    def _place(self, obj: Any) -> Path:
        if not self._attached or (path := self.path_of(obj)) is None:
            raise BadType("it lies where its counterpart in another env cannot be found")
        return path

    def reducer_override(self, obj: Any) -> Any:
        if obj is make or obj is fill:
            return NotImplemented
        cls = type(obj)
        if cls is Call:
            return make, obj.arguments
        if (alias := self.aliases.get(id(obj))) is not None:
            return make, alias
        if issubclass(cls, type):
            return self._class(obj)
        self.culprit = obj
        if (reduce := _BY_CLASS.get(cls)) is not None:
            return reduce(self, obj)
        if issubclass(cls, np.number | np.bool_) and obj.dtype.isbuiltin == 1:
            return make, ("scalar", obj.dtype.str, obj.tobytes())
        return self._instance(obj)

    def _class(self, cls: type) -> Any:
        if cls in _UNNAMED_TYPES or names.is_importable(cls):
            return NotImplemented
        return make, ("class", registry.name_of(cls))

    def _instance(self, obj: Any) -> Any:
        cls: Any = type(obj)
        if (entry := registry.entry_of(cls)) is not None:
            return _filled(("existing", self._place(obj), cls), "registered", entry[0](obj))
        for name, generator in process.global_generators().items():
            if obj is generator:
                return make, ("global generator", name)
        if issubclass(cls, logging.Logger) and logging.getLogger(obj.name) is obj:
            return NotImplemented
        if process.owns(obj) or mujoco_state.is_accessor(cls):
            return make, ("kept", self._place(obj), cls.__name__)
        if issubclass(cls, np.ndarray):
            return self._array(obj) if cls in (np.memmap, np.rec.recarray) else self._object(obj)
        if (way := objects.way_of(cls)) is Way.NONE:
            return self._simulator(obj)
        if way is Way.PICKLE and objects.is_trusted(cls):
            if buffers.is_tensor(obj) and (array := buffers.array_of_tensor(obj)) is not None:
                return make, ("tensor", array)
            return NotImplemented
        self._refuse_simulator(process.simulator_used_by(cls))
        if issubclass(cls, enum.Enum):
            return NotImplemented
        if issubclass(cls, gym.Space | gym.Env):
            spaces.make_generator(obj)
            if issubclass(cls, gym.Space):
                return self._object(obj)
        if (constant := self._constant(obj)) is not None:
            return constant
        if way is Way.PICKLE and "render_mode" not in objects.dict_of(obj):
            return NotImplemented
        return self._object(obj)

    def _object(self, obj: Any) -> Any:
        cls: Any = type(obj)
        own = objects.attributes(obj)
        if (way := objects.way_of(cls)) is Way.NONE:
            return self._simulator(obj)
        if way is not Way.BOTH:
            if not objects.is_plain(cls):
                return NotImplemented
            if "render_mode" in own and self._attached and (path := self.path_of(obj)):
                own["render_mode"] = Call("kept or", (*path, "render_mode"), own["render_mode"])
            return _filled(("new", cls), "attributes", own)
        build, arguments, state, items, pairs = [*obj.__reduce_ex__(5), None, None, None][:5]
        if not hasattr(cls, "__setstate__"):
            state = None  # It is then the attributes.
        contents = "extended", state, None if objects.dict_of(obj) is obj else own
        return build, arguments, contents, items, pairs, fill

    def _simulator(self, obj: Any) -> Any:
        cls = type(obj)
        for tag, module in SIMULATORS.items():
            if module.handles(cls):
                model = obj.model if cls.__name__ == "MjData" else None
                # A model that only its data refers to has no path.
                state = module.save(obj), model and not self.path_of(model) and module.save(model)
                return _filled(("existing", self._place(obj), cls), "simulator", tag, *state)
        if objects.is_plain(cls):
            raise BadType("it stands for something outside Python")
        raise BadType("its state is in compiled code")

    def _constant(self, obj: Any) -> Any:
        """An object that the env's code can name may be compared with `is`."""
        for owner in *map(type, self._layers), type(obj):
            key = self._names.keys(owner).get(id(obj))
            if key is not None and (value := names.fingerprint(obj)) is not None:
                arguments = "constant", owner, key, type(obj), value
                return _filled(arguments, "unless constant", objects.attributes(obj))
        return None

    def _sentinel(self, obj: object) -> Any:
        if (constant := self._constant(obj)) is not None:
            return constant
        place = self._names.sentinel(obj)
        return (make, ("new", object)) if place is None else (make, ("sentinel", *place))

    def _refuse_simulator(self, name: str | None) -> None:
        if name is not None and self._attached:
            raise BadType(f"it uses {name}, which keeps its state outside the env")

    def _module(self, module: types.ModuleType) -> Any:
        self._refuse_simulator(process.simulator_in(module))
        return make, ("module", registry.module_name(module.__name__))

    def _builtin(self, function: Any) -> Any:
        self._refuse_simulator(process.simulator_in(function))
        return NotImplemented

    def _function(self, function: types.FunctionType) -> Any:
        if function.__module__ == "copyreg":
            return NotImplemented
        self._refuse_simulator(process.simulator_used_by(function))
        if names.is_importable(function):
            return NotImplemented
        name = tuple(names.code_name(function.__code__, function.__globals__))
        extras = function.__defaults__, function.__kwdefaults__, vars(function)
        variables = names.own_globals(function, self._layers) if self._attached else {}
        variables = {key: each for key, each in variables.items() if not process.owns(each)}
        if not function.__closure__ and not vars(function) and names.has_fixed_defaults(function):
            return _filled(("plain function", name, *extras[:2]), "globals", variables)
        return _filled(("function", name, function.__closure__), "function", *extras, variables)

    def _cell(self, cell: types.CellType) -> Any:
        contents = paths.contents_of(cell)
        return (make, ("cell",)) if contents is MISSING else _filled(("cell",), "cell", contents)

    def _method(self, method: types.MethodType) -> Any:
        owner, function = method.__self__, method.__func__
        name = getattr(function, "__name__", "")
        if getattr(type(owner), name, None) is function:
            return make, ("method", owner, name)
        if isinstance(owner, type) and getattr(owner, name, None) == method:
            return getattr, (owner, name)
        return make, ("bound", function, owner)

    def _generator(self, generator: np.random.Generator) -> Any:
        return np.random.Generator, (generator.bit_generator,)

    def _bits(self, bits: Any) -> Any:
        """NumPy's own pickle draws a seed from the system as it loads, which is slow."""
        seeds = bits.seed_seq
        if type(seeds) is not np.random.SeedSequence:
            return NotImplemented
        return make, ("bits", bits.state, seeds)

    def _seeds(self, seeds: Any) -> Any:
        return make, ("seeds", seeds.state)

    def _array(self, array: Any) -> Any:
        if not self._attached:
            return arrays.copied(array)
        if (owner := arrays.foreign_owner(array)) is not None:
            if process.owns(array) or registry.entry_of(type(owner)):
                return make, ("kept", self._place(array), "shared array")
            if mujoco_state.may_own(owner):
                start = buffers.address(array)
                for _, each in self._walked():
                    is_mujoco = mujoco_state.handles(type(each))
                    if is_mujoco and (offset := mujoco_state.offset_in(each, start)) is not None:
                        return make, ("mujoco view", each, offset, *arrays.layout(array))
            elif arrays.is_editable(owner) and self.path_of(owner) is not None:
                raise BadType(f"it shares its memory with a {type(owner).__name__}")
        return self._arrays.reduce(array)

    def _proxy(self, proxy: Any) -> Any:
        return make, ("proxy", proxy.__repr__.__self__)

    def _weak(self, reference: weakref.ref[Any]) -> Any:
        return make, ("weak", reference())


_BY_CLASS: dict[type, Any] = {
    np.ndarray: Writer._array,
    np.random.Generator: Writer._generator,
    np.random.SeedSequence: Writer._seeds,
    **dict.fromkeys(_BIT_GENERATORS, Writer._bits),
    object: Writer._sentinel,
    types.FunctionType: Writer._function,
    types.BuiltinFunctionType: Writer._builtin,
    types.MethodType: Writer._method,
    types.CellType: Writer._cell,
    types.ModuleType: Writer._module,
    weakref.ref: Writer._weak,
    **dict.fromkeys(weakref.ProxyTypes, Writer._proxy),
}
