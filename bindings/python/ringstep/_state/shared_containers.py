"""Writes each large container that envs share in a pickle of its own, which is an attachment."""

from typing import Any, NamedTuple

import numpy as np

from ringstep._codec import digests
from ringstep._errors import BadType
from ringstep._state import buffers
from ringstep._state.frozen import Call
from ringstep._state.shared_data import Attachments, Key
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._state.writer import Writer
from ringstep._system.interruptions import unless_it_fails


class Packed(NamedTuple):
    key: bytes
    data: bytes
    parts: dict[int, tuple[int, Any]]  # by id: each object's number in the pickle, and the object


class _ContainerWriter(Writer):
    def reducer_override(self, obj: Any) -> Any:
        is_view = isinstance(obj, np.ndarray) and obj.base is not None
        if is_view or buffers.is_tensor(obj) or any(obj is each for each in self.layers):
            raise BadType("it is tied to something outside the container")
        return super().reducer_override(obj)


def pack(obj: Any, layers: Any, context: SnapshotContext, cache: Attachments) -> Packed | None:
    """None if it cannot be loaded alone. It is then saved with each env, as any container is."""

    def compute() -> Packed | None:
        writer = _ContainerWriter(layers, context, Attachments(), standalone=True)
        data = unless_it_fails(lambda: writer.dumps(obj), None)
        return None if data is None else Packed(digests.of_bytes(data), data, writer.saved)

    return cache.once(("container", id(obj)), compute)


class SharingWriter(Writer):
    """For an env that may hold shared containers, or parts of them.

    Packing a container is slow, so it waits until an env is seen to hold it. The writer that first
    sees that sets `must_retry`, and its pickle is of no use: write again with another.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        shared = self._shared = self.context.shared
        self._not_packed = shared.containers.keys() - shared.held
        self._packed: dict[Key, Packed] = {}
        self._calls: dict[Key, Call] = {}  # one for each container, so that it is loaded once
        for key in map(shared.containers.__getitem__, shared.held):
            if packed := pack(shared.by_key[key], self.layers, self.context, self.attachments):
                self._packed[key] = packed
                self.in_other_pickles.maps.append(packed.parts)

    def persistent_id(self, obj: Any) -> Any:
        if id(obj) in self._not_packed:
            self._shared.held.add(id(obj))
            self.must_retry = True
            return 0
        for key, packed in self._packed.items():
            if id(obj) in packed.parts and (
                _has_identity(obj) or id(obj) in self._shared.containers
            ):
                if key not in self._calls:
                    attachment = self.attachments.add(packed.key, packed.data)
                    self._calls[key] = Call("shared container", key, packed.key, attachment)
                return self._calls[key], packed.parts[id(obj)][0]
        return None


def _has_identity(obj: Any) -> bool:
    """Strings, classes and the like may be anywhere, and need not come back as the same object."""
    return not isinstance(obj, str | bytes | tuple | frozenset | np.dtype) and not callable(obj)
