"""The built-in envs that use MuJoCo."""

from typing import Any

MODEL_FILES = {
    "ringstep/Ant-v5": "ant.xml",
    "ringstep/HalfCheetah-v5": "half_cheetah.xml",
    "ringstep/Hopper-v5": "hopper.xml",
    "ringstep/Humanoid-v5": "humanoid.xml",
    "ringstep/Walker2d-v5": "walker2d_v5.xml",
}
"""Among Gymnasium's assets."""

CAMERA = (
    "default_camera_config",
    "width",
    "height",
    "camera_id",
    "camera_name",
    "max_geom",
    "visual_options",
)
"""Gymnasium's keywords for rendering."""
_WITHOUT_EFFECT = (*CAMERA, "disable_env_checker")


def effective(keywords: dict[str, Any]) -> dict[str, Any]:
    """Without those of Gymnasium's that change no episode."""
    return {name: each for name, each in keywords.items() if name not in _WITHOUT_EFFECT}
