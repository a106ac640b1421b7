"""ParallelVectorEnv's checks of its actions, for steps and for rollouts."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringstep._errors import BadType, BadValue
from ringstep._session.conventions import Convention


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
    def __init__(self, action_space: Any) -> None:
        self._action_space = action_space

    def actions(self, given: Any) -> Any:
        """Actions that are given in advance cannot leave an agent out."""
        self.check_nest(given)
        return given

    def check_nest(self, actions: Any) -> None:
        for agent in actions if isinstance(actions, Mapping) else ():
            require_agent(agent, self._action_space.spaces)
