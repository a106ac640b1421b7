"""Each has `reducer_for(cls)`, for the Writer, and `MAKERS` and `FILLERS`, for the Reader."""

from typing import Any

from ringstep._state.libraries import (
    atari_state,
    itertools_state,
    mujoco_state,
    pandas_state,
    pygame_state,
    torch_state,
)

LIBRARIES: tuple[Any, ...] = (
    atari_state,
    itertools_state,
    mujoco_state,
    pandas_state,
    pygame_state,
    torch_state,
)
