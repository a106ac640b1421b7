"""Draws the quadrotor with pygame, from a camera that follows it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SIZE = 320  # pixels; an episode may have 10,000 frames, which RecordVideo keeps in memory
_ARMS_ACROSS = 10  # the width of the scene, in lengths of an arm
_AZIMUTH, _ELEVATION = np.radians(35), np.radians(25)
_RIGHT = np.array([-np.sin(_AZIMUTH), np.cos(_AZIMUTH), 0])
_TO_CAMERA = np.array([np.cos(_AZIMUTH), np.sin(_AZIMUTH), np.tan(_ELEVATION)]) * np.cos(_ELEVATION)
_SCREEN_AXES = np.stack([_RIGHT, np.cross(_RIGHT, _TO_CAMERA)], axis=1)  # to the right, and down

_WHITE, _GRID, _GOAL, _FRAME = (255, 255, 255), (215, 215, 215), (30, 160, 70), (40, 40, 40)
_FRONT, _REAR = (215, 55, 45), (50, 100, 200)
_ROTORS = (((1, 1), _FRONT), ((-1, 1), _REAR), ((-1, -1), _REAR), ((1, -1), _FRONT))
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES], axis=1)


def _rotated(points: NDArray[Any], quaternion: NDArray[Any]) -> NDArray[Any]:
    twice = 2 * np.cross(quaternion[1:], points)
    turned: NDArray[Any] = points + quaternion[0] * twice + np.cross(quaternion[1:], twice)
    return turned


def draw_quadrotor(state: NDArray[Any], arm_length: float) -> NDArray[np.uint8]:
    import pygame

    surface = pygame.Surface((_SIZE, _SIZE))
    surface.fill(_WHITE)

    def pixels(offsets: Any) -> Any:
        """`offsets` are from the quadrotor, along the world's axes and in lengths of an arm."""
        return (np.asarray(offsets) @ _SCREEN_AXES * _SIZE / _ARMS_ACROSS + _SIZE / 2).tolist()

    if np.isfinite(state).all():
        # A far goal is drawn nearer, but still outside the frame.
        goal = -state[:3] / max(arm_length, float(np.abs(state[:3]).max()) / 1000)
        # The grid lies in the goal's horizontal plane, and shows how the quadrotor moves.
        below = np.array([goal[0] % 2, goal[1] % 2, goal[2]])
        for across in range(-40, 41, 2):
            for ends in ([across, -40, 0], [across, 40, 0]), ([-40, across, 0], [40, across, 0]):
                pygame.draw.line(surface, _GRID, *pixels(below + ends))
        pygame.draw.line(surface, _GOAL, *pixels([goal, [0, 0, 0]]))
        pygame.draw.circle(surface, _GOAL, pixels(goal), 5)
        for (forward, left), colour in _ROTORS:
            hub = np.array([forward, left, 0]) / np.sqrt(2)
            outline = _rotated(np.vstack([0 * hub, hub, hub + 0.45 * _CIRCLE]), state[6:10])
            centre, tip, *disc = pixels(outline)
            pygame.draw.line(surface, _FRAME, centre, tip, 4)
            pygame.draw.polygon(surface, colour, disc, 3)
    return np.ascontiguousarray(pygame.surfarray.array3d(surface).swapaxes(0, 1))
