"""A pool's render mode, and its frames.

Except for the quadrotor, a native env is drawn by giving its state to an idle Gymnasium env of the
same task. No drawing library is imported before the first frame.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.error import DependencyNotInstalled

from ringstep._built_in import mujoco_tasks
from ringstep._built_in.drawing.quadrotor import draw_quadrotor
from ringstep._errors import BadState, BadValue

Read = Callable[[str], list[Any]]
"""Gives one parameter of each env in question."""


class _Task(NamedTuple):
    creator: str | None  # of the Gymnasium env that draws it, under gymnasium.envs
    fps: int | None = None  # None for one frame in each `dt`
    parameters: tuple[str, ...] = ()  # those of the native env that a frame shows, besides `state`


_LINKS = ("LINK_LENGTH_1", "LINK_LENGTH_2")
_HILL = ("min_position", "max_position", "goal_position")
_TASKS = {
    "ringstep/Acrobot-v1": _Task("classic_control:AcrobotEnv", 15, _LINKS),
    "ringstep/CartPole-v1": _Task("classic_control:CartPoleEnv", 50, ("length", "x_threshold")),
    "ringstep/MountainCar-v0": _Task("classic_control:MountainCarEnv", 30, _HILL),
    "ringstep/MountainCarContinuous-v0": _Task(
        "classic_control:Continuous_MountainCarEnv", 30, _HILL
    ),
    "ringstep/Pendulum-v1": _Task("classic_control:PendulumEnv", 30),
    "ringstep/Ant-v5": _Task("mujoco.ant_v5:AntEnv"),
    "ringstep/HalfCheetah-v5": _Task("mujoco.half_cheetah_v5:HalfCheetahEnv"),
    "ringstep/Hopper-v5": _Task("mujoco.hopper_v5:HopperEnv"),
    "ringstep/Humanoid-v5": _Task("mujoco.humanoid_v5:HumanoidEnv"),
    "ringstep/Walker2d-v5": _Task("mujoco.walker2d_v5:Walker2dEnv"),
    "ringstep/Quadrotor-v0": _Task(None, parameters=("arm_length",)),
}


def _mujoco_keywords(config: dict[str, Any]) -> dict[str, Any]:
    keywords = {name: config[name] for name in (*mujoco_tasks.CAMERA, "xml_file") if name in config}
    file = keywords.get("xml_file")
    if isinstance(file, os.PathLike) or str(file).startswith("."):
        keywords["xml_file"] = os.path.abspath(os.path.expanduser(keywords["xml_file"]))
    return keywords


class Renderer:
    """`config` is the one for the workers: without `render_mode`, if that is dealt with here."""

    def __init__(self, env: object, config: dict[str, Any]) -> None:
        self._task = _TASKS.get(env) if isinstance(env, str) else None
        self._uses_mujoco = isinstance(env, str) and env in mujoco_tasks.MODEL_FILES
        self._keywords = _mujoco_keywords(config) if self._uses_mujoco else {}
        self._idle_env: Any = None
        self._aims: dict[int, Any] = {}  # of MuJoCo's camera, for each env
        self.config = dict(config)
        self.mode: str | None = self.config.pop("render_mode", None) if self._task else None
        if self.mode not in (None, "rgb_array"):
            raise BadValue(
                f'render_mode must be None or "rgb_array", not {self.mode!r}. For a window, put '
                "Gymnasium's HumanRendering wrapper around the envs"
            )

    def metadata(self, read: Read) -> dict[str, Any]:
        if self._task is None:
            return {"render_modes": []}
        fps = self._task.fps or max(1, round(min(1 / read("dt")[0], 1e6)))
        return {"render_modes": ["rgb_array"], "render_fps": fps}

    def frames(self, read: Read, env_ids: Sequence[int]) -> list[Any]:
        if self._task is None or self.mode is None:
            return [None] * len(env_ids)
        names = "state", *self._task.parameters
        try:
            return [
                self._draw(self._task.creator, index, dict(zip(names, values, strict=True)))
                for index, *values in zip(env_ids, *map(read, names), strict=True)
            ]
        except (ModuleNotFoundError, DependencyNotInstalled) as error:
            advice = 'Rendering needs the extra: pip install "ringstep[render]"'
            raise type(error)(f"{error}. {advice}") from error

    def _draw(self, creator: str | None, index: int, values: dict[str, Any]) -> Any:
        if creator is None:
            return draw_quadrotor(**values)
        if values["state"] is None:  # before the first reset
            return None
        if self._idle_env is None:
            make = load_env_creator(f"gymnasium.envs.{creator}")
            self._idle_env = make(render_mode="rgb_array", **self._keywords)
            self._idle_env.reset(seed=0)
        if self._uses_mujoco:
            return self._draw_mujoco(self._idle_env, index, values["state"])
        vars(self._idle_env).update(values)
        return self._idle_env.render()

    def _draw_mujoco(self, env: Any, index: int, state: Any) -> Any:
        import mujoco

        env.set_state(state[: env.model.nq], state[env.model.nq :])
        # Gymnasium aims a free camera at where its env is in its first frame.
        aim = (env.mujoco_renderer.default_cam_config or {}).get("lookat")
        aim = np.median(env.data.geom_xpos, axis=0) if aim is None else aim
        aim = self._aims.setdefault(index, aim)
        if (viewer := env.mujoco_renderer.viewer) is not None:
            viewer.make_context_current()  # Another env may have drawn since.
            viewer.cam.lookat[:] = aim
        try:
            return env.render()
        except mujoco.FatalError as error:
            raise BadState(
                f"MuJoCo cannot draw: {error}. It needs OpenGL. Without a screen, set the "
                "environment variable MUJOCO_GL to egl, or to osmesa if there is no GPU"
            ) from error

    def close(self) -> None:
        env, self._idle_env = self._idle_env, None
        if env is not None:
            env.close()
