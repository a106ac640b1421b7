"""Simulators that keep their state in their process or in a server, by their own docs or source.

An env that uses one cannot share a process, and a snapshot cannot hold its state.
"""

import functools
import sys
import types
from collections.abc import Set

# By the module that shows it to be in use.
_ONE_FOR_EACH_PROCESS = {
    "pybullet": "PyBullet, whose calls go to one default simulation",
    "libsumo": "libsumo, which runs one simulation",
    "libtraci": "libtraci, whose calls go to one active connection",
    "traci": "TraCI, whose calls go to one default connection",
    "retro": "Retro, which allows one emulator",
    "stable_retro": "Stable-Retro, which allows one emulator",
    "pyrep": "PyRep, which runs one CoppeliaSim",
    "metadrive": "MetaDrive, which allows one engine",
    "direct.showbase.ShowBase": "Panda3D's ShowBase, which allows one instance",
    "controller.wb": "Webots, which controls one robot",
    "pyswmm": "PySWMM, which runs one simulation",
    "opendssdirect": "OpenDSSDirect, whose calls go to one default engine",
    "ple": "PLE, whose games draw on one screen",
    "miniworld.miniworld": "MiniWorld, whose worlds are one OpenGL display list",
}
_MUJOCO_CALLBACKS = (
    *("control", "passive", "sensor", "contactfilter"),
    *("act_dyn", "act_gain", "act_bias"),
)
_CALLBACK = "the envs install MuJoCo's {} callback, of which there is one in each process"
READS_PIXELS = {"surfarray", "get_at", "tostring", "tobytes", "get_view", "get_buffer"}


def imported() -> list[str]:
    return [module for module in _ONE_FOR_EACH_PROCESS if module in sys.modules]


def in_use() -> str | None:
    """The evidence, if this process has imported one, or has installed a callback of MuJoCo's."""
    for module in imported():
        return f"the envs import {_ONE_FOR_EACH_PROCESS[module]} in each process"
    for name in _MUJOCO_CALLBACKS if "mujoco" in sys.modules else ():
        if (get := getattr(sys.modules["mujoco"], f"get_mjcb_{name}", None)) and get() is not None:
            return _CALLBACK.format(name)
    return None


def among_names(names: Set[str]) -> str | None:
    """The evidence in the names of the attributes that an env's code uses."""
    for name in _MUJOCO_CALLBACKS:
        if f"set_mjcb_{name}" in names:
            return _CALLBACK.format(name)
    display = sys.modules.get("pygame.display")
    if display and display.get_surface() is not None and not names.isdisjoint(READS_PIXELS):
        return "the envs read pygame's window, of which there is one in each process"
    return None


@functools.lru_cache(1024)
def named(module: str) -> str | None:
    """The simulator's module, if this module is that one or a submodule of it."""
    return next(
        (each for each in _ONE_FOR_EACH_PROCESS if f"{module}.".startswith(f"{each}.")), None
    )


def behind(obj: object) -> str | None:
    """The simulator's module, if the object is that, or one of its classes or functions."""
    if type(obj) is types.ModuleType:
        return named(obj.__name__)
    if isinstance(obj, type | types.FunctionType | types.BuiltinFunctionType):
        return named(str(getattr(obj, "__module__", "")))
    return None
