"""What the pools of Python envs and of native envs have in common."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from ringstep import _core
from ringstep._codec import space_tree
from ringstep._codec.large_spaces import outline, packed
from ringstep._core import Verb
from ringstep._errors import BadState, BadType, Error
from ringstep._pool.caller_hooks import CallerHooks
from ringstep._pool.copies import Copies
from ringstep._pool.launchers.launcher import MakeProgram, Site
from ringstep._pool.options import PoolOptions
from ringstep._pool.reset import ResetCall
from ringstep._state import registry

T = TypeVar("T")

_pools: weakref.WeakSet["Pool"] = weakref.WeakSet()


def let_go_of_parents_pools() -> None:
    """In a forked worker, which would otherwise keep their memory alive after they close."""
    for pool in list(_pools):
        if pool.core.belongs_to_parent:
            pool.core.close(None)


class Pool:
    """Every Python class is a view of one of these. It closes when the last is collected."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    metadata: dict[str, Any]
    render_mode: str | None
    results_in_infos = False  # whether parts of other results travel in the infos
    saves_python_envs = True

    def __init__(self, num_envs: int) -> None:
        self.num_envs = num_envs
        self.copies = Copies()
        self._registered: dict[str, registry.Entry] = {}

    def __reduce__(self) -> NoReturn:
        raise BadType(
            "a pool cannot be copied or pickled, since its envs live in worker processes. Open "
            "another from the same factories, or copy the envs with apply(lambda env: env)."
        )

    def _open(
        self,
        site: Site,
        make_program: MakeProgram,
        config: Callable[[int, int], bytes],
        hooks: CallerHooks,
        options: PoolOptions,
    ) -> None:
        self.site, self._hooks, self._restarts = site, hooks, options.max_restarts > 0
        with site.prepare(make_program) as where:
            self.core = _core.Pool(where, config, self.num_envs, hooks, options)
        site.close_with(self, self.core)
        _pools.add(self)

    def close(self, timeout: float | None) -> None:
        self.core.close(timeout)
        self.copies.check(last=True)

    def view(self, mode: AutoresetMode) -> _core.View:
        return _core.View(
            self.core, _core.AutoresetMode[mode.name], self.observation_tree, self.action_tree
        )

    @functools.cached_property
    def observation_tree(self) -> space_tree.Node:
        """Made once: the user may edit the spaces later, and workers keep the first keys."""
        return space_tree.tree_of(self.observation_space, "observation")

    @functools.cached_property
    def action_tree(self) -> space_tree.Node:
        return space_tree.tree_of(self.action_space, "action")

    def require_single_envs(self, feature: str) -> None:
        """Raises if the envs are the rows of vector envs, which cannot have this feature."""

    def for_workers(self, call: ResetCall) -> ResetCall:
        """A reset of all envs, as the workers need it."""
        return call

    def call(self, verb: Verb, *arguments: Any, env_ids: Sequence[int] | None = None) -> list[Any]:
        return self.core.handover()[self.ask(verb, *arguments, env_ids=env_ids)]

    def ask(self, verb: Verb, *arguments: Any, env_ids: Sequence[int] | None = None) -> list[Any]:
        """A call whose replies stay pending until they are handed over."""
        if self.copies and verb != Verb.PEEK:
            self.copies.forget(arguments)
        self._send_registered(verb)
        return self.core.call(env_ids, verb, arguments)

    def start_call(self, verb: Verb, *arguments: Any) -> None:
        self.copies.forget(arguments)
        self._send_registered(verb)
        self.core.start_call(verb, arguments)

    def _send_registered(self, verb: Verb) -> None:
        """With restarts, a worker saves an env that a call has changed, and must know how."""
        if not (self._restarts and self.saves_python_envs) or verb not in (
            Verb.CALL,
            Verb.INVOKE,
            Verb.APPLY,
        ):
            return
        if (entries := registry.registered()) != self._registered:
            name = registry.SETTING
            self.core.set(None, (name, ()), [entries] * self.num_envs, name)
            self._registered = entries

    def set(
        self,
        name: str,
        values: Sequence[Any],
        env_ids: Sequence[int] | None = None,
        path: tuple[str, ...] = (),
    ) -> None:
        self.copies.forget(values)
        key = ".".join((*path, name))
        self.lasting(f".{key}", env_ids, lambda: self.core.set(env_ids, (name, path), values, key))

    def lasting(self, key: str, env_ids: Sequence[int] | None, send: Callable[[], None]) -> None:
        """Sends a setting, which a replacement for a worker will get too."""
        if not self._restarts:
            return send()
        envs = frozenset(range(self.num_envs) if env_ids is None else env_ids)
        return self._hooks.keeping_lent(key, envs, send)

    def in_one(self, start: Callable[[], object], wait: Callable[[], T]) -> T:
        """Both halves of an operation. An interruption between them counts as one of the wait."""
        posted = self.core.posted
        try:
            start()
            return wait()
        except Error:
            raise
        except BaseException:
            self.core.mark_interrupted(posted)
            raise

    def check_spaces(
        self, observation_space: gym.Space[Any], exactly: bool, exact_actions: bool = True
    ) -> None:
        """Raises unless each env's spaces equal the expected ones, or have their shapes."""
        outlines = outline(observation_space, exactly), outline(self.action_space, exact_actions)
        replies = self.call(Verb.COMPARE, *outlines, exactly, exact_actions)
        for env in [env for env, difference in enumerate(replies) if difference]:
            # An outline tells apart bounds that are equal but for rounding.
            whole = packed(observation_space), packed(self.action_space)
            [difference] = self.call(Verb.COMPARE, *whole, exactly, exact_actions, env_ids=[env])
            if difference is None:
                continue
            role, found = difference
            expected = self.action_space if role == "action" else observation_space
            hint = exactly and role == "observation"
            raise BadState(
                f"env {env}: its {role} space is {found}, and {expected} was expected"
                + ('. If only the bounds differ, pass observation_mode="different".' * hint)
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
