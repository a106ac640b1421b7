"""A pool of envs written in C or C++."""

import functools
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from ringstep import _core
from ringstep._built_in import mujoco_tasks
from ringstep._built_in.drawing.renderer import Renderer
from ringstep._built_in.physics import Physics
from ringstep._codec.tensor_specs import space_of
from ringstep._core import Verb
from ringstep._errors import BadState, BadType, BadValue, EnvAttributeError
from ringstep._pool.caller_hooks import NativeHooks
from ringstep._pool.launchers.launcher import Site
from ringstep._pool.options import PoolOptions
from ringstep._pool.pool import Pool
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


def _for_mujoco(config: dict[str, Any]) -> dict[str, Any]:
    config = mujoco_tasks.effective(config)
    if isinstance(file := config.get("xml_file"), os.PathLike):
        config["xml_file"] = os.path.abspath(os.path.expanduser(file))
    return config


def _parameter(verb: Verb, arguments: tuple[Any, ...]) -> Any:
    """The parameter's name. A call can only read a native env's parameter, so all else raises."""
    if verb not in (Verb.GET, Verb.CALL) or any(arguments[1:]):
        raise BadType(
            "a native env has parameters to get and set, but no methods and no Python object"
        )
    return arguments[0]


def _last(path: str | tuple[str, ...]) -> str:
    return path if isinstance(path, str) else path[-1]


class NativePool(Pool):
    """Native envs have parameters and no Python object, so some calls are answered here."""

    _OWN = ("observation_space", "action_space", "metadata", "render_mode", "spec")
    spec = None
    saves_python_envs = False

    def __init__(
        self,
        env: NativeName,
        num_envs: int,
        config: dict[str, Any],
        options: PoolOptions,
        site: Site,
    ) -> None:
        if options.initializer is not None:
            raise BadValue("a native env's workers run no Python, so they take no initializer")
        super().__init__(num_envs)
        hooks = NativeHooks(self)
        self._renderer = Renderer(env, config)
        config = self._renderer.config
        program = functools.partial(_program, env)
        if uses_mujoco := isinstance(env, str) and env in mujoco_tasks.MODEL_FILES:
            program = functools.partial(_mujoco_program, str(env), options.num_workers == 0)
            config = _for_mujoco(config)
        encoded = _core.encode(config, hooks)
        self._open(site, program, lambda *_: encoded, hooks, options)
        with self.close_on_error():
            spec = self.core.spec()
            self.observation_space = space_of(spec["observations"])
            self.action_space = actions = space_of(spec["actions"])
            self.metadata = self._renderer.metadata(self._reader([0]))
        if uses_mujoco and isinstance(actions, gym.spaces.Box):
            # As in Gymnasium, the space is of float32, though no action is rounded to that.
            bounds = actions.low.astype(np.float32), actions.high.astype(np.float32)
            self.action_space = gym.spaces.Box(*bounds)
        self.render_mode = self._renderer.mode
        if self.render_mode is not None:  # OpenGL cannot be released once Python is shutting down.
            weakref.finalize(self, self._renderer.close)

    def _reader(self, env_ids: Sequence[int] | None) -> Callable[[str], list[Any]]:
        return functools.partial(self.call, Verb.GET, env_ids=env_ids)

    def close(self, timeout: float | None) -> None:
        super().close(timeout)
        self._renderer.close()

    def start_call(self, verb: Verb, *arguments: Any) -> None:
        super().start_call(Verb.GET, _parameter(verb, arguments))

    def ask(self, verb: Verb, *arguments: Any, env_ids: Sequence[int] | None = None) -> list[Any]:
        subject = arguments[0]
        count = self.num_envs if env_ids is None else len(env_ids)
        if verb == Verb.IS_WRAPPED:
            return [False] * count
        if verb in (Verb.GET, Verb.CALL) and subject in self._OWN:
            return [getattr(self, subject)] * count
        if verb in (Verb.CALL, Verb.INVOKE) and _last(subject) == "render":
            ids = range(count) if env_ids is None else env_ids
            return self._renderer.frames(self._reader(env_ids), ids)
        if verb == Verb.PEEK:
            if subject[-1] == "render":
                return [("method", None)] * count
            if subject[-1] == "unwrapped":
                return [("env", None)] * count
            return [("value", each) for each in self.call(Verb.GET, subject[-1], env_ids=env_ids)]
        if verb != Verb.HAS:
            return super().ask(Verb.GET, _parameter(verb, arguments), env_ids=env_ids)
        try:
            self.call(Verb.GET, subject, env_ids=env_ids)
        except EnvAttributeError:
            return [False] * count
        return [True] * count

    def check_spaces(
        self, observation_space: gym.Space[Any], exactly: bool, exact_actions: bool = True
    ) -> None:
        if not gym.spaces.utils.is_space_dtype_shape_equiv(
            self.observation_space, observation_space
        ):
            raise BadState(
                f"the envs have the space {self.observation_space}, not {observation_space}"
            )
