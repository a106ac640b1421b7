"""The point that the free camera of Gymnasium's MuJoCo envs looks at.

A snapshot leaves the renderer out. But that aims the camera by the first frame that it draws, so
the aim is state.
"""

from typing import Any

import numpy as np

from ringstep._state import objects


def _offscreen_viewers(renderer: Any) -> list[Any]:
    viewers = objects.dict_of(renderer).get("_viewers", {})
    return [each for mode, each in viewers.items() if mode != "human"]


def aim_of(renderer: Any) -> list[float] | None:
    viewers = _offscreen_viewers(renderer)
    return viewers[0].cam.lookat.tolist() if viewers else None


def aim(layer: Any, point: list[float]) -> None:
    renderer = objects.dict_of(layer).get("mujoco_renderer")
    if renderer is None or layer.render_mode == "human":
        return
    renderer.default_cam_config = (renderer.default_cam_config or {}) | {"lookat": np.array(point)}
    for viewer in _offscreen_viewers(renderer):
        viewer.cam.lookat[:] = point
