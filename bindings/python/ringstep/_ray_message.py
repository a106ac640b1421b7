"""What a caller asks of a Ray node. It travels in the value codec, so Ray carries only bytes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Message(NamedTuple):
    """`verb` names a method of `_ray_node.Node`. Each column has an item for each of the `envs`.

    Envs have the caller's numbers. None is all of them, or all of a node's.
    """

    verb: str
    shared: tuple[Any, ...] = ()
    envs: list[int] | None = None
    columns: Sequence[Any] = ()

    def part(self, positions: slice | list[int]) -> "Message":
        """The same request for some of its envs."""

        def take(column: Any) -> Any:
            if isinstance(positions, slice) or isinstance(column, np.ndarray):
                return column[positions]
            return [column[position] for position in positions]

        envs = None if self.envs is None else take(self.envs)
        return Message(self.verb, self.shared, envs, [take(each) for each in self.columns])
