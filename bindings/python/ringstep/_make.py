"""`make_vec`: many copies of one env."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from ringstep._errors import BadType, BadValue
from ringstep._factories import EnvFactory
from ringstep._options import PoolKeywords, PoolOptions, autoreset_mode_of, whole_number
from ringstep._pool import NativePool
from ringstep._vector_env import ObservationMode, ShmVectorEnv, check_observation_mode, check_spaces

Wrappers = Sequence[Callable[[gym.Env[Any, Any]], gym.Env[Any, Any]]]
EnvName = str | os.PathLike[str] | EnvSpec | Callable[..., Any] | list[str]


def native_name(env: EnvName) -> str | list[str] | None:
    """The id, path or command of a native env; None for a Python one."""
    if isinstance(env, list) and env and all(isinstance(part, str | os.PathLike) for part in env):
        return [os.fspath(part) for part in env]
    if isinstance(env, os.PathLike):
        return os.path.abspath(env)
    if isinstance(env, str) and (
        env.startswith(("ringstep/", "/", "./", "../")) or env.endswith(".so")
    ):
        return env
    return None


def _build(make: Callable[..., Any], keywords: dict[str, Any], wrappers: Wrappers) -> Any:
    return functools.reduce(lambda env, wrap: wrap(env), wrappers, make(**keywords))


def python_factory(env: Any, keywords: dict[str, Any], wrappers: Wrappers = ()) -> EnvFactory:
    if isinstance(env, str | EnvSpec):
        # The spec itself travels, so that one which cannot be pickled is named as the cause.
        env = functools.partial(
            gym.make, gym.registry.get(env, env) if isinstance(env, str) else env
        )
    if isinstance(env, gym.Env) or not callable(env):
        raise BadType(
            f"make_vec needs an id, a plug-in's path or a function that makes an env, not {env!r}. "
            "In place of an env, pass its class or `lambda: MyEnv(...)`."
        )
    return functools.partial(_build, env, keywords, list(wrappers))


def make_vec(
    env: EnvName,
    num_envs: int = 1,
    *,
    wrappers: Wrappers | None = None,
    autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
    observation_mode: ObservationMode = "same",
    **kwargs: Any,
) -> ShmVectorEnv:
    """Makes `num_envs` copies of `env`, each inside `wrappers`.

    `env` is a Gymnasium id or spec, a function that makes an env, a built-in id such as
    "ringstep/CartPole-v1", a plug-in's path, or the command (a list) of a program that calls
    ringstep_serve. Keywords other than the pool's options (see ShmVectorEnv) go to the env.
    """
    count = whole_number("num_envs", num_envs, least=1)
    options = {name: kwargs.pop(name) for name in PoolKeywords.__annotations__ if name in kwargs}
    if (name := native_name(env)) is not None:
        if wrappers:
            raise BadValue("a native env takes no wrappers; put vector wrappers on the result")
        check_observation_mode(observation_mode)
        mode = autoreset_mode_of(autoreset_mode)
        pool = NativePool(name, count, kwargs, PoolOptions(**options))
        with pool.close_on_error():
            check_spaces(pool, observation_mode)
            return ShmVectorEnv._of_pool(pool, mode, observation_mode)
    envs = ShmVectorEnv(
        [python_factory(env, kwargs, wrappers or ())] * count,
        observation_mode=observation_mode,
        autoreset_mode=autoreset_mode,
        **options,
    )
    if isinstance(env, str | EnvSpec):
        envs.spec = gym.registry.get(env) if isinstance(env, str) else env
    return envs
