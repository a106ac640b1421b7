"""What belongs to the process, and stays as the restored env has it; and what is out of reach."""

import functools
import io
import random
import sys
import types
from typing import Any

import numpy as np

from ringstep._sharing import handles
from ringstep._state import objects, paths, registry

# A class is given by its package and its name, since packages move their classes about.
_CLASSES = {
    "_thread": {"lock", "RLock"},
    "threading": {"Condition", "Event", "Semaphore", "Barrier"},
    "logging": {"Logger", "LoggerAdapter", "Handler"},
    "_csv": {"writer", "Writer"},
    "csv": {"DictWriter"},
    "tempfile": {"TemporaryDirectory"},
    "concurrent": {"Executor"},
    "weakref": {"finalize"},
    "multiprocessing": {"BaseProxy", "SharedMemory", "ShareableList"},
    "tqdm": {"tqdm"},
    "torch": {"SummaryWriter"},
    "matplotlib": {"Artist", "FigureCanvasBase"},
    "pygame": {"Surface", "Clock", "Font", "Window", "Sound"},
    "mujoco": {
        "Renderer",
        "GLContext",
        "Handle",
        "MjrContext",
        "MjvScene",
        "MjvCamera",
        "MjvOption",
    },
    "gymnasium": {"EnvSpec", "MujocoRenderer", "BaseRender"},
    "gym": {"EnvSpec", "MujocoRenderer", "Viewer", "SimpleImageViewer", "VideoRecorder"},
    "stable_baselines3": {"ResultsWriter", "Logger"},
}
_PACKAGES = {"pyglet", "glfw", "tkinter"}

# Attributes that record how an env was made, or how it is shown.
_ALWAYS_KEPT = {
    "render_mode",
    "_cached_spec",
    "_saved_kwargs",
    "_ezpickle_args",
    "_ezpickle_kwargs",
}
_KEPT = {
    ("stable_baselines3", "Monitor"): {"t_start"},
    ("gymnasium", "RecordEpisodeStatistics"): {"episode_start_time"},
    ("gymnasium", "MujocoEnv"): {"fullpath", "width", "height", "camera_name", "camera_id"},
    ("gymnasium", "RecordVideo"): {
        *("episode_trigger", "step_trigger", "gc_trigger", "disable_logger", "video_folder"),
        *("name_prefix", "video_length", "frames_per_sec", "_video_name", "recording"),
        *("recorded_frames", "render_history"),
    },
    ("minigrid", "MiniGridEnv"): {"render_size", "screen_size"},
    ("mpe2", "SimpleEnv"): {"renderOn"},
}

# These simulators keep their state in the module or in a server, and an env holds only numbers.
_SIMULATOR_MODULES = ("pybullet", "libsumo", "traci")


@objects.per_class
def kept_names(cls: type) -> frozenset[str]:
    keys = ((objects.package_of(base), base.__name__) for base in cls.__mro__)
    return frozenset(_ALWAYS_KEPT.union(*(_KEPT.get(key, ()) for key in keys)))


@objects.per_class
def _verdict(cls: type) -> bool | None:
    """None: it depends on the object."""
    for base in cls.__mro__:
        package = objects.package_of(base)
        if package in _PACKAGES or base.__name__ in _CLASSES.get(package, ()):
            return True
    if issubclass(cls, io.StringIO | io.BytesIO):
        return False
    depends = ("_io", "_ctypes", "multiprocessing", "torch")
    if cls in (list, tuple, dict) or any(objects.package_of(b) in depends for b in cls.__mro__):
        return None
    return None if issubclass(cls, np.ndarray) else False


def owns(obj: Any) -> bool:
    cls: Any = type(obj)
    if (verdict := _verdict(cls)) is not None:
        return verdict and registry.entry_of(cls) is None
    if cls in (list, tuple, dict):  # such as a list of sprites, which is None until it is needed
        items = obj.values() if cls is dict else obj
        return bool(obj) and all(_verdict(type(each)) and owns(each) for each in items)
    if issubclass(cls, np.ndarray):
        return obj.base is not None and handles.views_shared_memory(obj)
    if issubclass(cls, io.IOBase):
        return obj is sys.stdout or obj is sys.stderr or obj.closed or not obj.readable()
    if handles.is_handle(obj):
        return not getattr(obj, "readable", False)  # A pipe may lead to a simulator.
    return handles.needs_inheritance(obj)


def global_generators() -> dict[str, Any]:
    numpys = np.random.mtrand._rand
    return {"random": random._inst, "numpy": numpys, "numpy bits": numpys._bit_generator}


def simulator_in(obj: object) -> str | None:
    """The name of a simulator's module, if this is the module or one of its functions."""
    if type(obj) is types.ModuleType:
        name = obj.__name__
    elif type(obj) is types.BuiltinFunctionType:
        name = obj.__module__
    else:
        return None
    package = str(name).partition(".")[0]
    return package if package in _SIMULATOR_MODULES else None


def simulator_used_by(code: Any) -> str | None:
    """For a class or a function."""
    if sys.modules.keys().isdisjoint(_SIMULATOR_MODULES):
        return None
    return _simulator_used_by(code, frozenset(registry.registered()))


@functools.lru_cache(1024)
def _simulator_used_by(code: Any, registered: frozenset[str]) -> str | None:
    """`registered` is only a part of the cache's key."""
    for each in paths.reachable([code], into_registered=False):
        if type(each) is types.FunctionType:  # It may import the module for itself.
            for name in set(each.__code__.co_names).intersection(_SIMULATOR_MODULES):
                return name
        if (simulator := simulator_in(each)) is not None:
            return simulator
    return None
