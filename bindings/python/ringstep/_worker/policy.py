"""A rollout's policy in a worker. C++ calls it, and takes its actions apart."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from ringstep import _messages
from ringstep._checks import policy_code
from ringstep._checks.findings import Finding
from ringstep._codec import as_given
from ringstep._codec.conventions import Convention, Results
from ringstep._codec.space_tree import Node
from ringstep._core import NodeKind
from ringstep._sharing import parcel


def unpack_policy(received: set[Any], packed: tuple[Any, ...]) -> Any:
    """What CallerHooks.pack_policy was given."""
    policy, named_code = parcel.unpack(received, *packed)
    if evidence := policy_code.disagreement(*named_code):
        _messages.post(_messages.Kind.FINDING, Finding.STALE_POLICY, evidence)
    return policy


def _has_only_tensors(node: Node) -> bool:
    plain = node.kind != NodeKind.VALUE and not node.has_own_batch
    return plain and all(map(_has_only_tensors, node.children))


class Policy:
    """`tree` and `space` are of the observations of `envs`, which are this worker's."""

    def __init__(
        self,
        function: Callable[[Any, Any], Any],
        convention: Convention,
        tree: Node,
        space: Any,
        envs: range,
    ) -> None:
        self._function, self._convention = function, convention
        self._tree, self._space = tree, space
        self._env_ids = np.array(envs, np.int64)
        self._env_ids.flags.writeable = False
        self._is_whole = _has_only_tensors(tree)
        self.needs_latest = convention.needs_results or not self._is_whole

    def __call__(self, batch: Any, latest: Results) -> Any:
        """`batch` has None for each leaf that is no tensor. `latest` is empty unless needed."""
        if latest:
            latest = [self._as_given(*each) for each in latest]
        if not self._is_whole:
            batch = self._tree.map(_with_values, batch, *[each for each, _ in latest])
            batch = self._tree.put_together(batch, len(latest))
        observations = self._convention.observations(batch, self._space, latest)
        return self._convention.actions(self._function(observations, self._env_ids))

    def _as_given(self, observation: Any, info: Any) -> tuple[Any, Any]:
        if (
            observation is None and info is None
        ):  # The env has replaced one that was lost, and will ignore its action.
            return copy.deepcopy(self._space).sample(), {}
        return as_given.put_back(observation, info)


def _with_values(leaf: Node, tensor: Any, *parts: Any) -> Any:
    return tuple(map(copy.deepcopy, parts)) if leaf.kind == NodeKind.VALUE else tensor
