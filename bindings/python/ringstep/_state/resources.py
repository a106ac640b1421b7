"""The resources of a process, such as files, locks and windows. A snapshot leaves them out.

An env reads no results back from them, so the restored env keeps those that it has.
"""

import gc
import io
import mmap
import sys
import weakref
from typing import Any

import numpy as np

from ringstep._checks.user_code import assigned_by
from ringstep._codec import objects
from ringstep._sharing import shared_objects
from ringstep._sharing.shared_arrays import owners, shows_others_writes
from ringstep._state import registry

_CLASSES = {
    "_thread": {"lock", "RLock"},
    "threading": {"Condition", "Barrier"},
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
    "pygame": {"Clock", "Font", "Window", "Sound"},
    "pyglet": {"BaseWindow", "Clock"},
    "glfw": {"LP__GLFWwindow"},
    "tkinter": {"Misc"},
    "mujoco": {"Renderer", "GLContext", "Handle", "MjrContext", "MjvScene"},
    "dm_control": {"Camera", "MjrContext"},
    "gymnasium": {"EnvSpec", "MujocoRenderer", "BaseRender"},
    "gym": {"EnvSpec", "MujocoRenderer", "Viewer", "SimpleImageViewer", "VideoRecorder"},
    "highway_env": {"EnvViewer"},
    "stable_baselines3": {"ResultsWriter", "Logger"},
    "ringstep": {"SnapshotContext"},  # a Replay's
}
# The envs of these packages draw each picture anew, on surfaces that they make when they need them.
_REDRAW = {"gymnasium", "gym", "minigrid", "mpe2"}

# Attributes that record how an env was made, or how it is shown, by the class that sets them.
_OF_EVERY_ENV = {
    "render_mode",
    "_cached_spec",
    "_saved_kwargs",
    "_ezpickle_args",
    "_ezpickle_kwargs",
}
_ATTRIBUTES = {
    ("stable_baselines3", "Monitor"): {"t_start"},
    ("stable_baselines3", "VecMonitor"): {"t_start"},
    ("stable_baselines3", "VecEnvWrapper"): {"class_attributes"},
    ("stable_baselines3", "VecVideoRecorder"): {
        *("env", "record_video_trigger", "video_folder", "name_prefix", "video_length"),
        *("frames_per_sec", "video_name", "video_path", "recording", "recorded_frames"),
    },
    ("gymnasium", "RecordEpisodeStatistics"): {"episode_start_time", "episode_start_times"},
    ("gymnasium", "MujocoEnv"): {"fullpath", "width", "height", "camera_name", "camera_id"},
    ("gymnasium", "RecordVideo"): {
        *("episode_trigger", "step_trigger", "gc_trigger", "disable_logger", "video_folder"),
        *("name_prefix", "video_length", "frames_per_sec", "_video_name", "recording"),
        *("recorded_frames", "render_history"),
    },
    ("minigrid", "MiniGridEnv"): {"render_size", "screen_size"},
    ("mpe2", "SimpleEnv"): {"renderOn"},
    ("ringstep", "CheckWrapper"): {"check_notes"},
}

_is_shared_block: weakref.WeakKeyDictionary[mmap.mmap, bool] = weakref.WeakKeyDictionary()


@objects.per_class
def unsaved_attributes(cls: type) -> frozenset[str]:
    """Those of the tables above, but for any that a subclass from another package sets too."""
    found = set(_OF_EVERY_ENV)
    for key in objects.lineage(cls):
        if names := _ATTRIBUTES.get(key):
            subclasses = (each for each in cls.__mro__ if key in objects.lineage(each))
            own = (each for each in subclasses if objects.package_of(each) != key[0])
            found |= names.difference(*map(assigned_by, own))
    return frozenset(found)


@objects.per_class
def is_resource_class(cls: type) -> bool | None:
    """None if it depends on the instance."""
    lineage = objects.lineage(cls)
    if any(name in _CLASSES.get(package, ()) for package, name in lineage):
        return True
    if issubclass(cls, io.StringIO | io.BytesIO):
        return False
    depends = {("_io", "_IOBase"), ("_ctypes", "_CData"), ("torch", "Tensor"), ("numpy", "ndarray")}
    is_of_multiprocessing = any(package == "multiprocessing" for package, _ in lineage)
    return None if is_of_multiprocessing or not depends.isdisjoint(lineage) else False


@objects.per_class
def is_never_resource(cls: type) -> bool:
    """Whether `is_resource_attribute` is false for all its instances."""
    is_picture = ("pygame", "Surface") in objects.lineage(cls)
    return is_resource_class(cls) is False and cls not in (dict, list, tuple) and not is_picture


def _is_shared_with_others(array: Any) -> bool:
    *_, memory = owners(array)
    if not isinstance(memory, mmap.mmap):
        return shared_objects.needs_inheritance(memory) or (
            shared_objects.is_handle(memory) and is_resource(memory)
        )
    if memory not in _is_shared_block:  # Only the object that has mapped it can tell.
        holders = gc.get_referrers(memory)
        holders += gc.get_referrers(*(each for each in holders if type(each) is dict))
        packages = (package for each in holders for package, _ in objects.lineage(type(each)))
        _is_shared_block[memory] = "multiprocessing" in packages
    return _is_shared_block[memory]


def is_resource(obj: Any) -> bool:
    """For an object anywhere in the env."""
    cls: Any = type(obj)
    if (by_class := is_resource_class(cls)) is not None:
        return by_class and registry.entry_of(cls) is None
    if issubclass(cls, np.ndarray):
        return obj.base is not None and shows_others_writes(obj) and _is_shared_with_others(obj)
    if issubclass(cls, io.IOBase):
        return obj is sys.stdout or obj is sys.stderr or obj.closed or not obj.readable()
    if shared_objects.is_handle(obj):
        # A pipe that the env can read from may lead to a simulator, so it is refused.
        return not getattr(obj, "readable", False) and not shared_objects.came_by_call(obj)
    return shared_objects.needs_inheritance(obj)


def is_surface(obj: object) -> bool:
    return ("pygame", "Surface") in objects.lineage(type(obj))


def is_window(obj: object) -> bool:
    return is_surface(obj) and obj is sys.modules["pygame"].display.get_surface()


def is_resource_attribute(layer: type, name: str, value: Any) -> bool:
    """For an attribute of an env or a wrapper. Surfaces and collections of resources count too."""
    cls = type(value)
    items = value.values() if cls is dict else value if cls in (list, tuple) else None
    if items is None:
        is_screen = is_surface(value) and (is_window(value) or _is_redrawn(layer, name))
        return is_screen or is_resource(value)
    may_be = (is_resource_class(type(each)) or is_surface(each) for each in items)
    return (
        bool(items)
        and all(may_be)
        and all(is_resource_attribute(layer, name, each) for each in items)
    )


def _is_redrawn(layer: type, name: str) -> bool:
    return any(
        objects.package_of(base) in _REDRAW and name in assigned_by(base) for base in layer.__mro__
    )
