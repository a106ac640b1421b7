"""The members that both drop-ins have, and that a program may assign as it could the original's."""

from collections.abc import Callable
from typing import Any

from ringstep._session.session import PoolAccess


class _Assignable:
    """A property that gives way to an instance's own attribute."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self._read(instance)


class Members(PoolAccess):
    envs: Any = _Assignable(vars(PoolAccess)["envs"].fget)
    num_workers: Any = _Assignable(vars(PoolAccess)["num_workers"].fget)
    worker_pids: Any = _Assignable(vars(PoolAccess)["worker_pids"].fget)
    processes: Any = _Assignable(lambda self: self._pool.processes.processes)
