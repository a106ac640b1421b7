"""The codec's hooks on the caller's side."""

import pickle
import sys
import weakref
from collections import deque
from collections.abc import Callable, Collection, Container
from typing import Any

from ringstep._checks.findings import Findings
from ringstep._codec import infos, pickling
from ringstep._codec.passthrough import OnePickle
from ringstep._codec.values import Hooks
from ringstep._errors import BadType, warn
from ringstep._pool.remote import Remote
from ringstep._sharing import object_server, shared_objects
from ringstep._worker.script import main_module

_MANY_REMOTES = 10_000


class CallerHooks(Hooks):
    def __init__(self, pool: Any, known: Container[Any] = (), same_machine: bool = False) -> None:
        """`same_machine`: the workers are on this one, where a shared tensor can stay shared."""
        super().__init__(known)
        self.merge_column: Callable[[Any, list[int]], Any] = infos.merge_column
        self.findings = Findings(pool.num_envs)
        self.names_scripts_classes = False  # whether workers have imported the script themselves
        self._same_machine = same_machine
        # The shared objects, such as tensors, that have been sent. The user need not hold them.
        self._in_calls: deque[list[Any]] = deque(maxlen=pool.num_envs + 1)
        self._in_settings: dict[tuple[str, int], list[Any]] = {}  # by key and env
        self._in_this_setting: list[Any] | None = None
        self._pool = weakref.ref(pool)
        self._many = _MANY_REMOTES + 4 * pool.num_envs
        self._warned_of_first = self._warned_of_many = False
        self.sent: set[type] = set()  # Replies may name these, so they must not be collected.

    def dumps(self, obj: object) -> bytes:
        return self._dumps(obj, self.known, in_a_call=True)

    def _dumps(self, obj: object, known: Container[Any], in_a_call: bool = False) -> bytes:
        shared: list[Any] = []

        def reduce(part: Any) -> Any:
            if not self._same_machine:
                return None
            if in_a_call and self.names_scripts_classes and isinstance(part, type):
                # A worker that has fetched a class of this name may have an older definition.
                fetched = any(each.__qualname__ == part.__qualname__ for each in [*self.sent])
                return None if fetched else main_module.reduce_to_name(part)
            # The originals' pipes move a tensor to shared memory, so envs see its later updates.
            if isinstance(obj, OnePickle) and shared_objects.is_cpu_tensor(part):
                part.share_memory_()
            if not shared_objects.is_handle(part):
                return None
            shared.append(part)
            return object_server.reduce(part, in_a_call)

        pickler = pickling.Pickler(known, reduce, None, self.protocol)
        data = pickler.dumps(obj)
        self.sent.update(pickler.sent.values())
        if shared:
            self._in_calls.append(shared)
            if self._in_this_setting is not None:
                self._in_this_setting += shared
        return data

    def send_setting(self, key: str, envs: Collection[int], send: Callable[[], None]) -> None:
        """Keeps what `send` shares alive, until each env has got another setting of that key."""
        shared: list[Any] = []
        for env in envs:  # If it fails, an env may have either setting.
            self._in_settings[key, env] = [self._in_settings.get((key, env)), shared]
        try:
            self._in_this_setting = shared
            send()
        finally:
            self._in_this_setting = None
        self._in_settings |= {(key, env): shared for env in envs}

    def on_message(self, data: bytes) -> None:
        receiver, *parts = pickle.loads(data)
        (self.findings.add if receiver is Findings.add else receiver)(*parts)

    def pickle_from_main(self, name: str, tokens: list[str]) -> bytes:
        """For `main_module`, on the object server's thread. `tokens`: of the worker's classes."""
        return self._dumps(getattr(sys.modules["__main__"], name), pickling.classes_of(tokens))

    def remote(self, remote_id: int, label: str) -> Remote:
        if not self._warned_of_first:
            self._warned_of_first = True
            warn(
                f"{label} is not plain data, so it stays in its worker and arrives as a "
                'ringstep.Remote. Call .fetch() on it, or pass opaque_info="copy" to pickle such '
                "values at every step."
            )
        if (
            not self._warned_of_many
            and (pool := self._pool())
            and pool.core.held_remotes > self._many
        ):
            self._warned_of_many = True
            warn(
                f"over {self._many} ringstep.Remote objects are held ({label}), and each "
                "keeps its object alive in a worker. Drop them from the infos that you store."
            )
        return Remote(self._pool, remote_id, label)


class NativeHooks(CallerHooks):
    def dumps(self, obj: Any) -> bytes:
        raise BadType(
            "a native env takes only numbers, strings, bytes, arrays, and lists and dicts of "
            f"those, not {obj!r}"
        )
