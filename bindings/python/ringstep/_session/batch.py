"""The public Batch."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Batch(NamedTuple):
    """What `recv` returns, or an `EnvError` holds. Row `k` of each field is of env `env_ids[k]`.

    The other fields are what `step` returns: `obs`, `rewards`, `terminated`, `truncated` and
    `infos`. The row of a reset has reward 0 and neither flag.
    """

    env_ids: NDArray[np.int64]
    obs: Any
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    infos: dict[str, Any]
