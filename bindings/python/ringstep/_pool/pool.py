"""The engine's pool with what Python adds to it: spaces, and calls by name."""

import contextlib
import functools
import warnings
import weakref
from collections import Counter
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from ringstep import _core, _spaces
from ringstep._caller_hooks import CallerHooks, NativeHooks
from ringstep._errors import AlreadyPending, BadState, BadType, EnvAttributeError
from ringstep._factories import EnvFactory, Factories, worker_command
from ringstep._host import Host
from ringstep._options import PoolOptions

_MODES = (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED)


def _close_unattended(core: _core.Pool) -> None:
    # At exit a daemon thread may be in a step. The workers end with this process all the same.
    with contextlib.suppress(BadState):
        core.close(None)


class Pool:
    """Every Python class is a view of one of these. It closes when the last is collected.

    A request is a list: one of the verbs in `_verbs`, then its arguments.
    """

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    metadata: dict[str, Any]
    render_mode: str | None

    def __init__(self, num_envs: int) -> None:
        self.num_envs = num_envs
        self.awaiting_call = False  # between call_async and call_wait

    def _open(self, source: _core.Source, hooks: CallerHooks, options: PoolOptions) -> None:
        self.core = _core.Pool(
            source,
            self.num_envs,
            hooks,
            options.num_workers,
            options.worker_timeout,
            options.max_restarts,
            options.seed_globals,
        )
        weakref.finalize(self, _close_unattended, self.core)

    def view(self, mode: AutoresetMode) -> _core.View:
        observation = _spaces.tree_of(self.observation_space, "observation")
        action = _spaces.tree_of(self.action_space, "action")
        return _core.View(self.core, _MODES.index(mode), observation, action)

    def require_no_call(self) -> None:
        if self.awaiting_call and not self.core.closed:
            raise AlreadyPending("call_async is still pending: call call_wait first", "call")

    def start_call(self, request: list[Any], env_ids: Sequence[int] | None = None) -> None:
        self.require_no_call()
        self.core.start_call(env_ids, self._for_envs(request))

    def call(self, request: list[Any], env_ids: Sequence[int] | None = None) -> list[Any]:
        self.require_no_call()
        return self.core.call(env_ids, self._for_envs(request))

    def _for_envs(self, request: list[Any]) -> list[Any]:
        return request

    def set(
        self,
        name: str,
        values: Sequence[Any],
        env_ids: Sequence[int] | None = None,
        path: tuple[str, ...] = (),
    ) -> None:
        self.require_no_call()
        self.core.set(env_ids, ["set", name, path], values, ".".join((*path, name)))

    def check_spaces(
        self, observation_space: gym.Space[Any], exactly: bool, exact_actions: bool = True
    ) -> None:
        """Raises unless each env's spaces equal the expected ones, or have their shapes."""
        replies = self.call(
            ["compare", observation_space, self.action_space, exactly, exact_actions]
        )
        for env, (difference, _) in enumerate(replies):
            if difference is None:
                continue
            role, found = difference
            expected = self.action_space if role == "action" else observation_space
            hint = exactly and role == "observation"
            raise BadState(
                f"env {env}: its {role} space is {found}, and {expected} was expected"
                + ('. If only the bounds differ, pass observation_mode="different".' * hint)
            )
        for file, count in Counter(file for _, files in replies for file in files).items():
            if count > 1:
                warnings.warn(
                    f"{count} Monitor wrappers write to {file}, and will overwrite each other's "
                    "episodes. Give each its own file, as make_vec_env(monitor_dir=...) does.",
                    stacklevel=4,
                )

    def close_on_error(self) -> contextlib.ExitStack:
        """A context that closes the pool if it ends with an exception."""

        def close(kind: object, error: object, traceback: object) -> None:
            if error is not None:
                with contextlib.suppress(Exception):
                    self.core.close(1.0)

        stack = contextlib.ExitStack()
        stack.push(close)
        return stack


class PythonPool(Pool):
    def __init__(self, env_fns: Sequence[EnvFactory], options: PoolOptions, for_sb3: bool) -> None:
        super().__init__(len(env_fns))
        settings = {"opaque_info": options.opaque_info, "for_sb3": for_sb3}
        factories = Factories(env_fns, options.num_workers == 0, settings)
        hooks = CallerHooks(self, factories.known)
        hooks.sent |= factories.sent
        local_host = functools.partial(Host, local=True)
        self._open(
            _core.Source.python(worker_command(), factories.config, local_host, hooks),
            hooks,
            options,
        )
        with self.close_on_error():
            [described] = self.call(["describe"], [0])
        self.observation_space, self.action_space, self.metadata, self.render_mode = described


class NativePool(Pool):
    """Native envs have parameters and no Python object, so some requests are answered here."""

    _OWN = ("observation_space", "action_space", "metadata", "render_mode", "spec")
    spec = None

    def __init__(
        self, env: str | list[str], num_envs: int, config: dict[str, Any], options: PoolOptions
    ) -> None:
        super().__init__(num_envs)
        hooks = NativeHooks(self)
        if isinstance(env, str):
            self._open(_core.Source.native(env, config, hooks), hooks, options)
        else:
            self._open(_core.Source.executable(env, config, hooks), hooks, options)
        with self.close_on_error():
            spec = self.core.spec()
            self.observation_space = _spaces.space_of(spec["observations"])
            self.action_space = _spaces.space_of(spec["actions"])
        self.metadata, self.render_mode = {"render_modes": []}, None

    def _for_envs(self, request: list[Any]) -> list[Any]:
        verb, name, *arguments = request
        if verb not in ("get", "call") or any(arguments):
            raise BadType(
                "a native env has parameters to get and set, but no methods and no Python object"
            )
        return ["get", name]

    def call(self, request: list[Any], env_ids: Sequence[int] | None = None) -> list[Any]:
        verb, subject = request[:2]
        count = self.num_envs if env_ids is None else len(env_ids)
        if verb == "is_wrapped":
            return [False] * count
        if verb in ("get", "call") and subject in self._OWN:
            return [getattr(self, subject)] * count
        if verb == "call" and subject == "render":
            return [None] * count
        if verb == "peek":
            if subject[-1] == "unwrapped":
                return [("env", None)] * count
            return [("value", value) for value in self.call(["get", subject[-1]], env_ids)]
        if verb != "has":
            return super().call(request, env_ids)
        try:
            self.call(["get", subject], env_ids)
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
