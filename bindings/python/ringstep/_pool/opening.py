"""Opens the pool of a vector class, and checks that its envs' spaces agree."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from ringstep._codec.large_spaces import outline
from ringstep._core import Verb
from ringstep._errors import BadState, BadType, BadValue
from ringstep._pool.factories import EnvFactory
from ringstep._pool.launchers.launcher import LOCAL, Launcher
from ringstep._pool.options import PoolKeywords, PoolOptions
from ringstep._pool.pool import Pool
from ringstep._pool.sources.python_envs import PythonSource
from ringstep._pool.sources.source import Source

Envs = Sequence[EnvFactory] | Source | Pool
"""What a vector class is made of. Users pass factories. ringstep may pass the other two."""
ObservationMode = str | tuple[gym.Space[Any], gym.Space[Any]]


def check_observation_mode(mode: Any) -> None:
    if isinstance(mode, tuple) and len(mode) == 2:
        if not all(isinstance(space, gym.Space) for space in mode):
            raise BadType(f"observation_mode must hold two spaces (batched, single), not {mode!r}")
    elif mode not in ("same", "different"):
        raise BadValue(
            f'observation_mode must be "same", "different" or (batched, single), not {mode!r}'
        )


def check_spaces(pool: Pool, mode: ObservationMode | None) -> None:
    """By Gymnasium's rules for this `observation_mode`. With None, only shapes and dtypes count."""
    space = mode[1] if isinstance(mode, tuple) else pool.observation_space
    if pool.source.is_native:  # They all have one spec.
        if not gym.spaces.utils.is_space_dtype_shape_equiv(pool.observation_space, space):
            raise BadState(f"the envs have the space {pool.observation_space}, not {space}")
        return
    exactly = mode == "same", mode is not None  # for observations, and for actions
    outlines = map(outline, (space, pool.action_space), exactly)
    replies = pool.call(Verb.COMPARE, *outlines, *exactly)
    for env in [env for env, difference in enumerate(replies) if difference]:
        # An outline tells apart bounds that are equal but for rounding.
        whole = space, pool.action_space
        [difference] = pool.call(Verb.COMPARE, *whole, *exactly, env_ids=[env])
        if difference is None:
            continue
        role, found = difference
        expected = pool.action_space if role == "action" else space
        hint = mode == "same" and role == "observation"
        raise BadState(
            f"env {env}: its {role} space is {found}, and {expected} was expected"
            + ('. If only the bounds differ, pass observation_mode="different".' * hint)
        )


def pool_of(
    envs: Envs,
    keywords: PoolKeywords,
    mode: ObservationMode | None,
    launcher: Launcher = LOCAL,
    for_sb3: bool = False,
) -> Pool:
    """A new pool, or the one that was given. `mode` is as for `check_spaces`."""
    if isinstance(envs, Pool):
        return envs
    source = envs if isinstance(envs, Source) else PythonSource(envs, for_sb3)
    pool = Pool(source, PoolOptions.from_keywords(keywords), launcher)
    with pool.close_on_error():
        check_spaces(pool, mode)
    return pool
