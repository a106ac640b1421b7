"""Large data in a module, and envs that hold it."""

import functools

import numpy as np

from state_envs import Holder

PRICES = np.random.default_rng(0).random(2**17)  # 1 MiB
LEVELS = [{"goal": at, "walls": [at] * 8} for at in range(5000)]


@functools.cache
def loaded():
    return np.random.default_rng(1).random(2**17)


class Market(Holder):
    def __init__(self, given=None):
        super().__init__(
            prices=PRICES[5:], levels=LEVELS, level=LEVELS[7], cached=loaded(), given=given
        )

    def shares(self):
        return bool(
            np.shares_memory(self.prices, PRICES)
            and np.shares_memory(self.cached, loaded())
            and self.levels is LEVELS
            and self.level is LEVELS[7]
        )
