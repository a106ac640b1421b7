"""The drop-ins' envs: a process for each env, which multiprocessing starts."""

import functools
import pickle
import tempfile
import weakref
from typing import Any, cast

from ringstep import _core
from ringstep._checks.isolation import CheckOptions
from ringstep._codec import infos, pickling
from ringstep._codec.passthrough import OnePickle, Preserved
from ringstep._core import Verb
from ringstep._pool.caller_hooks import CallerHooks
from ringstep._pool.factories import Factories, WorkerAccess, check_factories
from ringstep._pool.launchers.processes import Descriptor, ProcessLauncher
from ringstep._pool.options import PoolKeywords
from ringstep._pool.pool import RUNS_CODE, Pool
from ringstep._pool.sources.python_envs import script_settings, start_python_workers
from ringstep._pool.sources.source import Call, Description, Ids, Source
from ringstep._system.handles import handle_of
from ringstep._worker.envs import PythonEnvs
from ringstep._worker.loading import Inherited


def drop_in_keywords(given: PoolKeywords, num_envs: int) -> PoolKeywords:
    keywords: PoolKeywords = {"seed_globals": False, "opaque_info": "copy", **given}
    return keywords | {"num_workers": num_envs} if given.get("num_workers") is None else keywords


class DropInSource(Source):
    """It needs a ProcessLauncher. `permits`: how many envs may reset or step at once, or 0."""

    preserved: Preserved

    def __init__(self, env_fns: Any, preserved: Preserved, permits: int = 0) -> None:
        self.factories = check_factories(env_fns)
        self.num_envs, self.preserved, self._permits = len(self.factories), preserved, permits

    def open(self, pool: Pool) -> Description:
        options, launcher = pool.options, cast(ProcessLauncher, pool.launcher)
        # The engine gets the factories by a weak reference, since they may refer to the vector env.
        alive = weakref.proxy(pool)
        local = options.num_workers == 0
        pickled = None  # As in the originals, a fork pickles nothing.
        known: Any = pickling.AllClasses() if local else frozenset()
        if not local and launcher.start_method == "fork":
            known = weakref.WeakSet(pickling.inherited_by_fork())
        elif not local:
            access = WorkerAccess(memory=True, inheritance=True)
            pickled = Factories(self.factories, options.initializer, access)
            known = pickled.known
        hooks = CallerHooks(pool, known, same_machine=True)
        hooks.protocol = pickle.DEFAULT_PROTOCOL
        hooks.merge_column = functools.partial(infos.merge_column, loosely=True)
        if pickled is not None:
            hooks.sent |= pickled.sent
            hooks.names_scripts_classes = True
        lock = None
        if 0 < self._permits < cast(int, options.num_workers):
            lock_file = tempfile.TemporaryFile()  # noqa: SIM115
            pool.at_close(lock_file.close)
            lock = Descriptor(handle_of(lock_file))
        settings: dict[str, Any] = {
            "opaque_info": options.opaque_info,
            "for_sb3": self.preserved.types,
            "preserved": tuple(self.preserved),
            "permits": self._permits,
        }
        if not local:
            settings["script"] = script_settings(same_machine=True, forked=pickled is None)
            settings["checks"] = tuple(CheckOptions(self.num_envs, is_chosen=True))

        def config(first: int, count: int) -> dict[str, Any]:
            return settings | (pickled.config(first, count) if pickled else {})

        def inherited(first: int, count: int) -> Inherited:
            if pickled is None:
                own = alive.source.factories[first : first + count]
                return Inherited(
                    own, alive.options.initializer, () if local else known, permits=lock
                )
            arrays = pickled.arrays.handle and Descriptor(pickled.arrays.handle)
            return Inherited(arrays=arrays, permits=lock, objects=pickled.inherited(first, count))

        def make_envs() -> PythonEnvs:
            return PythonEnvs(local=True, may_exit=False, inherited=inherited(0, alive.num_envs))

        start = functools.partial(launcher.start, inherited)
        make_program = functools.partial(_core.Program.started_by, start, make_envs)
        description = start_python_workers(pool, make_program, config, hooks, options)
        hooks.findings.announce()
        return description

    def prepare_call(self, pool: Pool, verb: Verb, arguments: Any, ids: Ids) -> Call:
        if verb == Verb.SET:
            name, values = arguments
            wrapped = {id(each): OnePickle(each) for each in values}  # One value travels once.
            return verb, (name, [wrapped[id(each)] for each in values])
        return verb, tuple(map(OnePickle, arguments)) if verb in RUNS_CODE else arguments
