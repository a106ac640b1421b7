"""The script's registered env ids, for a worker: Gymnasium's and PettingZoo's.

A worker imports modules afresh, and at any time, so they register their ids once more. The script's
registry already has the outcome of those imports, and of whatever the script did afterwards. So
while a worker imports a module that the script had, the registry holds scratch copies.
"""

import contextlib
import copy
import dataclasses
import functools
import importlib
import io
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

import gymnasium as gym
from gymnasium.envs import registration

from ringstep._errors import BadType
from ringstep._interruptions import result_or_error, unless_it_fails


class _Library(NamedTuple):
    module: str
    registries: tuple[str, ...]  # that module's dicts from id to spec
    look_up: str  # the function with which its make() finds a spec


_LIBRARIES = {
    "gymnasium": _Library("gymnasium.envs.registration", ("registry",), "_find_spec"),
    "pettingzoo": _Library(
        "pettingzoo.env_registry.registration", ("aec_registry", "parallel_registry"), "find_spec"
    ),
}
_SPEC_MODULES = ("gymnasium.envs.registration", "pettingzoo.env_registry.spec")
_DEEPEST = 8  # A spec's keywords may contain themselves.


class _Unsent(NamedTuple):
    outline: str
    reason: str


Entries = dict[str, bytes | int | _Unsent]
"""For each id: a spec's pickle if that is plain data, or else the number of its parcel."""


def find_spec(name: str) -> registration.EnvSpec:
    """As gym.make finds it: the id may name a module to import, and may lack its version."""
    module, _, env_id = name.rpartition(":")
    if module:
        importlib.import_module(module)
    namespace, base, version = registration.parse_env_id(env_id)
    if version is None:
        version = registration.find_highest_version(namespace, base)
    return gym.spec(registration.get_env_id(namespace, base, version))


def find_spec_for(env: object, name: str) -> registration.EnvSpec:
    """The same, as a function for `apply`."""
    return find_spec(name)


def _with_own_containers(value: Any, depth: int = _DEEPEST) -> Any:
    if depth and type(value) is dict:
        return {key: _with_own_containers(each, depth - 1) for key, each in value.items()}
    if depth and type(value) is list:
        return [_with_own_containers(each, depth - 1) for each in value]
    return value


def copy_of(spec: Any) -> Any:
    """A spec that can be edited. Unlike a deep copy, it shares arrays and other objects."""
    twin = copy.copy(spec)
    if isinstance(keywords := getattr(spec, "kwargs", None), Mapping):
        own = _with_own_containers(dict(keywords.items()))
        object.__setattr__(twin, "kwargs", own)  # It may be frozen.
    return twin


def _outline(value: Any, depth: int = _DEEPEST) -> str:
    """What two processes can compare of a spec that cannot be pickled."""
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    if depth and isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else value
        return f"({','.join(_outline(each, depth - 1) for each in items)})"
    return str(getattr(value, "__qualname__", type(value).__qualname__))


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, obj: object) -> Any:
        if (obj if isinstance(obj, type) else type(obj)).__module__ not in _SPEC_MODULES:
            raise pickle.PicklingError
        return NotImplemented


def _entry(spec: Any, pack: Callable[[Any], int]) -> bytes | int | _Unsent:
    def plain() -> bytes:
        _PlainPickler(file := io.BytesIO()).dump(spec)
        return file.getvalue()

    if data := unless_it_fails(plain, b""):
        return data
    entry = result_or_error(lambda: pack(spec))
    # That it cannot be sent matters only if it is used.
    return _Unsent(_outline(spec), str(entry)) if isinstance(entry, Exception) else entry


def capture(prepare: Callable[[Any], Any], pack: Callable[[Any], int]) -> bytes:
    """In the caller. Each spec goes through `prepare`, and `pack` numbers those with objects."""
    libraries = {
        package: {
            name: {
                env_id: _entry(prepare(spec), pack)
                for env_id, spec in list(getattr(sys.modules[library.module], name).items())
            }
            for name in library.registries
        }
        for package, library in _LIBRARIES.items()
        if library.module in sys.modules
    }
    return pickle.dumps((libraries, list(sys.modules)))


def _refuse(reason: str, /, *args: Any, **kwargs: Any) -> NoReturn:
    raise BadType(reason)


def _refill(registry: dict[str, Any], specs: dict[str, Any]) -> None:
    registry.clear()
    registry.update(specs)


class _Registry:
    """`live` is the library's dict. It holds the envs' specs, or during an import the scratch."""

    def __init__(self, live: dict[str, Any], entries: Entries, spec_class: Any) -> None:
        self.live, self._entries, self._spec_class = live, entries, spec_class
        self.used: set[str] = set()
        # For each spec that could not come, one that says why, and the outline of the script's.
        self._stand_ins: dict[str, tuple[Any, str | None]] = {}
        self._aside: dict[str, Any] = dict(live)  # whichever of the two `live` does not hold
        live.clear()
        for env_id, entry in entries.items():
            if isinstance(entry, bytes):
                self._add(env_id, pickle.loads(entry))
            elif isinstance(entry, _Unsent):
                self._stand_ins[env_id] = self._stand_in(env_id, entry.reason), entry.outline
        self._replace_stand_ins()

    def _add(self, env_id: str, spec: Any) -> None:
        self.live[env_id], self._aside[env_id] = spec, copy_of(spec)

    def _stand_in(self, env_id: str, reason: str) -> Any:
        return self._spec_class(env_id, functools.partial(_refuse, reason))

    def _replace_stand_ins(self) -> None:
        """A spec that could not be sent is good if an import here has registered its like."""
        for env_id, (stand_in, outline) in self._stand_ins.items():
            own = self._aside.get(env_id)
            if self.live.get(env_id, stand_in) is stand_in and own and _outline(own) == outline:
                self._add(env_id, own)

    def load_parcels(self, load: Callable[[int], Any]) -> None:
        for env_id, entry in self._entries.items():
            if isinstance(entry, int) and env_id not in self.live:  # The initializer's come later.
                try:
                    self._add(env_id, load(entry))
                except Exception as error:  # It matters only if it is used.
                    reason = f"the script's {env_id} cannot be loaded in a worker: {error!r}"
                    self._stand_ins[env_id] = self._stand_in(env_id, reason), None
        in_order = {env_id: self.live[env_id] for env_id in self._entries if env_id in self.live}
        _refill(self.live, in_order | self.live)

    def _swap(self) -> None:
        specs, self._aside = self._aside, dict(self.live)
        _refill(self.live, specs)

    def show_scratch(self) -> None:
        for env_id in self.live.keys() - self._aside.keys() - self._stand_ins.keys():
            self._aside[env_id] = copy_of(self.live[env_id])
        self._swap()

    def show_specs(self) -> None:
        self._swap()
        self._replace_stand_ins()

    @contextlib.contextmanager
    def showing_stand_ins(self) -> Iterator[None]:
        """Only make() sees them, so that `if id not in registry: register(id, ...)` works."""
        for env_id, (stand_in, _) in self._stand_ins.items():
            self.live.setdefault(env_id, stand_in)
        try:
            yield
        finally:
            for env_id, (stand_in, _) in self._stand_ins.items():
                if self.live.get(env_id) is stand_in:
                    del self.live[env_id]

    @contextlib.contextmanager
    def keeping_used(self) -> Iterator[None]:
        kept = {env_id: self.live[env_id] for env_id in self.used if env_id in self.live}
        self.live.update({env_id: copy_of(spec) for env_id, spec in kept.items()})
        try:
            yield
        finally:
            self.live.update(kept)


class Adopted:
    """In a worker: the script's registries, from now until the process ends."""

    def __init__(self, captured: bytes) -> None:
        self._waiting: dict[str, dict[str, Entries]]  # by the package, until that is imported
        self._waiting, modules = pickle.loads(captured)
        self._scripts_modules = set(modules)
        self._registries: list[_Registry] = []
        self._incomplete: list[_Registry] = []  # They lack the specs that are in parcels.
        self._load_parcel: Callable[[int], Any] | None = None
        self._repeats = 0  # imports under way that the script has done before
        self._in_new_import = False
        for package in self._waiting.keys() & sys.modules.keys():
            self._adopt(package)
        # Every import ends up here, whatever its loader. A finder would see only its start.
        bootstrap: Any = sys.modules["_frozen_importlib"]
        self._load_module, bootstrap._load_unlocked = bootstrap._load_unlocked, self._import
        warnings.filterwarnings("ignore", ".*Overriding environment")

    def load_parcels(self, load: Callable[[int], Any]) -> None:
        """Adds the specs that are not plain data, which may import the script's modules. Those of
        a library that this worker has not imported are left until it does."""
        self._load_parcel = load
        self._complete_registries()

    def _complete_registries(self) -> None:
        while self._load_parcel is not None and self._incomplete and not self._repeats:
            self._incomplete.pop(0).load_parcels(self._load_parcel)

    def _adopt(self, package: str) -> None:
        library, sent = _LIBRARIES[package], self._waiting.pop(package)
        if (module := sys.modules.get(library.module)) is None:
            return
        own = [_Registry(getattr(module, name), sent[name], module.EnvSpec) for name in sent]
        self._registries += own
        self._incomplete += own
        for registry in own if self._repeats else ():
            registry.show_scratch()

        def look_up(*args: Any, **kwargs: Any) -> Any:
            find = functools.partial(original, *args, **kwargs)
            return find() if self._repeats else self._look_up(own, find)

        if (original := vars(module).get(library.look_up, look_up)) is not look_up:
            setattr(module, library.look_up, look_up)

    def _look_up(self, registries: list[_Registry], find: Callable[[], Any]) -> Any:
        try:
            with contextlib.ExitStack() as stack:
                for registry in registries:
                    stack.enter_context(registry.showing_stand_ins())
                spec = find()
        except Exception as missing:
            if not type(missing).__module__.startswith(tuple(_LIBRARIES)):
                raise  # It comes from an import, which must not run twice.
            # An import here may have registered another id than the script's, as one with a pid.
            with self._repeating(), contextlib.suppress(Exception):
                return find()
            raise
        for registry in registries:
            registry.used.add(spec.id)
        return spec

    def _import(self, spec: Any) -> Any:
        repeated = self._repeats or spec.name in self._scripts_modules
        with self._repeating() if repeated else self._importing_new():
            module = self._load_module(spec)
            if spec.name in self._waiting:
                self._adopt(spec.name)
        self._complete_registries()
        return module

    @contextlib.contextmanager
    def _repeating(self) -> Iterator[None]:
        self._repeats += 1
        for registry in self._registries if self._repeats == 1 else ():
            registry.show_scratch()
        try:
            yield
        finally:
            self._repeats -= 1
            for registry in () if self._repeats else self._registries:
                registry.show_specs()

    @contextlib.contextmanager
    def _importing_new(self) -> Iterator[None]:
        """A module that is new to the script registers as it would there, except that it cannot
        change an id that an env has been made of: the later envs would differ."""
        with contextlib.ExitStack() as stack:
            if not self._in_new_import:
                self._in_new_import = True
                stack.callback(setattr, self, "_in_new_import", False)
                for registry in self._registries:
                    stack.enter_context(registry.keeping_used())
            yield
