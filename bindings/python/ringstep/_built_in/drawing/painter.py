"""What draws one kind of env."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]


class Painter(Protocol):
    """It imports no drawing library before its first frame."""

    parameters: tuple[str, ...]  # those of the native env that a frame shows
    fps: int | None  # None for one frame in each `dt`

    def draw(self, index: int, values: Mapping[str, Any]) -> Frame | None:
        """`values` has the `parameters` of the env with that index."""

    def close(self) -> None: ...
