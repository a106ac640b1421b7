"""The public Rollout, and its reading from the engine's in the manner of each vector class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ringstep import _core
from ringstep._codec.space_tree import Node
from ringstep._session.stacking import stack, stack_numbers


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


def finals_in(infos: Sequence[dict[str, Any]]) -> dict[tuple[int, int], Any]:
    """From the infos of Gymnasium's steps in SameStep mode."""
    return {
        (step, env): each["final_obs"][env]
        for step, each in enumerate(infos)
        for env in np.flatnonzero(each.get("_final_obs", ())).tolist()
    }


def sb3_finals_in(
    infos: Sequence[Any], terminated: Any, truncated: Any
) -> dict[tuple[int, int], Any]:
    """The same for SB3's steps."""
    ended = np.argwhere(terminated | truncated).tolist()
    return {(step, env): infos[step][env]["terminal_observation"] for step, env in ended}


def read_gymnasium(done: _core.Rollout, tree: Node, same_step: bool, infos: bool) -> Rollout:
    """`tree` is of the observations. The actions are left out, here and below."""
    observations, *numbers = done.arrays()
    if done.is_plain:
        finals = done.final_observations() if same_step else {}
        listed = [done.step(1 + each)[4] for each in range(len(numbers[0]))] if infos else None
        return Rollout(observations, None, numbers[0], numbers[1], numbers[2], finals, listed)
    steps = [done.step(each) for each in range(len(numbers[0]) + 1)]
    rewards, terminated, truncated = (
        stack_numbers([each[1 + place] for each in steps[1:]], like)
        for place, like in enumerate(numbers)
    )
    listed = [each[4] for each in steps[1:]]
    finals = finals_in(listed) if same_step else {}
    observations = stack(tree, [each[0] for each in steps])
    return Rollout(observations, None, rewards, terminated, truncated, finals, listed)


def read_sb3(
    done: _core.Rollout, tree: Node, same_step: bool, reset_infos: list[Any], dtype: _core.DType
) -> Rollout:
    """It always has infos, and updates `reset_infos` as steps would. `dtype`: of the rewards."""
    observations, rewards, terminated, truncated = done.arrays()
    batches, step_rewards, infos = [], [], []
    for step in range(len(rewards)):
        batch, own_rewards, _, own_infos = done.sb3_step(1 + step, reset_infos, dtype)
        infos.append(own_infos)
        if not done.is_plain:
            batches.append(batch)
            step_rewards.append(own_rewards)
    if not done.is_plain:
        observations = stack(tree, [done.sb3_reset()[0], *batches])
    rewards = stack_numbers(step_rewards, rewards.astype(dtype.name))
    finals = sb3_finals_in(infos, terminated, truncated) if same_step else {}
    return Rollout(observations, None, rewards, terminated, truncated, finals, infos)
