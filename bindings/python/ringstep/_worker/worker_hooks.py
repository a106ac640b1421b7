"""The codec's hooks on the worker's side."""

import itertools
import secrets
from typing import Any

from ringstep._codec import pickling
from ringstep._codec.passthrough import OVERFLOW
from ringstep._codec.values import Hooks
from ringstep._sharing import shared_objects


class WorkerHooks(Hooks):
    def __init__(self, local: bool) -> None:
        self.received: set[Any] = set()
        super().__init__(pickling.AllClasses() if local else self.received)
        self.opaque_info = "name"  # A caller in another language cannot fetch or release.
        self.sends_handles = False  # whether a shared tensor stays shared on its way to the caller
        self.first_env = 0
        self.kept: dict[int, object] = {}
        # They start at random, so that a Remote from before a restart finds no other object.
        self._serials = itertools.count(secrets.randbits(32))

    def dumps(self, obj: object) -> bytes:
        reducer = shared_objects.send_once if self.sends_handles else None
        pickler = pickling.Pickler(
            self.known, reducer, protocol=self.protocol, reader_has_script=True
        )
        return pickler.dumps(obj)

    def loads(self, data: bytes) -> Any:
        return pickling.loads(data, self.received)

    def stand_in(self, obj: object, key: object) -> bytes | tuple[int, str, bool]:
        """What goes into an info for an opaque object: its pickle; or a Remote's id and label, and
        whether C++ is to put the object in `kept`."""
        if self.opaque_info == "copy" or key is OVERFLOW:
            return self.dumps(obj)
        remote_id = (next(self._serials) & 0xFFFFFFFF) << 32 | self.first_env
        label = f"the {type(obj).__qualname__} under the info key {key!a}"
        return remote_id, label, self.opaque_info == "remote"
