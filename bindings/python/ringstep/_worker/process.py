"""The entry point of a Python worker process."""

import faulthandler
import os

from ringstep import _core
from ringstep._worker import permits
from ringstep._worker.envs import PythonEnvs
from ringstep._worker.loading import Heritage


def main() -> None:
    process = _core.WorkerProcess()
    del os.environ["RINGSTEP_WORKER"]  # Python's copy would reach the programs that envs start.
    serve(process)


def serve(process: _core.WorkerProcess, heritage: Heritage | None = None) -> None:
    faulthandler.enable(process.stack_file)
    faulthandler.register(_core.STACK_SIGNAL, process.stack_file)
    process.guard_stack_handlers()  # An env may close the file, and get its number for another.
    if heritage is not None and heritage.permits is not None:
        permits.adopt(heritage.permits)
    envs = PythonEnvs(local=False, may_exit=True, heritage=heritage)
    try:
        process.serve(envs)
    except BaseException:  # An env's signal handler may raise while the worker is idle.
        envs.close_all()
        raise
