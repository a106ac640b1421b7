"""Objects that stand for something shared between processes, which a plain pickle would copy."""

import contextlib
import importlib
import pickle
import sys
from multiprocessing import connection
from multiprocessing.reduction import ForkingPickler
from typing import Any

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


def reduce_to_array(obj: Any) -> Any:
    """A reducer that pickles a plain tensor or a Parameter as an array of NumPy's."""
    if is_cpu_tensor(obj) and not vars(obj):
        torch, cls = sys.modules["torch"], type(obj)
        with contextlib.suppress(TypeError, RuntimeError):  # NumPy lacks its type.
            if cls in (torch.Tensor, torch.nn.Parameter):
                return _tensor, (obj.detach().numpy(), cls is not torch.Tensor, obj.requires_grad)
    return None


def _tensor(array: Any, is_parameter: bool, requires_grad: bool) -> Any:
    torch = importlib.import_module("torch")
    tensor = torch.from_numpy(array).requires_grad_(requires_grad)
    return torch.nn.Parameter(tensor, requires_grad) if is_parameter else tensor


def is_handle(obj: Any) -> bool:
    """Whether multiprocessing can send it to a running process, and it then stays shared."""
    return type(obj) in _CONNECTIONS or (is_cpu_tensor(obj) and obj.is_shared())


def note_call(obj: Any) -> None:
    """Marks a shared tensor that came with a call, which snapshots treat as the env's own data."""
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


def is_shared(obj: object) -> bool:
    """Whether a fork would exchange data with its parent through it."""
    return is_handle(obj) or needs_inheritance(obj)


def send_once(obj: Any) -> Any:
    """A reducer that keeps a handle shared, in a pickle that is loaded only once."""
    return (pickle.loads, (bytes(ForkingPickler.dumps(obj)),)) if is_handle(obj) else None


def find_inherited(key: int) -> Any:
    return inherited[key]
