"""Sorts the rows of a vector env's steps into episodes."""

import copy
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringstep._codec.space_tree import Node, PerEnv, tree_of
from ringstep._core import NodeKind

_MOST_UNSORTED_BYTES = 32 << 20


class ArrayLog:
    """The rows of one array in many episodes. They are added by step, and taken by episode.

    To sort them a step at a time would cost a call for each row, and to sort them all at the end
    would take twice their memory. So they are sorted whenever some megabytes have come.
    """

    def __init__(self) -> None:
        self._unsorted: list[tuple[NDArray[np.intp], NDArray[Any]]] = []
        self._bytes = 0
        self._pieces: dict[int, list[NDArray[Any]]] = {}

    def add(self, episodes: NDArray[np.intp], rows: NDArray[Any]) -> None:
        """It keeps `rows`, which have one for each of `episodes`."""
        if len(episodes) == 0:  # The rewards of a step in which all envs reset may lack an axis.
            return
        self._unsorted.append((episodes, rows))
        self._bytes += rows.nbytes + episodes.nbytes + 300  # with the objects around them
        if self._bytes > _MOST_UNSORTED_BYTES:
            self._sort()

    def _sort(self) -> None:
        episodes, rows = map(np.concatenate, zip(*self._unsorted, strict=True))
        self._unsorted, self._bytes = [], 0
        order = np.argsort(episodes, kind="stable")
        episodes, rows = episodes[order], rows.take(order, axis=0)
        starts = np.flatnonzero(np.diff(episodes, prepend=-1))
        bounds = itertools.pairwise([*starts.tolist(), len(rows)])
        for episode, (start, end) in zip(episodes[starts].tolist(), bounds, strict=True):
            self._pieces.setdefault(episode, []).append(rows[start:end].copy())

    def take(self, episode: int) -> NDArray[Any]:
        if self._unsorted:
            self._sort()
        pieces = self._pieces.pop(episode)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


class SpaceLog:
    """The same for the values of a space. It copies, since a policy may reuse its buffer."""

    def __init__(self, space: Any, role: str) -> None:
        # Actions come in their own format, and are stacked as observations are.
        self._given, self._tree = tree_of(space, role), tree_of(space, "observation")
        self._logs = self._tree.map(lambda _: ArrayLog())

    def add(
        self, episodes: NDArray[np.intp], batch: Any, envs: NDArray[np.intp], size: int
    ) -> None:
        """Adds the rows `envs` of a batch of `size`."""

        def add_leaf(leaf: Node, log: ArrayLog, part: Any) -> None:
            if leaf.kind == NodeKind.TENSOR:
                # In the type that they came in, as actions reach envs uncast.
                rows = np.asarray(part).take(envs, axis=0)
                rows = np.stack(list(rows)) if rows.dtype == object else rows
            else:
                copies = (copy.deepcopy(part[env]) for env in envs.tolist())
                rows = np.fromiter(copies, object, len(envs))
            log.add(episodes, rows)

        if len(envs):
            self._tree.map(add_leaf, self._logs, self._given.take_apart(batch, size)[0])

    def add_each(self, episodes: NDArray[np.intp], values: Sequence[Any]) -> None:
        self.add(episodes, PerEnv(values), np.arange(len(values)), len(values))

    def take(self, episode: int, count: int) -> Any:
        """Its `count` values, stacked as a batch is."""

        def take_leaf(leaf: Node, log: ArrayLog) -> Any:
            rows = log.take(episode)
            return rows if leaf.kind == NodeKind.TENSOR else tuple(rows)

        return self._tree.put_together(self._tree.map(take_leaf, self._logs), count)
