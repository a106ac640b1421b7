"""What a pool needs to know of its kind of env."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from ringstep._codec import space_tree
from ringstep._codec.passthrough import Preserved, action_tree
from ringstep._core import Verb
from ringstep._pool.factories import EnvFactory
from ringstep._pool.reset import ResetCall

Ids = Sequence[int] | None  # None for all envs
Call = tuple[Verb, tuple[Any, ...]]


class Description(NamedTuple):
    """Of a pool's first env."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    metadata: dict[str, Any]
    render_mode: str | None


class Source:
    """Where a pool's envs come from, and what they can do. The defaults suit Gymnasium's envs.

    The Pool holds its source, and passes itself to each method.
    """

    num_envs: int
    factories: Sequence[EnvFactory] = ()
    is_native = False
    has_python_states = True  # whether ringstep._state saves the envs
    has_single_envs = True  # False for the rows of vector envs, which only act together
    has_agents = False  # whether each env is a ParallelAdapter
    fixed_mode: AutoresetMode | None = None  # of envs that reset themselves
    preserved: Preserved | None = None  # of a drop-in, whose results may overflow into the infos

    def open(self, pool: Any) -> Description:
        """Starts the workers, through `pool.start`."""
        raise NotImplementedError

    def action_tree(self, space: gym.Space[Any]) -> space_tree.Node:
        return action_tree(space, self.preserved)

    def answer(self, pool: Any, verb: Verb, arguments: Any, ids: Ids) -> list[Any] | None:
        """The replies to a call, if the workers need not be asked."""
        return None

    # Each of these refuses a request, or gives it in the form that the workers need.

    def prepare_call(self, pool: Any, verb: Verb, arguments: Any, ids: Ids) -> Call:
        """The arguments of SET are the attribute's name, and a value for each env."""
        return verb, arguments

    def prepare_reset(self, pool: Any, call: ResetCall) -> ResetCall:
        return call
