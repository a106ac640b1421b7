"""How a vector class's observations and actions differ from those of Gymnasium's."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np

from ringstep._codec.space_tree import PerEnv


class Convention:
    """Gymnasium's own."""

    def observations(self, batch: Any) -> Any:
        return batch

    def actions(self, given: Any) -> Any:
        return given

    def check_nest(self, actions: Any) -> None:
        """For a rollout's actions that are nested as their space is, and need no conversion."""


@dataclass
class DummyConvention(Convention):
    """That of SB3's DummyVecEnv."""

    scalar: bool  # whether the action space has shape ()
    by_env: bool  # SB3 indexes actions by env first, where Gymnasium indexes by key first.

    def observations(self, batch: Any) -> Any:
        return OrderedDict(batch) if type(batch) is dict else batch

    def actions(self, given: Any) -> Any:
        if self.scalar and getattr(given, "shape", ())[1:] == (1,):
            given = given[:, 0]  # PPO and A2C give a Box of shape () an axis of one.
        if self.by_env and not isinstance(given, dict) and np.iterable(given):
            return PerEnv(given)
        return given


@dataclass
class SubprocConvention(Convention):
    """That of SB3's SubprocVecEnv."""

    whole_actions: bool

    def actions(self, given: Any) -> Any:
        return PerEnv(given) if self.whole_actions else given
