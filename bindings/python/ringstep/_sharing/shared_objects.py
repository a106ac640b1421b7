"""Objects that stand for something shared between processes, which a pickle would cut off."""

import mmap
import sys
from multiprocessing import connection
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np

from ringstep._sharing.captured_arrays import owners

_NEED_INHERITANCE = tuple(
    f"multiprocessing.{name}" for name in ("queues", "synchronize", "sharedctypes")
)
# On Windows a Pipe's ends are of the second class.
_CONNECTIONS = connection.Connection, getattr(connection, "PipeConnection", None)

inherited: dict[int, Any] = {}
"""In a worker that multiprocessing has spawned: what came with the process, by id in the caller."""


def is_cpu_tensor(obj: object) -> bool:
    """Whether it is a tensor that multiprocessing can share."""
    torch = sys.modules.get("torch")
    if torch is None or not issubclass(type(obj), torch.Tensor):
        return False
    tensor: Any = obj
    plain = tensor.device.type == "cpu" and tensor.layout == torch.strided
    return bool(plain and tensor.is_leaf and tensor.numel())


def is_handle(obj: Any) -> bool:
    """Whether multiprocessing can send it to a running process, and it then stays shared."""
    return type(obj) in _CONNECTIONS or (is_cpu_tensor(obj) and obj.is_shared())


def note_call(obj: Any) -> None:
    """A tensor is shared only because it has gone into or come out of a call."""
    if is_cpu_tensor(obj):
        obj.untyped_storage().ringstep_came_by_call = True


def came_by_call(obj: Any) -> bool:
    return is_cpu_tensor(obj) and hasattr(obj.untyped_storage(), "ringstep_came_by_call")


def needs_inheritance(obj: object) -> bool:
    """A queue, a lock, a Value or an Array: multiprocessing passes these only to a new process."""
    modules = {cls.__module__ for cls in type(obj).__mro__}
    return not modules.isdisjoint(_NEED_INHERITANCE) or (
        "_ctypes" in modules and hasattr(obj, "_wrapper")
    )


def is_managers_proxy(obj: object) -> bool:
    managers = sys.modules.get("multiprocessing.managers")
    return managers is not None and issubclass(type(obj), managers.BaseProxy)


def views_shared_memory(obj: Any) -> bool:
    """Whether it is an array through which other processes' writes would show."""
    if not issubclass(type(obj), np.ndarray):
        return False
    *views, memory = owners(obj)
    if isinstance(memory, mmap.mmap):
        return getattr(views[-1], "mode", None) not in ("r", "c")
    return needs_inheritance(memory) or is_handle(memory)


def send_once(obj: Any) -> Any:
    """A reducer for a pickle that has one reader."""
    return (_load, (bytes(ForkingPickler.dumps(obj)),)) if is_handle(obj) else None


def _load(data: bytes) -> Any:
    return ForkingPickler.loads(data)


def find_inherited(key: int) -> Any:
    return inherited[key]
