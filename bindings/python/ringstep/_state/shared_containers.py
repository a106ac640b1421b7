"""Writes the bulky containers of shared_data.py in pickles of their own, which are attachments."""

from typing import Any, NamedTuple

import numpy as np

from ringstep._codec import digests
from ringstep._errors import BadType
from ringstep._state import buffers
from ringstep._state.frozen import Call
from ringstep._state.shared_data import Attachments
from ringstep._state.snapshot_context import SnapshotContext
from ringstep._state.writer import Writer


class Packed(NamedTuple):
    key: bytes
    data: bytes
    parts: dict[int, tuple[int, Any]]  # by id: each object's number in the pickle, and the object


class _AloneWriter(Writer):
    def reducer_override(self, obj: Any) -> Any:
        is_view = isinstance(obj, np.ndarray) and obj.base is not None
        if is_view or buffers.is_tensor(obj) or any(obj is each for each in self.layers):
            raise BadType("it is tied to something outside the container")
        return super().reducer_override(obj)


def pack(
    container: Any, layers: Any, context: SnapshotContext, attachments: Attachments
) -> Packed | None:
    """None if it cannot be loaded alone. It is then saved with each env, as any container is."""

    def compute() -> Packed | None:
        writer = _AloneWriter(layers, context, Attachments(), attached=False)
        try:
            data = writer.dumps(container)
        except Exception:
            return None
        return Packed(digests.of_bytes(data), data, writer.saved)

    return attachments.once(("bulk", id(container)), compute)


class SharingWriter(Writer):
    """For an env that may hold bulk. If `has_missed` is set afterwards, write again with another.

    The env may hold a part of a container too, which can be told only once that has been packed.
    """

    has_missed = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        shared = self.context.shared
        self._unmet = shared.bulk.keys() - shared.held
        self._wholes: list[tuple[Packed, Call | None, Any]] = []
        for identity in shared.held:
            key = shared.bulk[identity]
            packed = pack(shared.by_key[key], self.layers, self.context, self.attachments)
            if packed is not None:
                self._wholes.append((packed, None, key))
        self.apart.maps += [packed.parts for packed, _, _ in self._wholes]

    def persistent_id(self, obj: Any) -> Any:
        if id(obj) in self._unmet:
            self.context.shared.held.add(id(obj))
            self.has_missed = True
            return 0
        for at, (packed, whole, key) in enumerate(self._wholes):
            # Strings, classes and the like may be anywhere, and have no identity to keep.
            if id(obj) in packed.parts and (
                _has_identity(obj) or id(obj) in self.context.shared.bulk
            ):
                if whole is None:
                    whole = Call(
                        "bulk", key, packed.key, self.attachments.add(packed.key, packed.data)
                    )
                    self._wholes[at] = packed, whole, key
                return whole, packed.parts[id(obj)][0]
        return None


def _has_identity(obj: Any) -> bool:
    return not isinstance(obj, str | bytes | tuple | frozenset | np.dtype) and not callable(obj)
