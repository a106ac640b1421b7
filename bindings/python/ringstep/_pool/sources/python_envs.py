"""A pool of Gymnasium envs."""

import dataclasses
import functools
import logging
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from ringstep import _core
from ringstep._checks.findings import ONE_FOR_EACH_PROCESS
from ringstep._checks.isolation import CheckOptions
from ringstep._codec import module_paths
from ringstep._errors import WorkerDied
from ringstep._pool.caller_hooks import CallerHooks
from ringstep._pool.factories import EnvFactory, Factories, Reach
from ringstep._pool.launchers.launcher import HERE, MakeProgram, Site
from ringstep._pool.options import PoolOptions
from ringstep._pool.pool import Pool
from ringstep._sharing import object_server, resource_tracking
from ringstep._worker.envs import PythonEnvs
from ringstep._worker.script import interpreter, log_records, prints

_MOST_PROCESSES_FOR_A_CORE = 16


def _program(cls: type[PythonEnvs], local: bool, handles: list[int]) -> _core.Program:
    if not local:
        interpreter.require_startable()
    command = interpreter.command_and_variables("hosted" if cls.hosted else "")
    return _core.Program.python(*command, handles, functools.partial(cls, local, may_exit=False))


def script_settings(same_machine: bool, forked: bool = False) -> dict[str, Any]:
    """What a worker takes over from the script. See ringstep._worker.loading."""
    settings = {
        "prints": prints.capture(),
        "same_machine": same_machine,
        "directory": module_paths.working_directory(),
    }
    if not forked:
        settings |= {"interpreter": interpreter.capture(), "logging": log_records.capture()}
    return settings


class PythonPool(Pool):
    """The fast classes' pool: it packs envs into workers that are fresh interpreters."""

    envs_class = PythonEnvs  # in each worker
    _tracker_pipe: resource_tracking.TrackerPipe | None = None

    def __init__(
        self, env_fns: Sequence[EnvFactory], options: PoolOptions, for_sb3: bool, site: Site = HERE
    ) -> None:
        super().__init__(len(env_fns))
        local = options.num_workers == 0 and site.is_local
        reach = Reach(classes=local, memory=site.is_local)
        if local and options.initializer is not None:
            options.initializer()
        initializer = None if local else options.initializer
        factories = Factories(env_fns, initializer, reach, with_registry=not local)
        hooks = CallerHooks(self, factories.known, lends=site.is_local)
        hooks.sent |= factories.sent
        findings = hooks.findings
        settings: dict[str, Any] = {"opaque_info": options.opaque_info, "for_sb3": for_sb3}
        settings["total"] = self.num_envs
        is_chosen, is_check = options.num_workers is not None, findings.collector is not None
        checks = CheckOptions(self.num_envs, is_chosen, even_alone=is_check)
        if not local:
            settings["script"] = script_settings(site.is_local)
        handles = []
        if site.is_local and not local:
            self._tracker_pipe = resource_tracking.TrackerPipe()
            settings["resource_tracking"] = self._tracker_pipe.capture()
            handles = [factories.arrays.handle, self._tracker_pipe.tracker]
        inherited = [each for each in handles if each]
        make_program = functools.partial(_program, self.envs_class, local, inherited)

        def start(options: PoolOptions, more_processes: int = 0) -> None:
            first_envs: set[int | None] = {None}

            def config(first: int, count: int) -> dict[str, Any]:
                first_envs.add(first)
                own = {"checks": tuple(checks._replace(more_processes=more_processes))}
                return settings | factories.config(first, count) | ({} if local else own)

            try:
                self._start(site, make_program, config, hooks, options)
            except Exception as error:
                if more_processes and findings.needs_processes is not None:
                    return
                if isinstance(error, WorkerDied) and error.env_index not in first_envs:
                    error.add_note(ONE_FOR_EACH_PROCESS)
                findings.announce()  # They may explain the error.
                raise
            if more_processes and findings.needs_processes is not None:
                self.core.close(None)
            more_processes = 0  # A replacement for a worker is in no position to ask for more.

        start(options, self._more_processes(options, site))
        if (evidence := findings.needs_processes) is not None:
            findings.start_again()
            start(dataclasses.replace(options, num_workers=self.num_envs))
            logging.getLogger("ringstep").warning(
                "each of the %d envs has a process of its own, because %s. Pass num_workers=%d "
                "to save the first attempt, in which they were built in fewer.",
                *(self.num_envs, evidence, self.num_envs),
            )
        with self.close_on_error():
            findings.announce()

    def close(self, timeout: float | None) -> None:
        try:
            super().close(timeout)
        finally:
            if self._tracker_pipe is not None and self.core.closed:
                self._tracker_pipe.close()

    def _more_processes(self, options: PoolOptions, site: Site) -> int:
        """How many it may add, if the envs turn out to need one each."""
        cores = _core.core_budget()
        free = options.num_workers is None and site.is_local
        fits = self.num_envs <= _MOST_PROCESSES_FOR_A_CORE * cores
        return max(self.num_envs - cores, 1) if free and fits else 0

    def _start(
        self,
        site: Site,
        make_program: MakeProgram,
        config: Callable[[int, int], dict[str, Any]],
        hooks: CallerHooks,
        options: PoolOptions,
    ) -> None:
        common = {"pool": uuid.uuid4().hex, "caller_hooks": tuple(object_server.share(hooks))}
        began, is_open = time.time(), False

        def encoded(first: int, count: int) -> bytes:
            replacing = {"pool_age": time.time() - began} if is_open else {}
            return _core.encode(config(first, count) | common | replacing, hooks)

        self._open(site, make_program, encoded, hooks, options)
        is_open = True
        with self.close_on_error():
            [described] = self.call(_core.Verb.DESCRIBE, env_ids=[0])
        self.observation_space, self.action_space, self.metadata, self.render_mode = described
