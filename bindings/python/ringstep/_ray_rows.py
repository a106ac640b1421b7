"""The caller's record of each env on a Ray node: who drives it, and what it owes."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringstep import _spaces
from ringstep._errors import AlreadyPending, BadValue, EnvError, Error, ResetNeeded
from ringstep._ray_cluster import Request, own_error
from ringstep._ray_message import Message
from ringstep._ray_node import ViewKey


class Part(NamedTuple):
    """Results from one node, as its `wait_part` gives them. Ids count from `first`."""

    first: int
    ids: NDArray[np.int64]
    observations: Any
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    infos: dict[int, dict[str, Any]]
    finals: dict[int, tuple[Any, dict[str, Any]]]

    @classmethod
    def empty(cls, tree: _spaces.Node, reward_shape: tuple[int, ...]) -> "Part":
        def no_rows(leaf: _spaces.Node) -> Any:
            fixed = leaf.kind == _spaces.TENSOR
            return np.zeros((0, *leaf.space.shape), leaf.space.dtype) if fixed else ()

        rewards, flags = np.zeros((0, *reward_shape)), np.zeros(0, bool)
        return cls(0, np.zeros(0, np.int64), tree.map(no_rows), rewards, flags, flags, {}, {})

    def cut(self, tree: _spaces.Node, start: int, stop: int) -> "Part":
        return self._replace(
            ids=self.ids[start:stop],
            observations=tree.map(lambda _, rows: rows[start:stop], self.observations),
            rewards=self.rewards[start:stop],
            terminated=self.terminated[start:stop],
            truncated=self.truncated[start:stop],
        )


@dataclass
class LockStep:
    operation: str
    view: ViewKey
    requests: list[Request]
    interrupted: bool = False


def _about(env: int, error: Error) -> Error:
    error.env_index = env
    return error


class Rows:
    """Nodes check all this too, but by the time that one refuses, the others have stepped."""

    def __init__(self, size: int) -> None:
        self.drivers: list[ViewKey | None] = [None] * size
        self.batch: LockStep | None = None
        self.held: set[int] = set()  # by a drain or a single view's call that was cut short
        self.flying: dict[int, tuple[Message, int]] = {}  # what was sent, and the env's position
        self.ready: dict[int, tuple[Part, int]] = {}  # the longest finished first
        self.failed: deque[BaseException] = deque()

    def busy(self) -> bool:
        return bool(self.batch or self.held or self.flying or self.ready or self.failed)

    def abandon_sent(self) -> None:
        """If a drain is cut short, nobody knows which results it has dropped."""
        self.held.update(self.flying, self.ready)
        self.flying.clear()
        self.ready.clear()

    def clear(self) -> None:
        self.batch = None
        for table in (self.held, self.flying, self.ready, self.failed):
            table.clear()

    def require_idle(self, envs: list[int] | None) -> None:
        if self.batch is not None:
            name = self.batch.operation
            raise AlreadyPending(f"a {name} is still pending: wait for it, or reset", name)
        if envs is None and not self.busy():
            return
        listed: set[int] = set()
        for env in range(len(self.drivers)) if envs is None else envs:
            if env in listed:
                raise _about(env, BadValue(f"env {env} is listed twice"))
            if env in self.flying or env in self.ready or env in self.held:
                text = f"env {env} has a result that was not taken yet: receive it, or reset"
                raise _about(env, AlreadyPending(text))
            listed.add(env)

    def require_driver(self, envs: Iterable[int] | None, view: ViewKey) -> None:
        if envs is None and self.drivers.count(view) == len(self.drivers):
            return
        for env in range(len(self.drivers)) if envs is None else envs:
            if self.drivers[env] != view:
                other = self.drivers[env] is not None
                why = (
                    "another view of the pool drove it last" if other else "it is not in an episode"
                )
                raise _about(env, ResetNeeded(f"env {env} needs a reset: {why}"))

    def note_failure(self, error: BaseException) -> int | None:
        """The env that must be reset after this error from a step or a reset, if any."""
        own = own_error(error)
        if not isinstance(own, EnvError | ResetNeeded) or own.env_index is None:
            return None
        self.drivers[own.env_index] = None
        return own.env_index

    def on_sent(self, envs: list[int], request: Request) -> None:
        if request.error is not None:
            self.note_failure(request.error)
            self.failed.append(request.error)
            self._forget(envs)

    def on_received(self, request: Request) -> None:
        link = request.link
        if request.error is not None:
            if (env := self.note_failure(request.error)) is not None:
                self._forget([env])
            self.failed.append(request.error)
        elif request.value is not None:
            part = Part(link.first, *request.value)
            for position, env in enumerate((part.ids + part.first).tolist()):
                if self.flying.pop(env, None):
                    self.ready[env] = part, position
        elif not link.pending:
            # The node owes nothing, so these went with a reply that could not be read.
            self._forget(range(link.first, link.first + link.count))

    def _forget(self, envs: Iterable[int]) -> None:
        for env in envs:
            self.flying.pop(env, None)
