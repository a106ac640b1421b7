"""Collecting whole episodes."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate
from numpy.typing import NDArray

from ringstep._codec.space_tree import Node, tree_of
from ringstep._core import NodeKind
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


def _stack(node: Node, items: list[Any]) -> Any:
    def stack_leaf(leaf: Node, *values: Any) -> Any:
        # In the type that they came in, as actions reach envs uncast.
        return np.stack(values) if leaf.kind == NodeKind.TENSOR else values

    return node.put_together(node.map(stack_leaf, *items), len(items))


@dataclass
class _Recording:
    observations: list[Any]
    actions: list[Any] = field(default_factory=list)
    rewards: list[Any] = field(default_factory=list)


def _rows(space: gym.Space[Any], batch: Any) -> list[Any]:
    """Copies, so that no row keeps a whole batch alive or changes with the policy's buffer."""
    return [copy.deepcopy(row) for row in iterate(space, batch)]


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
    shares = [(total + size - 1 - env) // size for env in range(size)]
    mode = envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    finished: list[list[Episode]] = [[] for _ in range(size)]
    current: list[_Recording | None] = [None] * size
    # Actions are stacked as observations are.
    observation_tree = tree_of(envs.single_observation_space, "observation")
    action_tree = tree_of(envs.single_action_space, "observation")

    observations, _ = envs.reset(seed=seed)
    starting = np.ones(size, bool)
    from ringstep._api.progress import Progress  # Here, since tqdm is slow to import.

    with Progress("episodes", total, disable=not progress) as bar:
        while sum(map(len, finished)) < total:
            for env, row in enumerate(iterate(envs.observation_space, observations)):
                if starting[env] and len(finished[env]) < shares[env]:
                    current[env] = _Recording([copy.deepcopy(row)])
            resetting = np.array([recording is None for recording in current])
            actions = policy(observations)
            observations, rewards, terminated, truncated, infos = envs.step(actions)
            done = terminated | truncated
            rows = _rows(envs.observation_space, observations), _rows(envs.action_space, actions)
            for env, (recording, row, action) in enumerate(zip(current, *rows, strict=True)):
                if recording is None:
                    continue
                ended_here = done[env] and mode == AutoresetMode.SAME_STEP
                recording.observations.append(infos["final_obs"][env] if ended_here else row)
                recording.actions.append(action)
                recording.rewards.append(rewards[env])
                if done[env]:
                    episode = Episode(
                        env,
                        _stack(observation_tree, recording.observations),
                        _stack(action_tree, recording.actions),
                        np.array(recording.rewards, np.float64),
                        bool(terminated[env]),
                        bool(truncated[env]),
                    )
                    finished[env].append(episode)
                    current[env] = None
                    bar.update()
            starting = resetting if mode == AutoresetMode.NEXT_STEP else done
            # A parked env whose share is complete stays parked, with its history.
            starting = starting & (np.array([len(each) for each in finished]) < shares)
            if mode == AutoresetMode.DISABLED and starting.any():
                observations, _ = envs.reset(options={"reset_mask": starting})
    return [episode for each in finished for episode in each]
