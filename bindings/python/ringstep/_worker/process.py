"""The entry point of a Python worker process."""

import faulthandler
import os

from ringstep import _core
from ringstep._host import Host


def main() -> None:
    process = _core.WorkerProcess()
    del os.environ["RINGSTEP_WORKER"]  # Python's copy would reach the programs that envs start.
    faulthandler.enable(process.stack_file)
    faulthandler.register(_core.STACK_SIGNAL, process.stack_file)
    process.serve(Host(local=False))


if __name__ == "__main__":
    main()
