"""The results that have classes of their own."""

from dataclasses import dataclass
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


@dataclass(eq=False)
class Rollout:
    """T steps of N envs. Arrays have the axes (T, N, ...), and `observations` (T + 1, N, ...).

    `observations[0]` is where it began. `final_observations[step, env]` is how an episode ended,
    where the same step reset it. `infos` has those of each step, if they were asked for. `valid` is
    false for a row that is no transition: the env spent that step on a reset, was parked, had
    failed, or had lost its episode with a worker.
    """

    observations: Any
    actions: Any
    rewards: Any
    terminated: Any
    truncated: Any
    final_observations: dict[tuple[int, int], Any]
    infos: list[Any] | None
    valid: Any = None

    def __repr__(self) -> str:
        flags = self.terminated
        steps, envs = (next(iter(flags.values())) if isinstance(flags, dict) else flags).shape[:2]
        return f"<ringstep.Rollout of {steps} steps of {envs} envs>"
