"""The launcher that starts workers on this machine, and the base of the others."""

import contextlib
import multiprocessing.util
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from ringstep import _core
from ringstep._errors import BadState
from ringstep._pool.options import PoolOptions
from ringstep._sharing import resource_tracking

MakeProgram = Callable[[], _core.Program]
"""Says how to start a worker on the machine where it is called. It can be pickled."""


class Launcher:
    """Decides where a pool's workers run, and sees to its closing."""

    is_local = True

    @contextlib.contextmanager
    def prepare(
        self, make_program: MakeProgram, num_envs: int, options: PoolOptions
    ) -> Iterator[Any]:
        """The engine's pool is opened in this context, which gives a Program or a Cluster."""
        yield make_program()

    def close_with(self, owner: object, core: _core.Pool) -> None:
        """Closes the pool when its owner is collected, or at exit."""
        closing = weakref.finalize(owner, self.close, core)
        # multiprocessing's children run no atexit function, and it ends its managers early.
        multiprocessing.util.Finalize(owner, closing, exitpriority=100)

    def close(self, core: _core.Pool) -> None:
        """When nobody is there to hear an error."""
        try:
            core.close(None)
        except BadState:
            # At exit a daemon thread may be in a step. The workers end with this process anyway.
            resource_tracking.leave_tracker_running()


LOCAL = Launcher()
