"""Opening the pool of a vector class."""

from collections.abc import Sequence

from ringstep._pool.factories import EnvFactory
from ringstep._pool.launchers.launcher import LOCAL, Launcher
from ringstep._pool.options import PoolOptions
from ringstep._pool.pool import Pool
from ringstep._pool.sources.source import Source
from ringstep._pool.space_checks import ObservationMode, check_spaces

Envs = Sequence[EnvFactory] | Pool
"""What a vector class is made of. Users pass factories; ringstep may pass a pool that is open."""


def open_pool(
    source: Source, options: PoolOptions, spaces: ObservationMode | None, launcher: Launcher = LOCAL
) -> Pool:
    """`spaces` says how alike the envs' spaces must be, as for `check_spaces`."""
    pool = Pool(source, options, launcher)
    with pool.close_on_error():
        check_spaces(pool, spaces)
    return pool
