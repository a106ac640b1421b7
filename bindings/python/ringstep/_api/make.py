"""`make_vec`: many copies of one env."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.envs import registration
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from ringstep import _vector_spec
from ringstep._api.async_vector_env import AsyncVectorEnv
from ringstep._api.vector_env import ShmVectorEnv
from ringstep._built_in import specs
from ringstep._errors import BadType, BadValue
from ringstep._pool.factories import EnvFactory
from ringstep._pool.opening import ObservationMode, check_observation_mode, pool_of
from ringstep._pool.options import autoreset_mode_of, whole_number
from ringstep._pool.sources.hosted import HostedSource
from ringstep._pool.sources.native import NativeName, NativeSource, native_name
from ringstep._state.keywords import make_wrapped
from ringstep._system.interruptions import unless_it_fails
from ringstep._vector_spec import Call
from ringstep._worker.script import registries

Wrappers = Sequence[Callable[[gym.Env[Any, Any]], gym.Env[Any, Any]]]
EnvName = str | os.PathLike[str] | EnvSpec | Callable[..., Any] | list[str]


class _LeftOut(str):
    """Stands for a default, and shows as it. A spec may supply an argument that is left out."""

    __repr__ = str.__str__


_ONE: Any = _LeftOut("1")
_NEXT_STEP: Any = _LeftOut("AutoresetMode.NEXT_STEP")
_SAME: Any = _LeftOut("'same'")
_DEFAULTS: dict[str, Any] = {"autoreset_mode": AutoresetMode.NEXT_STEP, "observation_mode": "same"}
_HOSTED = "vector_entry_point"
# Later options go in vector_kwargs, since an env may have a keyword of the same name.
_POOL_KEYWORDS = ("num_workers", "worker_timeout", "max_restarts", "seed_globals", "opaque_info")


def python_factory(env: Any, keywords: dict[str, Any], wrappers: Wrappers = ()) -> EnvFactory:
    if isinstance(env, str | EnvSpec):
        # The spec itself travels, so that one which cannot be pickled is named as the cause.
        env = functools.partial(gym.make, _spec_here(env) or env)
    if isinstance(env, gym.Env) or not callable(env):
        raise BadType(
            f"make_vec needs an id, a plug-in's path or a function that makes an env, not {env!r}. "
            "In place of an env, pass its class or `lambda: MyEnv(...)`."
        )
    return functools.partial(make_wrapped, env, keywords, list(wrappers))


def _spec_here(env: Any) -> EnvSpec | None:
    """The env's spec, if it has one that can be found without importing a module."""
    if not isinstance(env, str):
        return env if isinstance(env, EnvSpec) else None
    module = env.rpartition(":")[0]
    with contextlib.suppress(gym.error.Error):  # A worker may know it, or else will say so.
        if not module or module in sys.modules:
            return registries.find_spec(env)
    return None


def _declares(env: Any, name: str) -> bool:
    """Whether the function or class that makes the env has a parameter of this name."""

    def look() -> bool:
        maker: Any = registries.find_spec(env) if isinstance(env, str) else env
        if isinstance(maker, EnvSpec):
            maker = maker.entry_point
        if isinstance(maker, str):
            maker = registration.load_env_creator(maker)
        return name in inspect.signature(maker).parameters

    # If it cannot be loaded, a worker will say why.
    return native_name(env) is None and unless_it_fails(look, False)


def _mode_name(mode: Any) -> str | None:
    name: str | None = mode.value if isinstance(mode, gym.VectorizeMode) else mode
    if name not in (None, "async", _HOSTED, "ray"):
        raise BadValue(
            f'vectorization_mode must be None, "async", "{_HOSTED}" or "ray", not {mode!r}'
        )
    return name


def _vector_class(mode: str | None) -> type[ShmVectorEnv]:
    if mode != "ray":
        return ShmVectorEnv if mode is None else AsyncVectorEnv
    from ringstep._api.ray_env import RayVectorEnv

    return RayVectorEnv


def _with_vector_kwargs(given: dict[str, Any], more: Any) -> dict[str, Any]:
    """The vector class's keywords. `given` has those that make_vec got under their own names."""
    if not isinstance(more, Mapping):
        raise BadType(f"vector_kwargs must be a dict, not {more!r}")
    for name in given.keys() & more.keys():
        if given[name] != more[name]:
            raise BadValue(f"{name} is given twice: as a keyword, and in vector_kwargs")
    return {**given, **more}


def _over(recorded: Call, call: Call) -> Call:
    """A spec's call, with the arguments that came with the spec."""
    # Gymnasium prefers the spec's count and wrappers, and so does its drop-in.
    first, second = (recorded, call) if recorded.mode == "async" else (call, recorded)
    mode = call.mode or recorded.mode
    options = {
        name: each
        for name, each in recorded.options.items()
        if mode == "ray" or name != "num_nodes"
    }
    return Call(
        count=second.count if first.count == 1 else first.count,
        mode=mode,
        wrappers=first.wrappers or second.wrappers,
        keywords=recorded.keywords | call.keywords,
        options=options | call.options,
    )


def _make_native(name: NativeName, call: Call) -> ShmVectorEnv:
    if call.wrappers:
        raise BadValue(
            "a native env takes no wrappers; put vector wrappers on the result. Or, more slowly, "
            "pass a function that calls gym.make in place of the id"
        )
    if call.mode == _HOSTED:
        call.mode = None  # The pool is its vector_entry_point.
    options: Any = ({"num_workers": call.count} if call.mode == "async" else {}) | call.options
    config = dict(call.keywords)
    # gym.make_vec spells out the default limit, which would make a snapshot's kind another.
    given = config.get("max_episode_steps")
    if type(given) is int and given == specs.task_of(name).time_limit:
        del config["max_episode_steps"]
    cls = ShmVectorEnv if call.mode == "async" else _vector_class(call.mode)
    return cls(NativeSource(name, call.count, config), **options)


def _make_registered_native(spec: EnvSpec, call: Call) -> ShmVectorEnv:
    """As gym.make_vec would, through the spec's vector_entry_point."""
    keywords = spec.kwargs | call.keywords
    name = native_name(keywords.pop("env", None))
    if name is None:
        raise BadValue(f"the kwargs of {spec.id} need `env`: a built-in id or a plug-in's path")
    if spec.max_episode_steps or specs.task_of(name).time_limit:
        keywords.setdefault("max_episode_steps", spec.max_episode_steps or -1)
    own = (*_POOL_KEYWORDS, *_DEFAULTS)
    options = {key: keywords.pop(key) for key in own if key in keywords}
    options |= keywords.pop("vector_kwargs", {}) | call.options
    envs = _make_native(name, dataclasses.replace(call, keywords=keywords, options=options))
    envs.spec = _vector_spec.write(spec, call)
    return envs


def _make_hosted(env: Any, call: Call) -> ShmVectorEnv:
    if call.wrappers:
        raise BadValue("a vector env takes no wrappers of envs; put vector wrappers on the result")
    if isinstance(env, gym.Env) or not (callable(env) or isinstance(env, str | EnvSpec)):
        raise BadType(f"make_vec needs an id or a function that takes num_envs, not {env!r}")
    options: Any = dict(call.options)
    asked, spaces = options.pop("autoreset_mode", None), options.pop("observation_mode", "same")
    check_observation_mode(spaces)
    mode = None if asked is None else autoreset_mode_of(asked)
    pool = pool_of(HostedSource(env, call.count, call.keywords, mode), options, spaces)
    with pool.close_on_error():
        own = pool.metadata["autoreset_mode"]
        return ShmVectorEnv(pool, observation_mode=spaces, autoreset_mode=mode or own)


def _make_python(env: Any, call: Call) -> ShmVectorEnv:
    spec = _spec_here(env)
    if call.mode == "async" and isinstance(env, str | EnvSpec):  # as gym.make_vec does it
        spec = copy.deepcopy(registries.find_spec(env) if isinstance(env, str) else env)
        call.keywords, spec.kwargs = spec.kwargs | call.keywords, {}
    if call.mode == _HOSTED:
        envs = _make_hosted(spec or env, call)
    else:
        factory = python_factory(spec or env, call.keywords, call.wrappers)
        envs = _vector_class(call.mode)([factory] * call.count, **call.options)
    if spec is None and isinstance(env, str):
        # Only the workers have imported what registers it. Its spec may be unable to travel.
        with envs._session.pool.close_on_error():
            ids = None if call.mode == _HOSTED else 0
            ask = functools.partial(envs.apply, lambda _: registries.find_spec(env), env_ids=ids)
            spec = unless_it_fails(ask, [None])[0]
    if spec is not None:
        envs.spec = _vector_spec.write(spec, call)
    return envs


def make_vec(
    env: EnvName = "",
    num_envs: int = _ONE,
    *args: Any,
    wrappers: Wrappers | None = None,
    autoreset_mode: str | AutoresetMode = _NEXT_STEP,
    observation_mode: ObservationMode = _SAME,
    **kwargs: Any,
) -> ShmVectorEnv:
    """Makes many copies of one env, and returns them as a `ShmVectorEnv`.

    The result's `spec` records the count, the keywords and the wrappers. So for an id or a spec,
    `make_vec(envs.spec)` and `gym.make_vec(envs.spec)` make the same envs again. Arguments that
    come with the spec replace its own here, whereas `gym.make_vec` prefers the spec's.
    `gym.make(envs.spec)` makes one env, with the env's own keywords and no wrappers. As in
    Gymnasium, a spec with wrappers has no `to_json`.

    Args:
        env: What to make. As in `gym.make_vec`, you may also pass it as `id=`.

            - A Gymnasium id or `EnvSpec`, such as `"HalfCheetah-v5"`.
            - A class or function that makes an env.
            - A [built-in native env](native-envs.md), such as `"ringstep/CartPole-v1"`.
            - A [plug-in](writing-envs.md)'s path, such as `"./libmysim.so"`.
            - The command of a program that calls `ringstep_serve`: `["./mysim", "--serve"]`.
        num_envs: How many copies.
        *args: `vectorization_mode`, `vector_kwargs` and `wrappers` by position, as
            `gym.make_vec` takes them.
        wrappers: Functions from env to env, innermost first. Native envs take none.
        autoreset_mode: As for `ShmVectorEnv`.
        observation_mode: As for `ShmVectorEnv`.
        **kwargs: They go to the env, except for these:

            - `num_workers`, `worker_timeout`, `max_restarts`, `seed_globals` and `opaque_info`
              are [pool options](api.md#pool-options).
            - `vector_kwargs` is a dict of further keywords for the result's class, such as
              `{"context": "spawn"}` or `{"close_timeout": 60}`.
            - `vectorization_mode` chooses another kind of pool. `"async"` gives an
              `AsyncVectorEnv`, or a worker for each native env. `"vector_entry_point"`
              [hosts the env's own vector env](hosted.md). `"ray"` gives a `RayVectorEnv`.

            If the env's own class or function has a parameter called `vector_kwargs` or
            `vectorization_mode`, it gets that keyword instead.
    """
    if isinstance(env, str) and not env:
        if "id" not in kwargs:
            raise BadType("make_vec needs an env: an id, a function that makes one, or a plug-in")
        env = kwargs.pop("id")
    if args:
        if len(args) > 3:
            raise BadType(f"make_vec takes at most 5 arguments by position, not {len(args) + 2}")
        kwargs |= zip(("vectorization_mode", "vector_kwargs"), args, strict=False)
        wrappers = args[2] if args[2:] else wrappers
    count = 1 if num_envs is _ONE else whole_number("num_envs", num_envs, least=1)
    mode, vector_kwargs = (
        kwargs.pop(name) if name in kwargs and not _declares(env, name) else None
        for name in ("vectorization_mode", "vector_kwargs")
    )
    options = {name: kwargs.pop(name) for name in _POOL_KEYWORDS if name in kwargs}
    modes = {"autoreset_mode": autoreset_mode, "observation_mode": observation_mode}
    modes = {name: each for name, each in modes.items() if not isinstance(each, _LeftOut)}
    options |= {name: each for name, each in modes.items() if each != _DEFAULTS[name]}
    if vector_kwargs is not None:
        options = _with_vector_kwargs(options, vector_kwargs)
    if isinstance(autoreset_mode, AutoresetMode) and autoreset_mode != AutoresetMode.NEXT_STEP:
        options["autoreset_mode"] = autoreset_mode.value  # The spec's to_json() takes no enum.
    call = Call(count, _mode_name(mode), wrappers or (), kwargs, options)
    if call.mode == _HOSTED and "autoreset_mode" in modes:  # Its default is the vector env's own.
        options["autoreset_mode"] = autoreset_mode_of(autoreset_mode).value
    if (name := native_name(env)) is not None:
        envs = _make_native(name, call)
        if isinstance(name, str) and name in specs.BUILT_IN:
            envs.spec = _vector_spec.write(specs.spec_of(name), call)
        return envs
    has_mode = functools.partial(_declares, env, "vectorization_mode")
    if isinstance(env, EnvSpec) and (recorded := _vector_spec.read(env, has_mode)):
        env, earlier = recorded
        earlier.options = {
            name: each for name, each in earlier.options.items() if name not in modes
        }
        if num_envs is not _ONE and earlier.mode != "async":
            earlier.count = count
        call = _over(earlier, call)
    # Wrappers need a Python object for each env, which the spec's entry_point makes.
    spec = None if call.wrappers else _spec_here(env)
    if spec and spec.entry_point == specs.ENTRY_POINT and not spec.additional_wrappers:
        return _make_registered_native(spec, call)
    return _make_python(env, call)
