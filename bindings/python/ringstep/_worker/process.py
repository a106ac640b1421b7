"""The entry point of a Python worker process."""

import faulthandler
import gc
import os
import sys

from ringstep import _core
from ringstep._system import handles
from ringstep._worker.envs import PythonEnvs
from ringstep._worker.loading import Inherited


def main(serves: str = "") -> None:
    """`serves` is empty for Gymnasium envs, "hosted" for a vector env, or a MuJoCo env's id."""
    gc.freeze()  # What has been imported so far stays for good.
    gc.enable()
    process = _core.WorkerProcess()
    for name in ("RINGSTEP_WORKER", "RINGSTEP_JOB"):
        os.environ.pop(name, None)  # Python's copy would reach the programs that envs start.
    # Each kind of worker imports only what it needs.
    if serves == "hosted":
        from ringstep._worker.hosted_envs import HostedEnvs

        serve(process, cls=HostedEnvs)
    elif serves:
        from ringstep._built_in.physics import Physics

        _report_stacks(process)
        process.serve_prepared(serves, Physics(serves, own_process=True))
    else:
        serve(process)


def _report_stacks(process: _core.WorkerProcess) -> None:
    faulthandler.enable(handles.descriptor_for(process.stack_file))
    if sys.platform != "win32":
        faulthandler.register(_core.STACK_SIGNAL, process.stack_file)
    process.guard_stack_handlers()  # An env may close the file, and get its number for another.


def serve(
    process: _core.WorkerProcess,
    inherited: Inherited | None = None,
    cls: type[PythonEnvs] = PythonEnvs,
) -> None:
    _report_stacks(process)
    envs = cls(local=False, may_exit=True, inherited=inherited)
    try:
        process.serve(envs)
    except BaseException:  # An env's signal handler may raise while the worker is idle.
        envs.close_all()
        raise
