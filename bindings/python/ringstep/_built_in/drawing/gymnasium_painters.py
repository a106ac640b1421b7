"""Draws a native env by giving its state to an idle Gymnasium env of the same task."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.registration import load_env_creator

from ringstep._built_in import mujoco_tasks
from ringstep._built_in.drawing.painter import Frame
from ringstep._errors import BadState


class _Classic(NamedTuple):
    creator: str
    fps: int
    parameters: tuple[str, ...] = ()


_HILL = ("min_position", "max_position", "goal_position")
CLASSIC = {
    "ringstep/Acrobot-v1": _Classic("AcrobotEnv", 15, ("LINK_LENGTH_1", "LINK_LENGTH_2")),
    "ringstep/CartPole-v1": _Classic("CartPoleEnv", 50, ("length", "x_threshold")),
    "ringstep/MountainCar-v0": _Classic("MountainCarEnv", 30, _HILL),
    "ringstep/MountainCarContinuous-v0": _Classic("Continuous_MountainCarEnv", 30, _HILL),
    "ringstep/Pendulum-v1": _Classic("PendulumEnv", 30),
}


class _ThroughGymnasium:
    def __init__(self, creator: str, keywords: dict[str, Any]) -> None:
        self._creator, self._keywords = creator, keywords
        self._made: Any = None

    def _env(self) -> Any:
        if self._made is None:
            self._made = load_env_creator(self._creator)(render_mode="rgb_array", **self._keywords)
            self._made.reset(seed=0)
        return self._made

    def close(self) -> None:
        made, self._made = self._made, None
        if made is not None:
            made.close()


class ClassicPainter(_ThroughGymnasium):
    def __init__(self, env_id: str) -> None:
        task = CLASSIC[env_id]
        super().__init__(f"gymnasium.envs.classic_control:{task.creator}", {})
        self.parameters = ("state", *task.parameters)
        self.fps: int | None = task.fps

    def draw(self, index: int, values: Mapping[str, Any]) -> Frame | None:
        if values["state"] is None:  # before the first reset
            return None
        env = self._env()
        vars(env).update(values)
        frame: Frame = env.render()
        return frame


class MujocoPainter(_ThroughGymnasium):
    parameters: tuple[str, ...] = ("state",)
    fps: int | None = None

    def __init__(self, env_id: str, config: dict[str, Any]) -> None:
        keywords = {
            name: config[name] for name in (*mujoco_tasks.CAMERA, "xml_file") if name in config
        }
        file = keywords.get("xml_file")
        if isinstance(file, os.PathLike) or str(file).startswith("."):
            keywords["xml_file"] = os.path.abspath(os.path.expanduser(keywords["xml_file"]))
        task = env_id.removeprefix("ringstep/").removesuffix("-v5")
        module = mujoco_tasks.MODEL_FILES[env_id].removesuffix(".xml").removesuffix("_v5")
        super().__init__(f"gymnasium.envs.mujoco.{module}_v5:{task}Env", keywords)
        self._aims: dict[int, Any] = {}

    def draw(self, index: int, values: Mapping[str, Any]) -> Frame | None:
        import mujoco

        env, state = self._env(), values["state"]
        env.set_state(state[: env.model.nq], state[env.model.nq :])
        # Gymnasium aims a free camera at where its env is in its first frame.
        aim = (env.mujoco_renderer.default_cam_config or {}).get("lookat")
        aim = np.median(env.data.geom_xpos, axis=0) if aim is None else aim
        aim = self._aims.setdefault(index, aim)
        if (viewer := env.mujoco_renderer.viewer) is not None:
            viewer.make_context_current()  # Another env may have drawn since.
            viewer.cam.lookat[:] = aim
        try:
            frame: Frame = env.render()
        except mujoco.FatalError as error:
            raise BadState(
                f"MuJoCo cannot draw: {error}. It needs OpenGL. Without a screen, set the "
                "environment variable MUJOCO_GL to egl, or to osmesa if there is no GPU"
            ) from error
        return frame
