"""Sending env factories to workers."""

import contextlib
import copy
import dataclasses
import dis
import functools
import inspect
import pickle
import pkgutil
import random
import reprlib
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ringstep._checks import user_code
from ringstep._codec import module_paths, pickling
from ringstep._errors import BadType, BadValue
from ringstep._sharing import object_server, shared_arrays, shared_objects
from ringstep._sharing.captured_arrays import CapturedArrays
from ringstep._system import global_generators
from ringstep._system.interruptions import or_else, unless_it_fails
from ringstep._worker.script import registries, variable_capture

EnvFactory = Callable[[], Any]


def check_factories(env_fns: Any) -> list[EnvFactory]:
    if callable(env_fns) or not hasattr(env_fns, "__iter__") or isinstance(env_fns, str):
        raise BadType(f"env_fns must be a list of functions that make envs, not {env_fns!r}")
    factories = list(env_fns)
    if not factories:
        raise BadValue("env_fns is empty")
    for index, factory in enumerate(factories):
        if isinstance(factory, gym.Env) or not callable(factory):
            raise BadType(
                f"env {index}: env_fns needs a function that makes an env, and has "
                f"{reprlib.repr(factory)}. Write `lambda: MyEnv(...)` or `lambda: gym.make(...)` "
                "in place of the env itself."
            )
    return factories


def _captured(factory: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(factory, functools.partial):
        yield from factory.keywords.items()
        for part in (factory.func, *factory.args):
            yield from _captured(part)
    elif inspect.isfunction(factory):
        with contextlib.suppress(ValueError):
            variables = inspect.getclosurevars(factory)
            yield from {**variables.globals, **variables.nonlocals}.items()


def _why_not_pickled(factory: EnvFactory, culprit: object) -> str:
    for name, value in _captured(factory):
        try:
            pickling.Pickler((), buffer_callback=lambda buffer: False).dumps(value)
        except Exception:
            return f"{reprlib.repr(culprit)}, through `{name}`"
    return reprlib.repr(culprit)


def _sets_a_global_for_a_class(obj: Any) -> bool:
    """Whether it is a function of the script's that assigns what one of its classes reads."""
    if not inspect.isfunction(obj) or obj.__module__ not in module_paths.SCRIPT:
        return False
    stored = {each.argval for each in dis.get_instructions(obj) if each.opname == "STORE_GLOBAL"}
    classes = [each for each in obj.__globals__.values() if stored and inspect.isclass(each)]
    methods = [each for cls in classes for each in vars(cls).values() if inspect.isfunction(each)]
    own = [each for each in methods if each.__globals__ is obj.__globals__]
    return any(not stored.isdisjoint(each.__code__.co_names) for each in own)


class WorkerAccess(NamedTuple):
    """What a pool's workers can have of the caller's, other than by copying."""

    classes: bool = False  # They run in the caller.
    memory: bool = False  # They are on this machine.
    inheritance: bool = False  # multiprocessing starts them.


class _Pickled(NamedTuple):
    data: bytes
    buffers: list[int]  # by their indices in CapturedArrays
    classes: set[type]
    inherited: dict[int, Any]


class Factories:
    """Each factory pickled once and on its own, so that no two envs share what it captured."""

    def __init__(
        self,
        factories: Sequence[EnvFactory],
        initializer: Callable[[], object] | None,
        access: WorkerAccess,
    ) -> None:
        self._access = access
        self._lacks_script = not (access.classes or access.inheritance)
        self._has_no_file = functools.cache(module_paths.has_no_file)
        self._shared: list[Any] = []  # A replacement for a worker will ask for them too.
        self.arrays = CapturedArrays()
        self._order = [id(factory) for factory in factories]
        self._pickles: dict[int, _Pickled] = {}
        for index, factory in enumerate(factories):
            if id(factory) not in self._pickles:
                self._pickles[id(factory)] = self._pack(factory, f"env {index}: its factory")
        classes = [pickled.classes for pickled in self._pickles.values()]
        # Every worker has these, and its replacement will too.
        self.known: Container[Any] = (
            pickling.AllClasses() if access.classes else set.intersection(*classes)
        )
        self._initializer = initializer and self._pack(initializer, "initializer")
        self._specs: list[_Pickled] = []
        self._registries = self._variables = None
        if self._lacks_script:  # Workers then need its env ids, and its modules' variables.
            self._registries = registries.capture(self._with_entry_point, self._pack_spec)
            self._capture = variable_capture.VariableCapture(access.memory)
            self._variables = self._capture.capture(), variable_capture.open_files()
        self._places = {} if access.classes else module_paths.capture(user_code.own_modules())
        pickles = [*self._pickles.values(), *self._specs, *filter(None, [self._initializer])]
        self.sent: set[Any] = set().union(*(pickled.classes for pickled in pickles))
        self.arrays.store()

    def _with_entry_point(self, spec: Any) -> Any:
        """The spec with its entry point in place of the name, if a worker cannot import that."""
        name = getattr(spec, "entry_point", None)
        module = name.partition(":")[0] if isinstance(name, str) else ""
        if module not in module_paths.SCRIPT and not self._has_no_file(module):
            return spec
        return unless_it_fails(  # Making the env will say what is wrong.
            lambda: dataclasses.replace(spec, entry_point=pkgutil.resolve_name(str(name))), spec
        )

    def _pack_spec(self, spec: Any) -> int:
        self._specs.append(self._pack(spec, f"the registered {spec.id}"))
        return len(self._specs) - 1

    def _pack(self, obj: Any, role: str) -> _Pickled:
        buffers: list[int] = []
        inherited: dict[int, Any] = {}

        def keep_in_pickle(buffer: pickle.PickleBuffer) -> bool:
            index = self.arrays.add(buffer) if self._access.memory else None
            buffers.extend(() if index is None else [index])
            return index is None

        known = pickling.AllClasses() if self._access.classes else ()
        reducer = functools.partial(self._reduce, inherited=inherited)
        by_value = None if self._access.classes else self._has_no_file
        has_script = self._access.inheritance
        pickler = pickling.Pickler(known, reducer, keep_in_pickle, 5, by_value, has_script)

        def refuse(error: Exception) -> NoReturn:
            raise BadType(
                f"{role} cannot be sent to a worker, because it refers to "
                f"{_why_not_pickled(obj, pickler.last_seen)} ({error}). Create that "
                "object inside the factory, or let workers inherit it: ringstep.AsyncVectorEnv "
                'with context="fork" does.'
            ) from error

        data = or_else(lambda: pickler.dumps(obj), refuse)
        return _Pickled(data, buffers, set(pickler.sent.values()), inherited)

    def _reduce(self, obj: Any, inherited: dict[int, Any]) -> Any:
        if self._access.classes and _sets_a_global_for_a_class(obj):
            self._shared.append(obj)  # The script's classes read the real globals, not a copy's.
            return pickling.class_of, (pickling.token_of(obj),)
        if not self._access.inheritance and type(obj) in (random.Random, np.random.RandomState):
            # As after `from random import random`. A copy would be one stream for all envs.
            name = global_generators.name_of(obj)
            if name is not None:
                return global_generators.named, (name,)
        spec = self._with_entry_point(obj) if type(obj) is EnvSpec and self._lacks_script else obj
        if spec is not obj:
            return copy.copy, (spec,)
        if shared_objects.needs_inheritance(obj) and not self._access.inheritance:
            raise TypeError("multiprocessing passes it only to a process that it starts")
        # A manager's proxy can be pickled, but takes its manager's key only to a new process.
        if shared_objects.needs_inheritance(obj) or (
            self._access.inheritance and shared_objects.is_managers_proxy(obj)
        ):
            inherited[id(obj)] = obj
            return shared_objects.find_inherited, (id(obj),)
        # A drop-in that does not fork copies such an array, as its original does.
        is_view = not self._access.inheritance and shared_arrays.is_shared(obj)
        if is_view or shared_objects.is_handle(obj):
            if not self._access.memory:
                raise TypeError(
                    "processes share it, and another machine can have only a copy; capture a "
                    "copy if that will do"
                )
            self._shared.append(obj)
            return (
                shared_arrays.reduce(obj)
                if is_view and not self._access.classes
                else object_server.reduce(obj)
            )
        return self.arrays.reduce(obj) if self._access.memory else None

    def _for_envs(self, first: int, count: int) -> dict[int, _Pickled]:
        return {key: self._pickles[key] for key in self._order[first : first + count]}

    def inherited(self, first: int, count: int) -> dict[int, Any]:
        """What multiprocessing must pass to the worker of these envs."""
        pickles = [*self._for_envs(first, count).values(), *filter(None, [self._initializer])]
        return {key: obj for pickled in pickles for key, obj in pickled.inherited.items()}

    def config(self, first: int, count: int) -> dict[str, Any]:
        """For ringstep._worker.loading in the worker of these envs."""

        def plain(pickled: _Pickled) -> tuple[bytes, list[tuple[int, int]]]:
            return pickled.data, [self.arrays.places[index] for index in pickled.buffers]

        return {
            "factories": {key: plain(each) for key, each in self._for_envs(first, count).items()},
            "order": self._order[first : first + count],
            "initializer": self._initializer and plain(self._initializer),
            "places": self._places,
            "registries": self._registries,
            "variables": self._variables,
            "specs": [plain(each) for each in self._specs],
            "arrays": (self.arrays.handle, self.arrays.size),
        }
