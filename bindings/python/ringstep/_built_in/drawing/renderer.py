"""A pool's render mode, and its frames.

Except for the quadrotor, a native env is drawn by giving its state to an idle Gymnasium env of the
same task. No drawing library is imported before the first frame.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import load_env_creator
from gymnasium.error import DependencyNotInstalled

from ringstep._built_in import specs
from ringstep._built_in.drawing.quadrotor import draw_quadrotor
from ringstep._errors import BadState, BadValue

Read = Callable[[str], list[Any]]
"""Gives one parameter of each env in question."""


class Renderer:
    """`config` is the one for the workers: without `render_mode`, if that is dealt with here."""

    def __init__(self, env: object, config: dict[str, Any]) -> None:
        self._task = task = specs.task_of(env)
        self._can_draw = bool(task.drawn_by or task.shown)
        wanted = (*specs.CAMERA, "xml_file") if task.model else ()
        self._keywords = {name: config[name] for name in wanted if name in config}
        if (
            isinstance(file := self._keywords.get("xml_file", ""), os.PathLike)
            or str(file)[:1] == "."
        ):
            self._keywords["xml_file"] = os.path.abspath(os.path.expanduser(file))
        self._idle_env: Any = None
        self._aims: dict[int, Any] = {}  # of MuJoCo's camera, for each env
        self.config = dict(config)
        self.mode: str | None = self.config.pop("render_mode", None) if self._can_draw else None
        if self.mode not in (None, "rgb_array"):
            raise BadValue(
                f'render_mode must be None or "rgb_array", not {self.mode!r}. For a window, put '
                "Gymnasium's HumanRendering wrapper around the envs"
            )

    def metadata(self, read: Read) -> dict[str, Any]:
        if not self._can_draw:
            return {"render_modes": []}
        fps = self._task.fps or max(1, round(min(1 / read("dt")[0], 1e6)))
        return {"render_modes": ["rgb_array"], "render_fps": fps}

    def frames(self, read: Read, env_ids: Sequence[int]) -> list[Any]:
        if self.mode is None:
            return [None] * len(env_ids)
        names = "state", *self._task.shown
        try:
            return [
                self._draw(index, dict(zip(names, values, strict=True)))
                for index, *values in zip(env_ids, *map(read, names), strict=True)
            ]
        except (ModuleNotFoundError, DependencyNotInstalled) as error:
            advice = 'Rendering needs the extra: pip install "ringstep[render]"'
            raise type(error)(f"{error}. {advice}") from error

    def _draw(self, index: int, values: dict[str, Any]) -> Any:
        if self._task.drawn_by is None:
            return draw_quadrotor(**values)
        if values["state"] is None:  # before the first reset
            return None
        if self._idle_env is None:
            make = load_env_creator(f"gymnasium.envs.{self._task.drawn_by}")
            self._idle_env = make(render_mode="rgb_array", **self._keywords)
            self._idle_env.reset(seed=0)
        if self._task.model:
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
