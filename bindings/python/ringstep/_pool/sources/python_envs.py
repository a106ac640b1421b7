"""Python envs, packed into workers that are fresh interpreters."""

import dataclasses
import functools
import logging
import time
import uuid
from collections.abc import Callable
from typing import Any

from ringstep import _core
from ringstep._checks.findings import ONE_FOR_EACH_PROCESS
from ringstep._checks.isolation import CheckOptions
from ringstep._codec import module_paths
from ringstep._errors import WorkerDied
from ringstep._pool.caller_hooks import CallerHooks
from ringstep._pool.factories import Factories, WorkerAccess, check_factories
from ringstep._pool.launchers.launcher import MakeProgram
from ringstep._pool.options import PoolOptions
from ringstep._pool.pool import Pool
from ringstep._pool.sources.source import Description, Source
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


def start_python_workers(
    pool: Pool,
    make_program: MakeProgram,
    config: Callable[[int, int], dict[str, Any]],
    hooks: CallerHooks,
    options: PoolOptions,
) -> Description:
    """As `pool.start`. `config` is for PythonEnvs.load, and gains what every worker needs."""
    common = {"pool": uuid.uuid4().hex, "caller_hooks": tuple(object_server.share(hooks))}
    began, is_open = time.time(), False
    numbers: dict[int, int] = {}  # of the workers, by their first envs

    def encoded(first: int, count: int) -> bytes:
        own = {"worker": numbers.setdefault(first, len(numbers))}
        replacing = {"pool_age": time.time() - began} if is_open else {}
        return _core.encode(config(first, count) | common | own | replacing, hooks)

    pool.start(make_program, encoded, hooks, options)
    is_open = True
    return Description(*pool.call(_core.Verb.DESCRIBE, env_ids=[0])[0])


class PythonSource(Source):
    """The fast classes' envs. `for_sb3`: old gym envs get SB3's adapter."""

    envs_class = PythonEnvs  # in each worker

    def __init__(self, env_fns: Any, for_sb3: bool = False, has_agents: bool = False) -> None:
        self.factories = check_factories(env_fns)
        self.num_envs, self._for_sb3, self.has_agents = len(self.factories), for_sb3, has_agents

    def open(self, pool: Pool) -> Description:
        options, same_machine = pool.options, pool.launcher.is_local
        local = options.num_workers == 0 and same_machine
        if local and options.initializer is not None:
            options.initializer()
        initializer = None if local else options.initializer
        access = WorkerAccess(classes=local, memory=same_machine)
        factories = Factories(self.factories, initializer, access)
        hooks = CallerHooks(pool, factories.known, same_machine=same_machine)
        hooks.sent |= factories.sent
        findings, total = hooks.findings, self.num_envs
        settings = {"opaque_info": options.opaque_info, "for_sb3": self._for_sb3, "total": total}
        is_chosen, is_check = options.num_workers is not None, findings.collector is not None
        checks = CheckOptions(total, is_chosen, even_alone=is_check)
        if not local:
            settings["script"] = script_settings(same_machine)
        handles = []
        if same_machine and not local:
            tracking = settings["resource_tracking"] = resource_tracking.capture(pool.at_close)
            handles = [factories.arrays.handle, tracking["tracker"]]
        inherited = [each for each in handles if each]
        make_program = functools.partial(_program, self.envs_class, local, inherited)

        def start(options: PoolOptions, more_processes: int = 0) -> Description | None:
            """None if the envs turn out to need a process each, which `more_processes` allows."""
            first_envs: set[int | None] = {None}

            def config(first: int, count: int) -> dict[str, Any]:
                first_envs.add(first)
                own = {"checks": tuple(checks._replace(more_processes=more_processes))}
                return settings | factories.config(first, count) | ({} if local else own)

            try:
                description = start_python_workers(pool, make_program, config, hooks, options)
            except Exception as error:
                if not (more_processes and findings.needs_processes):
                    if isinstance(error, WorkerDied) and error.env_index not in first_envs:
                        error.add_note(ONE_FOR_EACH_PROCESS)
                    findings.announce()  # They may explain the error.
                    raise
            if more_processes and findings.needs_processes:
                return None
            more_processes = 0  # A replacement for a worker is in no position to ask for more.
            return description

        description = start(options, 0 if is_chosen or not same_machine else _more_processes(total))
        while description is None:
            evidence = findings.needs_processes
            findings.start_again()
            description = start(dataclasses.replace(options, num_workers=total))
            logging.getLogger("ringstep").warning(
                "each of the %d envs has a process of its own, because %s. Pass num_workers=%d "
                "to save the first attempt, in which they were built in fewer.",
                *(total, evidence, total),
            )
        findings.announce()
        return description


def _more_processes(num_envs: int) -> int:
    """How many a pool may add, if its envs turn out to need one each."""
    cores = _core.core_budget()
    return max(num_envs - cores, 1) if num_envs <= _MOST_PROCESSES_FOR_A_CORE * cores else 0
