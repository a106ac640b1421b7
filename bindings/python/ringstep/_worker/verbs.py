"""What a caller can ask of one env in its worker, besides stepping it.

The engine's protocol/command.hpp lists each verb's arguments. A `path` is the attribute names that
lead from the outermost wrapper to an object, as a proxy follows them.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym

from ringstep._codec.large_spaces import alike
from ringstep._core import Verb
from ringstep._worker import recorders


def read(target: Any, name: str) -> Any:
    if hasattr(target, "get_wrapper_attr"):
        return target.get_wrapper_attr(name)
    return getattr(target, name)


def _follow(env: Any, path: tuple[str, ...]) -> Any:
    return functools.reduce(read, path, env)


def _layers(env: Any) -> Iterator[Any]:
    yield env
    while isinstance(env, gym.Wrapper):
        env = env.env
        yield env


def has(env: Any, name: str) -> bool:
    try:
        read(env, name)
    except AttributeError:
        return False
    return True


def _call(env: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    found = read(env, name)
    return found(*args, **kwargs) if callable(found) else found


def _invoke(env: Any, path: tuple[str, ...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _follow(env, path)(*args, **kwargs)


def _peek(env: Any, path: tuple[str, ...]) -> tuple[str, Any]:
    found = _follow(env, path)
    # A PettingZoo env is known by its possible_agents.
    if isinstance(found, gym.Env) or hasattr(found, "possible_agents"):
        return "env", None
    return ("method", None) if inspect.isroutine(found) else ("value", found)


def _write(env: Any, value: Any, name: str, path: tuple[str, ...] = ()) -> None:
    target = _follow(env, path)
    if hasattr(target, "set_wrapper_attr"):
        target.set_wrapper_attr(name, value)
    else:
        setattr(target, name, value)


def _is_wrapped(env: Any, wrapper: type | str) -> bool:
    layers = [layer for layer in _layers(env) if isinstance(layer, gym.Wrapper)]
    if not isinstance(wrapper, str):
        return any(isinstance(layer, wrapper) for layer in layers)
    classes = (cls for layer in layers for cls in type(layer).__mro__)
    return any(f"{cls.__module__}:{cls.__qualname__}" == wrapper for cls in classes)


def _describe(env: Any) -> tuple[Any, ...]:
    metadata = dict(getattr(env, "metadata", {}))
    return env.observation_space, env.action_space, metadata, getattr(env, "render_mode", None)


def _compare(
    env: Any, observations: Any, actions: Any, exactly: bool, exact_actions: bool
) -> tuple[str, str] | None:
    """The first of the env's spaces that differs, if any. It is asked once all envs are built.

    The expected spaces may be outlines, or None to leave them out.
    """
    recorders.share_monitor_files(env)
    if observations is not None and not alike(env.observation_space, observations, exactly):
        return "observation", str(env.observation_space)
    if actions is not None and not alike(env.action_space, actions, exact_actions):
        return "action", str(env.action_space)
    return None


VERBS: dict[Verb, Callable[..., Any]] = {
    Verb.GET: read,
    Verb.HAS: has,
    Verb.CALL: _call,
    Verb.INVOKE: _invoke,
    Verb.PEEK: _peek,
    Verb.APPLY: lambda env, function, args, kwargs: function(env, *args, **kwargs),
    Verb.IS_WRAPPED: _is_wrapped,
    Verb.DESCRIBE: _describe,
    Verb.COMPARE: _compare,
}


def run(env: Any, verb: Verb, arguments: tuple[Any, ...], value: Any) -> Any:
    return _write(env, value, *arguments) if verb == Verb.SET else VERBS[verb](env, *arguments)


def name_or_function(verb: Verb, arguments: tuple[Any, ...]) -> Any:
    """What a call runs: the name of a method or a property, a function, or None for neither."""
    if verb == Verb.APPLY:
        # One of ringstep's own functions may wrap the user's.
        wraps = str(getattr(arguments[0], "__module__", "")).startswith("ringstep._")
        return next(filter(callable, arguments[1]), None) if wraps else arguments[0]
    if verb in (Verb.CALL, Verb.SET):
        return arguments[0]
    return arguments[0][-1] if verb == Verb.INVOKE else None


def method_at(env: Any, path: tuple[str, ...]) -> Any:
    """What the path leads to. None if that is a property, whose value may be costly to make."""
    with contextlib.suppress(Exception):  # The call itself will raise the same error.
        owner, name = _follow(env, path[:-1]), path[-1]
        members = (getattr(type(layer), name, None) for layer in _layers(owner))
        if not any(isinstance(each, property) for each in members):
            return read(owner, name)
    return None
