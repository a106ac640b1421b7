"""The keywords that an env was made with, which a restore must not override unasked."""

import contextlib
import functools
import inspect
import numbers
import reprlib
import types
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from ringstep._checks.fingerprint import Fingerprints
from ringstep._codec import digests, objects
from ringstep._state import spaces
from ringstep._state.layers import Chain

Described = dict[str, tuple[bytes, str]]  # by name: a digest of the value, and a text for messages

_FREE_TO_DIFFER = ("render_mode", "disable_env_checker")


def make_wrapped(make: Callable[..., Any], keywords: dict[str, Any], wrappers: list[Any]) -> Any:
    """make_vec's factory is a partial of this, from which `Keywords` reads the keywords."""
    return functools.reduce(lambda env, wrap: wrap(env), wrappers, make(**keywords))


class _Portable(Fingerprints):
    def _of(self, value: Any, depth: int) -> Any:
        if isinstance(value, numbers.Real):
            return value if isinstance(value, int) and abs(value) > 2**53 else float(value)
        if type(value) is types.FunctionType:
            code = value.__code__  # Its line changes when the script is edited.
            is_lambda = value.__name__ == "<lambda>"
            return (code.co_names, super()._of(code.co_consts, 0)) if is_lambda else value.__name__
        if isinstance(value, np.ufunc | types.BuiltinFunctionType):
            return value.__name__
        if isinstance(value, gym.Space):
            return spaces.signature(value)
        if ("pandas", "NDFrame") in objects.lineage(type(value)):
            return value.shape, value.iloc[:: len(value) // 8 + 1].to_csv()
        found = super()._of(value, depth)
        return sorted(found.items()) if type(found) is dict else found

    def _of_identity(self, value: Any) -> Any:
        return (value if issubclass(type(value), type) else type(value)).__qualname__


def _describe(value: Any) -> tuple[bytes, str]:
    summary = _Portable().of(value)
    is_short = type(value) in objects.ATOMS or isinstance(value, numbers.Real)
    text = reprlib.repr(value) if is_short else f"<{type(value).__name__}>"
    return digests.of_repr(summary), text


class Keywords:
    """`described` is None if they are unknown, as those inside a lambda are."""

    def __init__(self, chain: Chain, factory: Any) -> None:
        given: dict[str, Any] | None = None
        self._maker: Any = None
        if type(factory) is functools.partial:
            if factory.func is make_wrapped:
                self._maker, given = factory.args[:2]
            elif isinstance(factory.func, type):
                self._maker, given = factory.func, factory.keywords
        if not given and not isinstance(self._maker, type):
            given = None
        if (spec := chain.spec) is not None:
            self._maker, given = spec.entry_point, (given or {}) | spec.kwargs
            limits = (objects.dict_of(each).get("_max_episode_steps") for each in chain.layers)
            given["max_episode_steps"] = next(filter(None, limits), None)
        self.described: Described | None = None
        if given is not None:
            self.described = {
                name: _describe(each) for name, each in given.items() if name not in _FREE_TO_DIFFER
            }

    def _default(self, name: str) -> tuple[bytes, str]:
        with contextlib.suppress(Exception):  # Its signature may be unknown, or lack the name.
            maker = load_env_creator(self._maker) if isinstance(self._maker, str) else self._maker
            default = inspect.signature(maker).parameters[name].default
            if default is not inspect.Parameter.empty:
                return _describe(default)
        return b"", "not given"

    def differences(self, saved: Described | None) -> list[str]:
        own = self.described
        if saved is None or own is None or saved == own:
            return []
        pairs = (
            (name, saved.get(name) or self._default(name), own.get(name) or self._default(name))
            for name in sorted(saved.keys() | own.keys())
        )
        return [
            f"{name} was {old[1]}, and is {new[1]}" for name, old, new in pairs if old[0] != new[0]
        ]
