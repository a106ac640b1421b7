"""The entry point of a Python worker process."""

import faulthandler
import os

from ringstep import _core
from ringstep._worker.envs import PythonEnvs


def main() -> None:
    process = _core.WorkerProcess()
    del os.environ["RINGSTEP_WORKER"]  # Python's copy would reach the programs that envs start.
    faulthandler.enable(process.stack_file)
    faulthandler.register(_core.STACK_SIGNAL, process.stack_file)
    process.serve(PythonEnvs(local=False, may_exit=True))
