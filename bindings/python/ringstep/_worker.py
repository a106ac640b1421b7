"""The entry point of a Python worker process."""

import faulthandler

from ringstep import _core
from ringstep._host import Host


def main() -> None:
    process = _core.WorkerProcess()
    faulthandler.enable(process.stack_file)
    faulthandler.register(_core.STACK_SIGNAL, process.stack_file)
    process.serve(Host(local=False))


if __name__ == "__main__":
    main()
