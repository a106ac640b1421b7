"""The script's values that go to a worker as pickles, because they cannot go field by field.

A worker compares digests first, and keeps its own value if they are equal. A large value stays in
the caller until a worker finds that its own differs.
"""

import contextvars
import dataclasses
import enum
import functools
import io
import marshal
import math
import pathlib
import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ringstep._checks import user_code
from ringstep._codec import digests, module_paths, pickling
from ringstep._codec.digests import Checksum
from ringstep._codec.objects import ATOMS
from ringstep._sharing import object_server, shared_arrays, shared_objects
from ringstep._system.interruptions import or_else, unless_it_fails
from ringstep._worker.script.object_fields import fields_of, label_of

SMALL_BYTES = 64 * 1024
_EAGER_BYTES = 4 << 20  # How much a pool reads of large values that no worker has asked for.
_REMOTE_BYTES = 32 << 20  # How much of them goes to other machines, which cannot ask.


def _reopen(path: str, mode: str, encoding: str | None, position: int | None) -> Any:
    file = open(path, mode, 1 if encoding else -1, encoding)  # noqa: SIM115
    if position is not None:
        file.seek(position)
    return file


def _reduce_file(file: Any) -> Any:
    path, mode = file.name, file.mode
    if file.closed or type(path) is not str or path.startswith("<") or "+" in mode:
        raise TypeError("it is a file that cannot be opened again")
    encoding = getattr(file, "encoding", None)
    if "r" in mode:
        return _reopen, (path, mode, encoding, file.tell())
    return _reopen, (path, "a" if encoding else "ab", encoding, None)


def _reduce(obj: Any) -> Any:
    cls = type(obj)
    if issubclass(cls, type):
        home = getattr(obj, "__module__", "")
        if "<" in obj.__qualname__ and not user_code.is_own_module(home):
            raise TypeError(f"{home} has made the class {obj.__name__} for this process")
        return None
    if cls in (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter):
        return _reduce_file(obj)
    is_shared = shared_objects.is_shared(obj) or shared_arrays.is_shared(obj)
    if is_shared or hasattr(cls, "__del__") or cls.__module__ == "ctypes":
        raise TypeError(f"a {cls.__name__} belongs to the process that made it")
    # A tensor's own pickle has an address in it, so equal tensors would get different digests.
    return shared_objects.reduce_to_array(obj)


_counterparts: contextvars.ContextVar[Mapping[int, Any]] = contextvars.ContextVar("counterparts")


def _counterpart(key: int) -> Any:
    if key not in _counterparts.get():
        raise LookupError("it holds an object that only a later variable names")
    return _counterparts.get()[key]


def loads(data: bytes, received: set[Any], counterparts: Mapping[int, Any]) -> Any:
    """In a worker. `counterparts`: its object for each of the script's, by the id in the script."""
    token = _counterparts.set(counterparts)
    try:
        return pickling.loads(data, received)
    finally:
        _counterparts.reset(token)


def _summary(member: Any, is_inner: bool = False) -> str:
    """Describes a set's member, only one object deep, since its fields may lead back to the set."""
    cls = type(member)
    if cls in ATOMS or issubclass(cls, enum.Enum | np.generic | pathlib.PurePath):
        return repr(member)
    if issubclass(cls, tuple | frozenset):
        items = [_summary(each, is_inner) for each in member]
        return repr(items if issubclass(cls, tuple) else sorted(items))
    fields = {} if is_inner or callable(member) else fields_of(member) or {}
    return repr((label_of(member), [_summary(each, True) for each in fields.values()]))


class _Digester(pickling.Pickler):
    """Its pickles cannot be loaded, but equal values give the same in every process."""

    def persistent_id(self, obj: Any) -> Any:
        return sorted(map(_summary, obj)) if type(obj) in (set, frozenset) else None

    def reducer_override(self, obj: object) -> Any:
        if type(obj) is types.CodeType:  # Later versions of the format differ from run to run.
            return marshal.loads, (marshal.dumps(obj, 2),)
        return super().reducer_override(obj)


def _digest(value: object, read: float = math.inf) -> tuple[Checksum, int]:
    """The digest, and the effort that it took. Raises TooLarge if that exceeds `read`."""
    pickler = functools.partial(_Digester, (), _reduce, by_value=module_paths.has_no_file)
    return digests.of_value(value, pickler, read)


def digest_of(value: object) -> Checksum | None:
    """None if it cannot be pickled."""
    return unless_it_fails(lambda: _digest(value)[0], None)


@dataclasses.dataclass
class PickledValue:
    """What a worker gets for a value. It lacks `data` if the value is large or cannot be sent."""

    digest: Checksum | None  # None if the value was too large to read while the pool opened
    data: bytes | None = None
    large: object_server.Reference | None = None  # to a _LargeValue

    def fetch_digest(self) -> Checksum | None:
        return self.digest or (self.large and self.large.call("digest"))

    def fetch_data(self) -> bytes | None:
        return self.data or (self.large and self.large.call("data"))


class _LargeValue:
    """In the caller. It reads the value when a worker first asks, and then keeps the result."""

    def __init__(self, value: object, digest: Checksum | None, dumps: Callable[[Any], Any]) -> None:
        self.digest = wanted = functools.cache(lambda: digest or digest_of(value))
        self.data = functools.cache(lambda: dumps(value) if digest_of(value) == wanted() else None)


class ValuePickler:
    """Pickles values for one pool's workers, which can fetch the large ones while this is held."""

    def __init__(self, same_machine: bool) -> None:
        self._same_machine = same_machine
        self._left = _EAGER_BYTES if same_machine else _REMOTE_BYTES
        self._large: list[_LargeValue] = []
        self._unwritten: list[tuple[PickledValue, object]] = []
        self._described: Mapping[int, object] = {}

    def add(self, value: object) -> PickledValue | str:
        """The result gets its `data` only in `finish`. A string says why it cannot be pickled."""
        allowed = max(self._left, SMALL_BYTES)
        try:
            outcome = or_else(
                lambda: _digest(value, allowed if self._same_machine else math.inf),
                lambda error: str(error) or repr(error),
            )
        except digests.TooLarge:
            self._left = 0
            return self._on_request(value, None)
        if isinstance(outcome, str):
            return outcome
        digest, effort = outcome
        size, pickled = digest[0], PickledValue(digest)
        if size > SMALL_BYTES and self._same_machine:
            self._left -= effort
            return self._on_request(value, digest)
        if size <= allowed:
            self._left -= size * (size > SMALL_BYTES)
            self._unwritten.append((pickled, value))
        return pickled

    def finish(self, described: Mapping[int, object]) -> None:
        """`described`: by id, the objects of which a worker has its own counterpart.

        A pickle refers to those and does not copy them, so that `WALL in BLOCKING` stays true.
        """
        self._described = described
        for pickled, value in self._unwritten:
            pickled.data = self._data(value)
        self._unwritten.clear()

    def _data(self, value: object) -> bytes | None:
        def reduce(obj: Any) -> Any:
            is_described = obj is not value and id(obj) in self._described
            return (_counterpart, (id(obj),)) if is_described else _reduce(obj)

        pickler = pickling.Pickler((), reduce, by_value=module_paths.has_no_file)
        return unless_it_fails(lambda: pickler.dumps(value), None)

    def _on_request(self, value: object, digest: Checksum | None) -> PickledValue:
        self._large.append(large := _LargeValue(value, digest, self._data))
        object_server.start()  # An env's thread may import the module between two commands.
        return PickledValue(digest, large=object_server.share(large))
