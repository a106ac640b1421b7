"""Envs written in C or C++."""

import functools
import os
from typing import Any

import gymnasium as gym
import numpy as np

from ringstep import _core
from ringstep._built_in import specs
from ringstep._built_in.drawing.renderer import Renderer
from ringstep._built_in.physics import Physics
from ringstep._codec.tensor_specs import space_of
from ringstep._core import Verb
from ringstep._errors import BadType, BadValue, EnvAttributeError
from ringstep._pool.caller_hooks import NativeHooks
from ringstep._pool.pool import Pool
from ringstep._pool.sources.source import Call, Description, Ids, Source
from ringstep._system.libraries import PLUGIN_SUFFIX
from ringstep._worker.script import interpreter

NativeName = str | list[str]  # a built-in id or a plug-in's path; or a program's command


def native_name(env: object) -> NativeName | None:
    """The id, path or command of a native env; None for a Python one."""
    if isinstance(env, list) and env and all(isinstance(part, str | os.PathLike) for part in env):
        return [os.fspath(part) for part in env]
    if isinstance(env, os.PathLike):
        return os.path.abspath(os.fsdecode(env))
    if isinstance(env, str) and env.startswith("ringstep:ringstep/"):  # as gym.make takes it
        return env.removeprefix("ringstep:")
    if isinstance(env, str) and (
        env.startswith(("ringstep/", "/", "./", "../", f".{os.sep}", f"..{os.sep}"))
        or os.path.isabs(env)
        or env.endswith((".so", PLUGIN_SUFFIX))
    ):
        return env
    return None


def _program(env: NativeName) -> _core.Program:
    return _core.Program.plugin(env) if isinstance(env, str) else _core.Program.executable(env)


def _mujoco_program(env_id: str, local: bool) -> _core.Program:
    if not local:
        interpreter.require_startable()
    prepare = functools.partial(Physics, env_id, own_process=False)
    return _core.Program.prepared(*interpreter.command_and_variables(env_id), env_id, prepare)


class NativeSource(Source):
    """Native envs have parameters and no Python object, so some calls are answered here."""

    is_native = True
    has_python_states = False

    def __init__(self, env: NativeName, num_envs: int, config: dict[str, Any]) -> None:
        self._env, self.num_envs, self._renderer = env, num_envs, Renderer(env, config)

    def open(self, pool: Pool) -> Description:
        if pool.options.initializer is not None:
            raise BadValue("a native env's workers run no Python, so they take no initializer")
        env, config, hooks = self._env, self._renderer.config, NativeHooks(pool)
        program = functools.partial(_program, env)
        if uses_mujoco := specs.task_of(env).model:
            program = functools.partial(_mujoco_program, str(env), pool.options.num_workers == 0)
            config = specs.effective(config)
            if isinstance(file := config.get("xml_file"), os.PathLike):
                config["xml_file"] = os.path.abspath(os.path.expanduser(file))
        encoded = _core.encode(config, hooks)
        pool.start(program, lambda *_: encoded, hooks, pool.options)
        spec = pool.core.spec()
        actions = space_of(spec["actions"])
        if uses_mujoco and isinstance(actions, gym.spaces.Box):
            # As in Gymnasium, the space is of float32, though no action is rounded to that.
            actions = gym.spaces.Box(
                actions.low.astype(np.float32), actions.high.astype(np.float32)
            )
        if self._renderer.mode is not None:  # OpenGL cannot be released once Python is exiting.
            pool.at_close(self._renderer.close)
        metadata = self._renderer.metadata(functools.partial(pool.call, Verb.GET, env_ids=[0]))
        return Description(space_of(spec["observations"]), actions, metadata, self._renderer.mode)

    def prepare_call(self, pool: Pool, verb: Verb, arguments: Any, ids: Ids) -> Call:
        """A call can only read or set a parameter."""
        if verb == Verb.SET:
            return verb, arguments
        if verb not in (Verb.GET, Verb.CALL) or any(arguments[1:]):
            raise BadType(
                "a native env has parameters to get and set, but no methods and no Python object"
            )
        return Verb.GET, arguments[:1]

    def answer(self, pool: Pool, verb: Verb, arguments: Any, ids: Ids) -> list[Any] | None:
        envs = range(self.num_envs) if ids is None else ids
        read = functools.partial(pool.call, Verb.GET, env_ids=ids)
        match verb, arguments[0]:
            case Verb.IS_WRAPPED, _:
                return [False] * len(envs)
            case Verb.GET | Verb.CALL, name if name in (*Description._fields, "spec"):
                return [getattr(pool, name, None)] * len(envs)
            case Verb.CALL | Verb.INVOKE, "render" | (*_, "render"):
                return self._renderer.frames(read, envs)
            case Verb.PEEK, (*_, "render"):
                return [("method", None)] * len(envs)
            case Verb.PEEK, (*_, "unwrapped"):
                return [("env", None)] * len(envs)
            case Verb.PEEK, (*_, name):
                return [("value", each) for each in read(name)]
            case Verb.HAS, name:
                try:
                    read(name)
                except EnvAttributeError:
                    return [False] * len(envs)
                return [True] * len(envs)
        return None
