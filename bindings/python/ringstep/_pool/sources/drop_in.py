"""The drop-ins' pool: a process for each env, which multiprocessing starts."""

import contextlib
import functools
import pickle
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, cast

from gymnasium.vector import AutoresetMode

from ringstep import _core
from ringstep._checks.isolation import CheckOptions
from ringstep._codec import infos, pickling
from ringstep._codec.passthrough import OnePickle, Preserved, action_tree
from ringstep._codec.space_tree import Node
from ringstep._core import Verb
from ringstep._pool.caller_hooks import CallerHooks
from ringstep._pool.factories import EnvFactory, Factories, Reach
from ringstep._pool.launchers.processes import Descriptor, Processes
from ringstep._pool.options import PoolKeywords, PoolOptions
from ringstep._pool.pool import Pool
from ringstep._pool.sources.python_envs import PythonPool, script_settings
from ringstep._session.set_aside import AsGiven
from ringstep._system.handles import handle_of
from ringstep._worker.envs import PythonEnvs
from ringstep._worker.loading import Heritage


def drop_in_options(keywords: PoolKeywords, num_envs: int) -> PoolOptions:
    defaults: PoolKeywords = {"seed_globals": False, "opaque_info": "copy"}
    options = PoolOptions.from_keywords(defaults | keywords)
    if options.num_workers is None:
        options.num_workers = num_envs
    return options


class DropInPool(PythonPool):
    """`permits`: how many envs may reset or step at once, or 0 for all."""

    results_in_infos = True

    def __init__(
        self,
        env_fns: Sequence[EnvFactory],
        options: PoolOptions,
        site: Processes,
        preserved: Preserved,
        permits: int = 0,
    ) -> None:
        Pool.__init__(self, len(env_fns))
        self._preserved = preserved
        # The engine gets them through a weak reference, since they may refer to the pool's owner.
        self._heritage = Heritage(list(env_fns), options.initializer)
        alive = weakref.proxy(self)
        local = options.num_workers == 0
        # As in the originals, a fork pickles nothing.
        pickled = None
        known: Any = pickling.AllClasses() if local else frozenset()
        if not local and site.start_method == "fork":
            known = weakref.WeakSet(pickling.inherited_by_fork())
        elif not local:
            reach = Reach(memory=True, inheritance=True)
            pickled = Factories(env_fns, options.initializer, reach, with_registry=False)
            known = pickled.known
        hooks = CallerHooks(self, known, lends=True)
        hooks.protocol = pickle.DEFAULT_PROTOCOL
        hooks.merge_column = functools.partial(infos.merge_column, loosely=True)
        if pickled is not None:
            hooks.sent |= pickled.sent
            hooks.names_scripts_classes = True
        lock = None
        if 0 < permits < cast(int, options.num_workers):
            lock_file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, lock_file.close)
            lock = Descriptor(handle_of(lock_file))
        settings: dict[str, Any] = {
            "opaque_info": options.opaque_info,
            "for_sb3": preserved.types,
            "preserved": tuple(preserved),
            "permits": permits,
        }
        if not local:
            settings["script"] = script_settings(same_machine=True, forked=pickled is None)
            settings["checks"] = tuple(CheckOptions(self.num_envs, is_chosen=True))

        def config(first: int, count: int) -> dict[str, Any]:
            return settings | (pickled.config(first, count) if pickled else {})

        def bequest(first: int, count: int) -> tuple[Heritage, dict[int, Any]]:
            if pickled is None:
                factories, initializer, *_ = alive._heritage
                own = factories[first : first + count]
                return Heritage(own, initializer, known, permits=lock), {}
            arrays = pickled.arrays.handle and Descriptor(pickled.arrays.handle)
            return Heritage(arrays=arrays, permits=lock), pickled.inherited(first, count)

        def make_envs() -> PythonEnvs:
            return PythonEnvs(local=True, may_exit=False, heritage=alive._heritage)

        def make_program() -> _core.Program:
            return _core.Program.started_by(functools.partial(site.start, bequest), make_envs)

        self._start(site, make_program, config, hooks, options)
        with self.close_on_error():
            hooks.findings.announce()

    @property
    def processes(self) -> Processes:
        return cast(Processes, self.site)

    def view(self, mode: AutoresetMode) -> _core.View:
        amend = AsGiven(mode, self.observation_space, self._preserved)
        return _core.View(
            self.core, _core.AutoresetMode[mode.name], amend.tree, self.action_tree, amend
        )

    @functools.cached_property
    def action_tree(self) -> Node:
        return action_tree(self.action_space, self._preserved)

    @contextlib.contextmanager
    def _as_through_a_pipe(self, sent: Any) -> Iterator[None]:
        """The originals' pipes move a tensor to shared memory, so envs see its later updates."""
        self.copies.forget(sent)
        self._hooks.shares_tensors = True
        try:
            yield
        finally:
            self._hooks.shares_tensors = False

    def ask(self, verb: Verb, *arguments: Any, env_ids: Sequence[int] | None = None) -> list[Any]:
        if verb not in (Verb.CALL, Verb.INVOKE, Verb.APPLY):
            return super().ask(verb, *arguments, env_ids=env_ids)
        with self._as_through_a_pipe(arguments):
            return super().ask(verb, *map(OnePickle, arguments), env_ids=env_ids)

    def start_call(self, verb: Verb, *arguments: Any) -> None:
        with self._as_through_a_pipe(arguments):
            super().start_call(verb, *map(OnePickle, arguments))

    def set(
        self,
        name: str,
        values: Sequence[Any],
        env_ids: Sequence[int] | None = None,
        path: tuple[str, ...] = (),
    ) -> None:
        with self._as_through_a_pipe(values):
            wholes = {id(each): OnePickle(each) for each in values}  # One value travels once.
            super().set(name, [wholes[id(each)] for each in values], env_ids, path)
