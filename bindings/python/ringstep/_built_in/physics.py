"""Builds a worker's model and data, and gives their addresses to envs/mujoco/physics.cpp."""

import ctypes
import importlib.resources
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ringstep import _core
from ringstep._built_in.specs import effective, task_of
from ringstep._codec.values import Hooks
from ringstep._errors import BadType, BadValue
from ringstep._state.libraries import mujoco_models
from ringstep._state.version_1.model_files import checksum_of_files

_COMPILED = "ringstep.compiled"
_MODEL_ARRAYS = ("qpos0", "body_mass", "actuator_ctrlrange")
_DATA_ARRAYS = (
    *("qpos", "qvel", "ctrl", "xpos", "xipos", "cinert", "cvel", "qfrc_actuator", "cfrc_ext"),
    *("ten_length", "ten_velocity"),
)
_FUNCTIONS = (
    *("mj_step", "mj_forward", "mj_resetData", "mj_rnePostConstraint"),
    *("mj_getState", "mj_setState"),
)


class Physics:
    """A `prepare` for a plug-in. It must live as long as the envs do.

    `own_process`: nothing else in this process uses MuJoCo.
    """

    def __init__(self, env_id: str, own_process: bool) -> None:
        self._id, self._own_process = env_id, own_process

    def __call__(self, encoded: bytes) -> tuple[bytes, ...]:
        """The fields of a Prepared, in plugin/native_group.hpp."""
        if (file := task_of(self._id).model) is None:
            raise BadValue(f"{self._id} needs no Python: give it to ringstep_pool_open")
        mujoco, hooks = _import_mujoco(), Hooks(())
        given = _core.decode(encoded, hooks)
        # A replacement gets the first workers' model, whatever has become of its files.
        compiled, of_text = given.pop(_COMPILED, None) or (None, None)
        keywords = effective(given)
        if compiled is None:
            path = _model_path(keywords.get("xml_file", file))
            self._model = mujoco.MjModel.from_xml_path(str(path))
            compiled, of_text = mujoco_models.to_bytes(self._model), checksum_of_files(path)
        else:
            self._model = mujoco_models.from_bytes(compiled)
        _require_plain(mujoco, self._model)
        self._data = mujoco.MjData(self._model)
        if self._own_process:
            stop_timers(mujoco)
        physics = _addresses(mujoco, self._model, self._data)
        physics["main_body"] = _body_id(self._model, keywords.get("main_body", 1))
        named = [keywords, keywords]
        if "xml_file" in keywords:
            # A snapshot follows a model whose files have moved, not one that was edited.
            digest = f"SHA-256 {mujoco_models.digest_of(self._model).hex()}"
            named = [keywords | {"xml_file": each} for each in (digest, of_text)]
        config = {"keywords": keywords, "physics": physics}
        again = given | {_COMPILED: (compiled, of_text)}
        return tuple(_core.encode(each, hooks) for each in (config, *named, again))


def _import_mujoco() -> Any:
    try:
        import mujoco
    except ModuleNotFoundError as error:
        advice = 'This env needs the extra: pip install "ringstep[mujoco]"'
        raise ModuleNotFoundError(f"{error}. {advice}", name=error.name) from None
    return mujoco


def _model_path(name: Any) -> Path:
    """As in Gymnasium, a bare name is that of one of its assets."""
    if not isinstance(name, str):
        raise BadType(f"xml_file must be a path, not {name!r}")
    assets = Path(str(importlib.resources.files("gymnasium"))) / "envs/mujoco/assets"
    path = Path(name).expanduser() if name.startswith((".", "~")) else assets / name
    if not path.is_file():
        hint = "" if name.startswith((".", "~", "/")) else f"; for a file of yours, write ./{name}"
        raise FileNotFoundError(f"xml_file: there is no file {path}{hint}")
    return path


def _require_plain(mujoco: Any, model: Any) -> None:
    """Envs take turns at one mjData, so nothing may outlast a step outside MuJoCo's state."""
    sleeps = model.opt.enableflags & int(getattr(mujoco.mjtEnableBit, "mjENBL_SLEEP", 0))
    for feature, used in (("sleep", sleeps), ("plug-ins", model.nplugin), ("flex", model.nflex)):
        if used:
            raise BadValue(
                f"the model uses {feature}, which the native envs cannot run exactly. Use "
                "Gymnasium's env: leave ringstep/ out of the id"
            )


def _body_id(model: Any, body: Any) -> int:
    try:
        return int(model.body(body).id)
    except (KeyError, IndexError, TypeError):
        raise BadValue(f"main_body must be a body's name or number, not {body!r}") from None


def _library(mujoco: Any) -> ctypes.CDLL:
    if sys.platform == "win32":
        return ctypes.CDLL(os.path.join(os.path.dirname(mujoco.__file__), "mujoco.dll"))
    return ctypes.CDLL(mujoco._functions.__file__)  # The search goes on in what it links to.


def stop_timers(mujoco: Any) -> None:
    """Each new MjData has MuJoCo time every stage of a step, which takes a fifth of that step.

    `mujoco.set_mjcb_time(None)` would only put the same timer back.
    """
    ctypes.c_void_p.in_dll(_library(mujoco), "mjcb_time").value = None


def _address(library: ctypes.CDLL, symbol: str) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(library, symbol))


def _addresses(mujoco: Any, model: Any, data: Any) -> dict[str, Any]:
    if data.qpos.dtype != np.float64:
        raise BadValue("the native envs need a build of MuJoCo that computes in float64")
    arrays = {name: getattr(model, name) for name in _MODEL_ARRAYS}
    arrays |= {name: getattr(data, name) for name in _DATA_ARRAYS}
    found: dict[str, Any] = {name: [each.ctypes.data, each.size] for name, each in arrays.items()}

    library = _library(mujoco)
    found |= {name: _address(library, name) for name in _FUNCTIONS}
    # It is deprecated. Without it an error of MuJoCo's ends the worker.
    handler = "mju_user_error"
    found[handler] = _address(library, handler) if hasattr(library, handler) else 0
    found["random_standard_normal"] = _core.STANDARD_NORMAL_ADDRESS

    # The other parts of the state are inputs that nobody can set here.
    kinds = mujoco.mjtState
    parts = int(kinds.mjSTATE_FULLPHYSICS) | int(kinds.mjSTATE_WARMSTART) | int(kinds.mjSTATE_CTRL)
    return found | {
        "model": model._address,
        "data": data._address,
        "timestep": model.opt.timestep,
        "state_parts": parts,
        "state_size": mujoco.mj_stateSize(model, parts),
    }
