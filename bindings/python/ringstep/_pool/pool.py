"""The engine's pool, with the spaces of its envs and the calls into them."""

import contextlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar, final

from ringstep import _core
from ringstep._codec import space_tree
from ringstep._core import Verb
from ringstep._errors import BadType, Error
from ringstep._pool.caller_hooks import CallerHooks
from ringstep._pool.copies import Copies
from ringstep._pool.launchers.launcher import LOCAL, Launcher, MakeProgram
from ringstep._pool.options import PoolOptions
from ringstep._pool.sources.source import Ids, Source
from ringstep._state import registry

RUNS_CODE = (Verb.CALL, Verb.INVOKE, Verb.APPLY)  # These take (subject, args, kwargs).
WITHOUT_HOSTING = "Leave out vectorization_mode, and each worker steps single envs"
T = TypeVar("T")

_pools: weakref.WeakSet["Pool"] = weakref.WeakSet()


def let_go_of_parents_pools() -> None:
    """In a forked worker, which would otherwise keep their memory alive after they close."""
    for pool in list(_pools):
        if pool.core.belongs_to_parent:
            pool.core.close(None)


@final
class Pool:
    """A set of envs with their workers. It closes when its last Session is collected."""

    core: _core.Pool

    def __init__(self, source: Source, options: PoolOptions, launcher: Launcher = LOCAL) -> None:
        self.source, self.options, self.launcher = source, options, launcher
        self.num_envs = source.num_envs
        self.copies = Copies()
        self._finalizers: list[Callable[[], object]] = []
        self._registered: dict[str, registry.Entry] = {}
        with self.close_on_error():
            description = source.open(self)
            self.observation_space, self.action_space, self.metadata, self.render_mode = description
            # Made now: the user may edit the spaces later, and workers keep the first keys.
            self.observation_tree = space_tree.tree_of(self.observation_space, "observation")
            self.action_tree = source.action_tree(self.action_space)

    def __reduce__(self) -> NoReturn:
        raise BadType(
            "a pool cannot be copied or pickled, since its envs live in worker processes. Open "
            "another from the same factories, or copy the envs with apply(lambda env: env)."
        )

    def start(
        self,
        make_program: MakeProgram,
        config: Callable[[int, int], bytes],
        hooks: CallerHooks,
        options: PoolOptions,
    ) -> None:
        """For the source. `config(first, count)` is for the worker that has those envs.

        The workers of an earlier attempt end first.
        """
        if hasattr(self, "core"):
            self.core.close(None)
        self._hooks = hooks
        with self.launcher.prepare(make_program, self.num_envs, options) as where:
            self.core = _core.Pool(where, config, self.num_envs, hooks, options)
        self.launcher.close_with(self, self.core)
        _pools.add(self)

    def close(self, timeout: float | None) -> None:
        try:
            self.core.close(timeout)
            self.copies.check(last=True)
        finally:
            while self.core.closed and self._finalizers:
                self._finalizers.pop()()

    def at_close(self, release: Callable[[], object]) -> None:
        """For the source. It is called once: when the pool closes or is collected, or at exit."""
        self._finalizers.append(weakref.finalize(self, release))

    @contextlib.contextmanager
    def close_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with contextlib.suppress(Exception):  # It may not even have started.
                self.core.close(1.0)
            raise

    def require_single_envs(self, feature: str) -> None:
        if not self.source.has_single_envs:
            raise BadType(f"a vector env in a worker has no {feature}. {WITHOUT_HOSTING}")

    def call(self, verb: Verb, *arguments: Any, env_ids: Ids = None) -> list[Any]:
        return self.core.handover()[self.call_without_handover(verb, *arguments, env_ids=env_ids)]

    def call_without_handover(self, verb: Verb, *arguments: Any, env_ids: Ids = None) -> list[Any]:
        """As `call`, but the replies stay pending until `core.handover()` gives them."""
        if (replies := self.source.answer(self, verb, arguments, env_ids)) is not None:
            return replies
        return self.core.call(env_ids, *self._prepare(verb, arguments, env_ids))

    def start_call(self, verb: Verb, *arguments: Any) -> None:
        self.core.start_call(*self._prepare(verb, arguments, None))

    def _prepare(self, verb: Verb, arguments: Any, env_ids: Ids) -> tuple[Verb, Any]:
        call = self.source.prepare_call(self, verb, arguments, env_ids)
        if self.copies and verb != Verb.PEEK:
            self.copies.forget(arguments)
        # With restarts, a worker saves an env that a call has changed, and must know how.
        saves = self.options.max_restarts and self.source.has_python_states and verb in RUNS_CODE
        if saves and (entries := registry.registered()) != self._registered:
            name = registry.SETTING
            self.core.set(None, (name, ()), [entries] * self.num_envs, name)
            self._registered = entries
        return call

    def set(
        self, name: str, values: Sequence[Any], env_ids: Ids = None, path: tuple[str, ...] = ()
    ) -> None:
        """Assigns an attribute of each env, or of the object that `path` leads to from it."""
        _, (_, sent) = self.source.prepare_call(self, Verb.SET, (name, values), env_ids)
        self.copies.forget(values)
        key = ".".join((*path, name))
        self.send_setting(
            f".{key}", env_ids, lambda: self.core.set(env_ids, (name, path), sent, key)
        )

    def send_setting(self, key: str, env_ids: Ids, send: Callable[[], None]) -> None:
        """A replacement for a worker will get it too, so shared objects in it must stay alive."""
        if not self.options.max_restarts:
            return send()
        envs = range(self.num_envs) if env_ids is None else env_ids
        return self._hooks.send_setting(key, envs, send)

    def start_and_wait(self, start: Callable[[], object], wait: Callable[[], T]) -> T:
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
