"""A pool's render mode, and its frames."""

from collections.abc import Callable, Sequence
from typing import Any

from gymnasium.error import DependencyNotInstalled

from ringstep._built_in import mujoco_tasks
from ringstep._built_in.drawing.gymnasium_painters import CLASSIC, ClassicPainter, MujocoPainter
from ringstep._built_in.drawing.painter import Frame, Painter
from ringstep._built_in.drawing.quadrotor import QuadrotorPainter
from ringstep._errors import BadValue

Read = Callable[[str], list[Any]]
"""Gives one parameter of each env in question."""


def _painter(env: object, config: dict[str, Any]) -> Painter | None:
    if not isinstance(env, str):
        return None
    if env in CLASSIC:
        return ClassicPainter(env)
    if env in mujoco_tasks.MODEL_FILES:
        return MujocoPainter(env, config)
    return QuadrotorPainter() if env == "ringstep/Quadrotor-v0" else None


class Renderer:
    """`config` is the one for the workers: without `render_mode`, if that is dealt with here."""

    def __init__(self, env: object, config: dict[str, Any]) -> None:
        self._painter = _painter(env, config)
        self.config = dict(config)
        self.mode: str | None = self.config.pop("render_mode", None) if self._painter else None
        if self.mode not in (None, "rgb_array"):
            raise BadValue(
                f'render_mode must be None or "rgb_array", not {self.mode!r}. For a window, put '
                "Gymnasium's HumanRendering wrapper around the envs"
            )

    def metadata(self, read: Read) -> dict[str, Any]:
        if self._painter is None:
            return {"render_modes": []}
        fps = self._painter.fps or max(1, round(min(1 / read("dt")[0], 1e6)))
        return {"render_modes": ["rgb_array"], "render_fps": fps}

    def frames(self, read: Read, env_ids: Sequence[int]) -> list[Frame | None]:
        if self._painter is None or self.mode is None:
            return [None] * len(env_ids)
        names = self._painter.parameters
        try:
            return [
                self._painter.draw(env, dict(zip(names, values, strict=True)))
                for env, *values in zip(env_ids, *map(read, names), strict=True)
            ]
        except (ModuleNotFoundError, DependencyNotInstalled) as error:
            advice = 'Rendering needs the extra: pip install "ringstep[render]"'
            raise type(error)(f"{error}. {advice}") from error

    def close(self) -> None:
        if self._painter is not None:
            self._painter.close()
