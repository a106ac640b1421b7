"""Actions as SB3's and Tianshou's own vector envs take them."""

from typing import Any

import numpy as np

from ringstep._codec.space_tree import Node, PerEnv


class ActionsByEnv:
    """Those trainers index a nest of actions by env first, where Gymnasium does by key first."""

    def __init__(self, tree: Node) -> None:
        self._is_scalar = tree.space.shape == ()
        self._is_nested = bool(tree.children or tree.has_own_batch)

    def convert(self, given: Any) -> Any:
        if self._is_scalar and getattr(given, "shape", ())[1:] == (1,):
            given = given[:, 0]  # PPO and A2C give a Box of shape () an axis of one.
        if self._is_nested and not isinstance(given, dict) and np.iterable(given):
            return PerEnv(given)
        return given
