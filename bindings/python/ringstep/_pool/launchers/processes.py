"""Starting workers with multiprocessing, as the original classes do."""

import contextlib
import errno
import functools
import multiprocessing
import os
import signal
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from typing import Any, cast

from gymnasium.vector.utils import clear_mpi_env_vars

from ringstep import _core
from ringstep._codec.module_paths import working_directory
from ringstep._errors import BadState, OutOfResources
from ringstep._pool.launchers.launcher import Launcher
from ringstep._pool.pool import let_go_of_parents_pools
from ringstep._sharing import shared_objects
from ringstep._system.handles import raise_limit_if_near
from ringstep._system.handles import reduce as reduce_handle
from ringstep._worker.loading import Inherited
from ringstep._worker.process import serve
from ringstep._worker.script.interpreter import hash_seed

_TERMINATE_PATIENCE = 1.0


class Descriptor(int):
    """A handle that a new process gets, whichever way multiprocessing starts it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return (int, (-1,)) if self < 0 else reduce_handle(int(self))


def _work(
    invitation: list[int],
    caller: int,
    directory: bytes | None,
    inherited: Inherited,
) -> None:
    if directory is not None:
        os.chdir(directory)
    process = _core.WorkerProcess([int(each) for each in invitation], caller)
    let_go_of_parents_pools()
    shared_objects.inherited.update(inherited.objects or {})
    serve(process, inherited)


def _terminate(process: Any) -> None:
    """A worker survives a SIGTERM that the script handles, but one that is told to end must end."""
    if callable(signal.getsignal(signal.SIGTERM)):
        process.kill()
    else:
        BaseProcess.terminate(process)


def _collect(process: BaseProcess) -> int | None:
    with contextlib.suppress(ValueError):  # The user has closed the object.
        if process.exitcode is None:
            process.join(1)  # A fork server has yet to say how it ended.
        return process.exitcode
    return None


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    try:
        _set_environment(variables)
        yield
    finally:
        _set_environment(before)


@contextlib.contextmanager
def _in_some_directory() -> Iterator[None]:
    """multiprocessing asks for the current directory's path, which a removed one does not have."""
    with contextlib.ExitStack() as stack:
        # Windows lets nobody remove a current directory.
        if sys.platform != "win32" and working_directory() is None:
            removed = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
            stack.callback(os.close, removed)
            stack.callback(os.fchdir, removed)
            os.chdir("/")
        yield


def _require_script(start_method: str) -> None:
    """A worker that imports the script anew would die without it, and could not say why."""
    main = sys.modules["__main__"]
    path = getattr(main, "__file__", None) if getattr(main, "__spec__", None) is None else None
    # From Python 3.13 on a fork server may have it loaded.
    imports = start_method == "spawn" or sys.version_info < (3, 13)
    if imports and path is not None and os.path.isabs(path) and not os.path.exists(path):
        raise OutOfResources(f"cannot start a worker: {start_method} needs {path}, which is gone")


def _fork_server_is_out_of_reach() -> bool:
    """Its socket lies in a temporary directory, which the system may have cleaned."""
    address = cast(Any, forkserver)._forkserver._forkserver_address
    return bool(address) and address[0] != "\0" and not os.path.exists(address)


class ProcessLauncher(Launcher):
    """`name`: how Gymnasium names a worker before its number. It hides MPI's variables too."""

    def __init__(self, context: Any, daemon: bool, name: str | None) -> None:
        self._context, self._daemon, self._name = context, daemon, name
        self.start_method: str = context.get_start_method()
        # Asked once: between forks, each page that the caller touches costs a fault.
        self._hides_mpi = bool(name) and any(
            each.startswith(("OMPI_", "PMI_")) for each in os.environ
        )
        self._environment: dict[str, str] = {}
        self._by_first_env: dict[int, BaseProcess] = {}
        # A pool may take this many descriptors more than the original, and one more for each
        # worker. So that as many envs fit, it adds them to the soft limit when that is near.
        self._extra_descriptors = 16

    @property
    def processes(self) -> list[BaseProcess]:
        return list(self._by_first_env.values())

    def start(
        self,
        inherited: Callable[[int, int], Inherited],
        invitation: list[int],
        caller: int,
        first: int,
        count: int,
        directory: bytes,
    ) -> tuple[int, Callable[[], int | None]]:
        """For Program.started_by, once `inherited(first, count)` is bound.

        A replacement gets the directory and the environment that the first workers got.
        """
        replaces = first in self._by_first_env
        self._extra_descriptors += not replaces
        if raise_limit_if_near(max(invitation), self._extra_descriptors):
            self._extra_descriptors = 0
        if not self._by_first_env:
            self._environment = dict(os.environ)
        context, method = self._context, self.start_method
        if replaces and method == "forkserver" and _fork_server_is_out_of_reach():
            context, method = multiprocessing.get_context("spawn"), "spawn"
        process = context.Process(
            target=_work,
            name=self._name and f"{self._name}-{first}",
            args=(
                list(map(Descriptor, invitation)),
                caller,
                directory if replaces else None,
                inherited(first, count),
            ),
            daemon=self._daemon,
        )
        with contextlib.ExitStack() as stack:
            if replaces:
                stack.enter_context(_environment(self._environment))
            if replaces and method != "fork":
                _require_script(method)
                stack.enter_context(_in_some_directory())
            if self._hides_mpi:
                stack.enter_context(clear_mpi_env_vars())
            if method == "spawn":  # Forks have their parent's or their server's.
                stack.enter_context(_environment(os.environ | {"PYTHONHASHSEED": hash_seed()}))
            try:
                process.start()
            except BaseException as error:
                if process.pid is not None:  # It was interrupted, and nobody else has the process.
                    process.kill()
                if isinstance(error, OSError) and error.errno == errno.EMFILE:
                    raise OutOfResources(
                        f"cannot start a worker: {error.strerror}; raise `ulimit -n` or pass a "
                        "smaller num_workers"
                    ) from error
                raise
        if method != "fork":
            process.terminate = functools.partial(_terminate, weakref.proxy(process))
        self._by_first_env[first] = process
        return process.pid, functools.partial(_collect, process)

    def terminate(self) -> None:
        """Sends SIGTERM, and gives the envs' handlers a moment."""
        waiting = [each for each in self.processes if each.is_alive()]
        for process in waiting:
            process.terminate()
        deadline = time.monotonic() + _TERMINATE_PATIENCE
        for process in waiting:
            process.join(max(deadline - time.monotonic(), 0))

    def close(self, core: _core.Pool) -> None:
        try:
            core.close(None)
        except BadState:
            # A daemon thread is in a step at exit, and multiprocessing would wait for the workers.
            for process in self.processes:
                process.kill()
