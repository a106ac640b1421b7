"""cloudpickle, except that a class which has been sent once is afterwards sent as a token.

A class from a script or a notebook is pickled by value. Loading such a copy where the class already
exists overwrites its attributes, so a worker's reply must not carry it back to the caller.
"""

import contextlib
import functools
import io
import marshal
import operator
import pickle
import sys
import types
import uuid
import weakref
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

import cloudpickle
from gymnasium import spaces

from ringstep._codec import large_spaces, module_paths
from ringstep._codec.objects import defined_at, subclasses_of

# These hold classes, and the functions that inherited_by_fork() has named.
_classes: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_tokens: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()

Reducer = Callable[[Any], Any]
"""Gives what an object's __reduce__ would, or None to leave the object to the pickler."""


CACHED = type(functools.cache(len))
_DISPATCHING = functools.singledispatch(len).__code__  # type: ignore[attr-defined]


class AllClasses:
    """The `known` of a Pickler whose reader is this same process, and so has every class."""

    def __contains__(self, item: object) -> bool:
        return isinstance(item, type)


def class_of(token: str) -> Any:
    return _classes[token]


def classes_of(tokens: Iterable[str]) -> set[Any]:
    """Those that this process still has."""
    return {cls for token in tokens if (cls := _classes.get(token)) is not None}


def token_of(cls: Any) -> str:
    if cls not in _tokens:
        _register(cls, uuid.uuid4().hex)
    return _tokens[cls]


def has_crossed(cls: type) -> bool:
    """Whether the class has come from another process, or gone to one."""
    return type(cls).__hash__ is not None and cls in _tokens


def _register(cls: Any, token: str) -> None:
    _tokens[cls] = token
    _classes[token] = cls


def inherited_by_fork() -> set[Any]:
    """Gives a token to each class and function that would be pickled by value, and returns them.

    A child that is forked after this has them all, so they are `known` to it.
    """
    found: set[Any] = {
        each
        for each in list(vars(sys.modules["__main__"]).values())
        if type(each) is types.FunctionType and each.__module__ in module_paths.SCRIPT
    }
    found.update(
        cls
        for cls in subclasses_of(object)
        if type(cls).__hash__ is not None
        and (vars(cls).get("__module__") in module_paths.SCRIPT or "<" in cls.__qualname__)
    )
    for each in found:
        token_of(each)
    return found


def _module_of(obj: object) -> str | None:
    """The module that pickle would name for a class, a function or a module."""
    if type(obj) is types.ModuleType:
        name = vars(obj).get("__name__")
        return name if sys.modules.get(str(name)) is obj else None
    if issubclass(type(obj), type | types.FunctionType):
        name = getattr(obj, "__module__", None)
        return name if isinstance(name, str) else None
    return None


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _dispatching(default: Callable[..., Any], registry: dict[type, Callable[..., Any]]) -> Any:
    function = functools.singledispatch(default)
    for cls, each in registry.items():
        function.register(cls, each)
    return function


def _copy_of(function: types.FunctionType) -> types.FunctionType:
    parts = function.__globals__, function.__name__, function.__defaults__, function.__closure__
    clone = types.FunctionType(function.__code__, *parts)
    clone.__kwdefaults__, clone.__qualname__ = function.__kwdefaults__, function.__qualname__
    clone.__module__ = function.__module__
    vars(clone).update(vars(function))
    return clone


@contextlib.contextmanager
def _by_value(name: str) -> Iterator[None]:
    if name in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module := types.ModuleType(name))
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """`known`: the classes that the reader has. `sent` gains each class that it cannot import.

    `reducer` is asked first about each object, and the next two are pickle's. `by_value` says
    whether the reader is unable to import the module of a name. `reader_has_script`: where
    multiprocessing has imported the script into this process, the reader has it too.
    """

    def __init__(
        self,
        known: Container[Any],
        reducer: Reducer | None = None,
        buffer_callback: Callable[[pickle.PickleBuffer], bool] | None = None,
        protocol: int = 5,
        by_value: Callable[[str], bool] | None = None,
        reader_has_script: bool = False,
        file: io.BytesIO | None = None,
    ) -> None:
        self._file = io.BytesIO() if file is None else file
        super().__init__(self._file, protocol=protocol, buffer_callback=buffer_callback)
        self._known, self._reducer, self._by_value = known, reducer, by_value
        imported = module_paths.variables_of("__main__").get("__name__") == "__mp_main__"
        self._names_script = reader_has_script and imported
        # A callback shares large arrays between envs, and a digest's `file` measures their size.
        self._shortens_boxes = buffer_callback is None and file is None
        self._copies: dict[types.FunctionType, types.FunctionType] = {}
        self.sent: dict[str, type] = {}
        self.last_seen: object = None

    def reducer_override(self, obj: object) -> Any:
        self.last_seen = obj
        # First, since even isinstance() would load a lazy module, which changes its class.
        is_lazy = issubclass(type(obj), types.ModuleType) and type(obj) is not types.ModuleType
        if is_lazy and (name := module_paths.name_of(obj)):
            return module_paths.find, (module_paths.places_of(name), name, "")
        if isinstance(obj, types.CodeType):
            # cloudpickle drops the file's name, and a worker's traceback would then show no source.
            return marshal.loads, (marshal.dumps(obj),)
        if type(obj) is types.FunctionType and obj in self._known:
            return class_of, (token_of(obj),)
        if self._reducer is not None and (reduced := self._reducer(obj)) is not None:
            return reduced
        is_box = self._shortens_boxes and issubclass(type(obj), spaces.Box)
        if is_box and (reduced := large_spaces.reduce_box(obj)) is not None:
            return reduced
        if (reduced := self._reduce_for_cloudpickle(obj)) is not None:
            return reduced
        if (module := _module_of(obj)) is None:
            reduced = super().reducer_override(obj)
        elif self._goes_by_value(obj, module):
            with _by_value(module):
                reduced = self._reduce_definition(obj)
        elif (reduced := self._reduce_definition(obj)) is NotImplemented:
            places = module_paths.places_of(module)
            path = "" if type(obj) is types.ModuleType else obj.__qualname__  # type: ignore[attr-defined]
            return (module_paths.find, (places, module, path)) if places else NotImplemented
        if not isinstance(obj, type) or reduced is NotImplemented or obj.__module__ == "builtins":
            return reduced
        self.sent[token_of(obj)] = obj
        return (class_of, (token_of(obj),)) if obj in self._known else reduced

    def _reduce_for_cloudpickle(self, obj: Any) -> Any:
        """What cloudpickle cannot pickle, or would name although the reader lacks it."""
        cls = type(obj)
        if cls is functools.cached_property:  # Before Python 3.12 it holds a lock.
            return cls, (obj.func,), {"attrname": obj.attrname}
        if cls is CACHED and not self._can_name(obj):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        if cls is types.FunctionType and obj.__code__ is _DISPATCHING and not self._can_name(obj):
            return _dispatching, (obj.__wrapped__, dict(obj.registry))
        in_script = (
            cls is types.FunctionType and obj.__globals__.get("__name__") in module_paths.SCRIPT
        )
        if in_script and obj.__module__ not in module_paths.SCRIPT and self._can_name(obj):
            # The script has patched it into a module under that module's name. A copy of it is not
            # found under that name, so cloudpickle sends it by value.
            return operator.getitem, ([self._copies.setdefault(obj, _copy_of(obj))], 0)
        return None

    def _can_name(self, obj: Any) -> bool:
        module = getattr(obj, "__module__", None)
        if module == "__main__" or not isinstance(module, str) or self._goes_by_value(obj, module):
            return False
        return defined_at(module, getattr(obj, "__qualname__", "")) is obj

    def _goes_by_value(self, obj: object, module: str) -> bool:
        if module == "__mp_main__" and module in sys.modules and not self._names_script:
            return type(obj) is not types.ModuleType
        if module == "__main__" or type(sys.modules.get(module)) is not types.ModuleType:
            return False
        if isinstance(obj, type) and has_crossed(obj) and obj in self._known:
            return True
        return self._by_value is not None and self._by_value(module)

    def _reduce_definition(self, obj: object) -> Any:
        """cloudpickle's copy of a class, a function or a module, unless it would only name it."""
        if type(obj) is not types.ModuleType:
            return super().reducer_override(obj)
        reduced = self.dispatch_table[types.ModuleType](obj)
        return NotImplemented if reduced[1] == (obj.__name__,) else reduced

    def dumps(self, obj: object) -> bytes:
        self.dump(obj)
        self.dump(dict(self.sent))  # By now the classes are in the memo, so this only names them.
        return self._file.getvalue()


def loads(
    data: bytes,
    received: set[Any] | None = None,
    buffers: Iterable[Any] = (),
    own_globals: list[dict[str, Any]] | None = None,
) -> Any:
    """`received` gains the classes that came with tokens. A function that came by value has a copy
    of its module's globals, and `own_globals` gains each such copy."""
    unpickler = pickle.Unpickler(io.BytesIO(data), buffers=buffers)
    obj = unpickler.load()
    if received is not None:
        for token, cls in unpickler.load().items():
            _register(cls, token)
            received.add(cls)
    if own_globals is not None:
        memo: Any = unpickler.memo
        functions = [each for each in memo.copy().values() if _came_by_value(each)]
        own_globals += {id(each.__globals__): each.__globals__ for each in functions}.values()
    return obj


def _came_by_value(obj: object) -> bool:
    namespace = obj.__globals__ if type(obj) is types.FunctionType else {}
    return "__name__" in namespace and not module_paths.is_of_module(namespace)
