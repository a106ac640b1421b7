"""The script's registered env ids, for a worker: Gymnasium's and PettingZoo's.

A worker imports modules afresh, so they register their ids once more. The script's registry already
has the outcome of those imports, and of whatever the script did afterwards. So its ids are laid
over the worker's at the start, and again after the import of a package or an entry point's module.
"""

import contextlib
import copy
import dataclasses
import importlib
import io
import itertools
import pickle
import sys
import threading
import warnings
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs import registration

from ringstep._checks import user_code
from ringstep._codec import module_paths
from ringstep._errors import BadType
from ringstep._system.interruptions import or_else, unless_it_fails
from ringstep._worker.script import imports

# By a library's module: the function with which make() finds a spec, and its dicts from id to spec.
_LIBRARIES = {
    "gymnasium.envs.registration": ("_find_spec", ["registry"]),
    "pettingzoo.env_registry.registration": ("find_spec", ["aec_registry", "parallel_registry"]),
}
_SPEC_MODULES = ("gymnasium.envs.registration", "pettingzoo.env_registry.spec")
_DEEPEST = 8  # How deep a spec's keywords are followed, since they may contain themselves.


class _Unsent(NamedTuple):
    """In place of a spec that cannot be pickled."""

    summary: str
    reason: str


Entries = dict[str, bytes | int | _Unsent]
"""For each id: a spec's pickle if that is plain data, or else the number that `pack` gave it."""


def find_spec(name: str) -> registration.EnvSpec:
    """As gym.make finds it: the id may name a module to import, and may lack its version."""
    module, _, env_id = name.rpartition(":")
    if module:
        importlib.import_module(module)
    namespace, base, version = registration.parse_env_id(env_id)
    if version is None:
        version = registration.find_highest_version(namespace, base)
    return gym.spec(registration.get_env_id(namespace, base, version))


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
        object.__setattr__(twin, "kwargs", own)  # The dataclass may be frozen.
    return twin


def _summary(value: Any, depth: int = _DEEPEST) -> str:
    """What two processes can compare of a spec that cannot be pickled."""
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    if depth and isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else value
        return f"({','.join(_summary(each, depth - 1) for each in items)})"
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
    # A spec that cannot be sent is an error only if a worker makes an env of it.
    return or_else(lambda: pack(spec), lambda error: _Unsent(_summary(spec), str(error)))


def capture(prepare: Callable[[Any], Any], pack: Callable[[Any], int]) -> bytes:
    """In the caller. Each spec goes through `prepare`, and `pack` numbers those with objects."""
    entries: dict[str, dict[str, Entries]] = {}  # by the library's module and the registry's name
    entry_points = set()
    for module, (_, names) in _LIBRARIES.items():
        for name in names if module in sys.modules else ():
            specs = dict(getattr(sys.modules[module], name))
            own = {env_id: _entry(prepare(spec), pack) for env_id, spec in specs.items()}
            entries.setdefault(module, {})[name] = own
            makers = (getattr(spec, "entry_point", None) for spec in specs.values())
            entry_points |= {each.partition(":")[0] for each in makers if isinstance(each, str)}
    packages = {name for name in list(sys.modules) if "." not in name}
    return pickle.dumps((entries, packages | set(user_code.own_modules()), entry_points))


class _Registry:
    """`live` is the library's dict, which is given the script's ids."""

    def __init__(self, live: dict[str, Any], entries: Entries) -> None:
        self.live, self._entries = live, entries
        self.used: set[str] = set()
        self.unsent = {key: each for key, each in entries.items() if isinstance(each, _Unsent)}
        self.has_packed_specs = False
        plain = {key: pickle.loads(each) for key, each in entries.items() if type(each) is bytes}
        live.update(plain)
        self.drop_others(plain)

    def drop_others(self, kept: Container[str]) -> None:
        """Removes the ids not in `kept`, except one that matches a spec which could not be sent."""
        for env_id, spec in list(self.live.items()):
            unsent = self.unsent.get(env_id)
            if env_id not in kept and not (unsent and unsent.summary == _summary(spec)):
                del self.live[env_id]

    def load_packed_specs(self, load: Callable[[int], Any]) -> None:
        self.has_packed_specs = True
        for env_id, entry in self._entries.items():
            # An id that the initializer has registered overrides the script's.
            if isinstance(entry, int) and env_id not in self.live:
                try:
                    self.live[env_id] = load(entry)
                except Exception as error:  # It is an error only if an env is made of it.
                    reason = f"the script's {env_id} cannot be loaded in a worker: {error!r}"
                    self.unsent[env_id] = _Unsent("", reason)
        in_order = {env_id: self.live[env_id] for env_id in self._entries if env_id in self.live}
        specs = in_order | self.live
        self.live.clear()
        self.live.update(specs)

    def copies(self, of_all: bool) -> dict[str, tuple[Any, Any]]:
        """Each spec with a copy of it: for all ids, or for those that an env has been made of."""
        specs = list(self.live.items())
        return {key: (spec, copy_of(spec)) for key, spec in specs if of_all or key in self.used}

    def refuse_unsent(self, name: object) -> None:
        wanted = str(name).rpartition(":")[2]
        for env_id, unsent in self.unsent.items():
            if env_id not in self.live and wanted in (env_id, env_id.rpartition("-v")[0]):
                raise BadType(unsent.reason)


class ScriptRegistries:
    """In a worker: the script's registries, from now until the process ends."""

    def __init__(self, captured: bytes) -> None:
        self._waiting, self._scripts_modules, self._entry_points = pickle.loads(captured)
        self._registries: list[_Registry] = []
        self._load_spec: Callable[[int], Any] | None = None
        self._thread = threading.get_ident()
        self._repeating: set[int] = set()  # the threads that repeat an import of the script's
        self._adopt_imported()
        imports.watch(self._may_register, self._importing)
        warnings.filterwarnings("ignore", ".*Overriding environment")

    def load_packed_specs(self, load: Callable[[int], Any]) -> None:
        """Adds the specs that are not plain data, which may import the script's modules. Those of
        a library that this worker has not imported are left until it does."""
        self._load_spec = load
        self._adopt_imported()

    def _adopt_imported(self) -> None:
        for module, (look_up, names) in _LIBRARIES.items():
            variables = module_paths.variables_of(module)
            if look_up in variables and (entries := self._waiting.pop(module, None)):
                own = [_Registry(variables[name], entries[name]) for name in names]
                self._registries += own
                variables[look_up] = _noting_use(variables[look_up], own)
        for registry in self._registries:
            if self._load_spec is not None and not registry.has_packed_specs:
                registry.load_packed_specs(self._load_spec)

    def _may_register(self, name: str) -> bool:
        is_package = "." not in name and name not in sys.stdlib_module_names
        is_scripts_submodule = "." in name and name in self._scripts_modules
        return is_package or is_scripts_submodule or name in self._entry_points

    @contextlib.contextmanager
    def _importing(self, name: str) -> Iterator[None]:
        """Undoes an import's changes to the script's ids, if the script has made it too.

        The same goes for an entry point's module. Any other module registers as it would in the
        script, but cannot change an id that an env has been made of, or later envs would differ.
        """
        if (thread := threading.get_ident()) in self._repeating:
            yield
            return
        repeats = name in self._scripts_modules
        keeps_all = repeats or name in self._entry_points
        before = {each: each.copies(keeps_all) for each in self._registries}
        if repeats:
            self._repeating.add(thread)
        try:
            yield
        finally:
            self._repeating.discard(thread)
            for registry, specs in before.items():
                for env_id, (spec, twin) in specs.items():
                    registry.live[env_id] = spec
                    if thread == self._thread:  # On others, an env may have edited it meanwhile.
                        for field in dataclasses.fields(spec):
                            object.__setattr__(spec, field.name, getattr(twin, field.name))
                # The script has removed any further ids, unless another thread registered them.
                if repeats and _is_only_thread():
                    registry.drop_others(specs)
        self._adopt_imported()


def _is_only_thread() -> bool:
    return sum(not each.name.startswith("ringstep") for each in threading.enumerate()) == 1


def _noting_use(look_up: Callable[..., Any], registries: list[_Registry]) -> Callable[..., Any]:
    """Wraps a library's `look_up`, to note which ids are used and to explain an unsent one."""

    def find(*args: Any, **kwargs: Any) -> Any:
        try:
            spec = look_up(*args, **kwargs)
        except Exception:
            for registry, name in itertools.product(registries, (*args, *kwargs.values())):
                registry.refuse_unsent(name)
            raise
        for registry in registries:
            registry.used.add(spec.id)
        return spec

    return find
