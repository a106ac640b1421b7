"""ParallelVectorEnv's observations and actions, for its steps and for a policy in a worker."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringstep._agents import extras
from ringstep._agents.adapter import PRESENT, STATUS, blank
from ringstep._codec import space_tree
from ringstep._codec.conventions import Convention, Results
from ringstep._errors import BadType, BadValue


def require_agent(agent: Any, agents: Mapping[Any, Any]) -> None:
    if agent not in agents:
        raise BadValue(f"there is no agent {agent!r}; the envs have {list(agents)}")


def completed(
    actions: Any, blanks: Mapping[Any, Any], present: Mapping[Any, NDArray[np.bool_]]
) -> Mapping[Any, Any]:
    """`actions`, with blanks for the agents that have none and are `present` in no env."""
    if not isinstance(actions, Mapping):
        raise BadType(f"actions must be a dict from agent to a batch, not {reprlib.repr(actions)}")
    for agent in actions:
        require_agent(agent, blanks)
    for agent, envs in present.items():
        if agent not in actions and envs.any():
            raise BadValue(f"env {envs.argmax()}: {agent!r} is present and has no action")
    return {**blanks, **actions}


class AgentsConvention(Convention):
    needs_results = True

    def __init__(self, agents: Sequence[Any], action_space: Any) -> None:
        self._agents, self._action_space = agents, action_space
        self._present: dict[Any, NDArray[np.bool_]] = {}
        self._blanks: Any = None

    def observations(self, batch: Any, space: Any, results: Results) -> Any:
        if self._blanks is None:
            self._blanks = blank(space_tree.tree_of(self._action_space, "action"), len(results))
        self._present = dict(zip(self._agents, batch.pop(STATUS).T & PRESENT != 0, strict=True))
        column = [info.get(extras.EXTRAS) for _, info in results]
        if any(column):
            extras.deliver({}, batch, {extras.EXTRAS: column}, np.zeros(len(results), bool), [])
        return batch

    def actions(self, given: Any) -> Any:
        """Actions that are given in advance cannot leave an agent out."""
        if self._present:
            return completed(given, self._blanks, self._present)
        self.check_nest(given)
        return given

    def check_nest(self, actions: Any) -> None:
        for agent in actions if isinstance(actions, Mapping) else ():
            require_agent(agent, self._action_space.spaces)
