"""Sending env factories to workers."""

import contextlib
import functools
import inspect
import reprlib
import sys
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import gymnasium as gym

from ringstep import _pickling
from ringstep._errors import BadType, BadValue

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
            _pickling.Pickler(()).dumps(value)
        except Exception:
            return f"{reprlib.repr(culprit)}, through `{name}`"
    return reprlib.repr(culprit)


class Factories:
    """Each factory pickled once and on its own, so that no two envs share what it captured."""

    def __init__(
        self, factories: Sequence[EnvFactory], local: bool, settings: dict[str, Any]
    ) -> None:
        self._settings = {**settings, "argv": list(sys.argv), "specs": []}
        self._order = [id(factory) for factory in factories]
        self._pickles: dict[int, bytes] = {}
        known: Container[type] = _pickling.Everything() if local else ()
        classes: list[set[type]] = []
        for index, factory in enumerate(factories):
            if id(factory) in self._pickles:
                continue
            pickler = _pickling.Pickler(known)
            try:
                self._pickles[id(factory)] = pickler.dumps(factory)
            except Exception as error:
                raise BadType(
                    f"env {index}: its factory cannot be sent to a worker, because it refers to "
                    f"{_why_not_pickled(factory, pickler.last_seen)} ({error}). Create that "
                    "object inside the factory."
                ) from error
            classes.append(set(pickler.sent.values()))
        self.sent = set().union(*classes)
        # Every worker has these, and its replacement will too.
        self.known = known if local else set.intersection(*classes)
        for spec in () if local else list(gym.registry.values()):
            pickler = _pickling.Pickler(())
            with contextlib.suppress(Exception):  # It matters only if it is used.
                self._settings["specs"].append(pickler.dumps(spec))
                self.sent.update(pickler.sent.values())

    def config(self, first: int, count: int) -> dict[str, Any]:
        """What PythonEnvs.load gets in the worker of these envs."""
        indices = self._order[first : first + count]
        pickles = {index: self._pickles[index] for index in indices}
        return {**self._settings, "factories": pickles, "indices": indices}
