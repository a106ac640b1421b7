"""Collecting whole episodes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from ringstep._api.episode_log import ArrayLog, SpaceLog
from ringstep._errors import BadType
from ringstep._pool.options import whole_number


@dataclass(frozen=True)
class Episode:
    """One episode of T steps. `len(episode)` is T.

    Attributes:
        env_id: The env that ran it.
        observations: T + 1 of them, stacked as a batch is.
        actions: T of them.
        rewards: T of them, in float64.
        terminated: Whether it ended by the env's own rules.
        truncated: Whether it was cut short, as by a time limit.
    """

    env_id: int
    observations: Any
    actions: Any
    rewards: NDArray[np.float64]
    terminated: bool
    truncated: bool

    def __len__(self) -> int:
        return len(self.rewards)


def run_episodes(
    envs: Any,
    policy: Callable[[Any], Any],
    episodes: int,
    *,
    seed: int | None = None,
    progress: bool = False,
) -> list[Episode]:
    """Resets the envs, steps them with a policy, and returns whole episodes in the order of envs.

    Each env gives a fixed share of the episodes, since taking the first to finish would favour
    short ones.

    Args:
        envs: A Gymnasium vector env in any autoreset mode. Or a `ShmVecEnv` without vector
            wrappers, which is driven through `as_gymnasium()`.
        policy: A function from a batch of observations to a batch of actions.
        episodes: How many to return.
        seed: For the reset.
        progress: Whether to show a bar on stderr.
    """
    if not isinstance(envs, VectorEnv):
        if not hasattr(type(envs), "as_gymnasium"):
            raise BadType(
                f"run_episodes needs a Gymnasium vector env or a bare ShmVecEnv, not {envs!r}"
            )
        envs = envs.as_gymnasium()
    total, size = whole_number("episodes", episodes), envs.num_envs
    mode = envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    # Episodes are numbered as in the result. Each env runs those from `current` to `last`.
    shares = (total + size - 1 - np.arange(size)) // size
    last = np.cumsum(shares) - 1
    current = last + 1 - shares
    seen = SpaceLog(envs.single_observation_space, "observation")
    chosen, earned = SpaceLog(envs.single_action_space, "action"), ArrayLog()
    was_terminated, was_truncated = np.zeros((2, total), bool)

    observations, _ = envs.reset(seed=seed)
    playing, left = shares > 0, total  # An env plays while its steps belong to an episode.
    resetting = np.zeros(size, bool)  # whether its next step is a reset
    from ringstep._api.progress import Progress  # Here, since tqdm is slow to import.

    with Progress("episodes", total, disable=not progress) as bar:
        while left:
            players = playing.nonzero()[0]
            numbers = current[players]
            seen.add(numbers, observations, players, size)
            actions = policy(observations)
            observations, *results, infos = envs.step(actions)
            rewards, terminated, truncated = map(np.asarray, results)
            chosen.add(numbers, actions, players, size)
            earned.add(numbers, rewards[players].astype(np.float64, copy=False))
            done = playing & (terminated | truncated)
            ended, starting = done.nonzero()[0], np.zeros(size, bool)
            if len(ended):
                numbers = current[ended]
                if mode == AutoresetMode.SAME_STEP:
                    seen.add_each(numbers, [infos["final_obs"][env] for env in ended.tolist()])
                else:
                    seen.add(numbers, observations, ended, size)
                was_terminated[numbers], was_truncated[numbers] = (
                    terminated[ended],
                    truncated[ended],
                )
                # A parked env whose share is complete stays parked, with its history.
                starting = done & (current < last)
                current[ended] += 1
                left -= len(ended)
                bar.update(len(ended))
                if mode == AutoresetMode.DISABLED and starting.any():
                    observations, _ = envs.reset(options={"reset_mask": starting})
            if mode == AutoresetMode.NEXT_STEP:
                starting, resetting = resetting, starting
            playing = (playing ^ done) | starting

    def episode(number: int, env: int, *flags: bool) -> Episode:
        rewards = earned.take(number)
        steps = len(rewards)
        return Episode(
            env, seen.take(number, steps + 1), chosen.take(number, steps), rewards, *flags
        )

    env_ids = np.repeat(np.arange(size), shares).tolist()
    return list(
        map(episode, range(total), env_ids, was_terminated.tolist(), was_truncated.tolist())
    )
