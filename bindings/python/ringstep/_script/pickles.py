"""The value of a variable as a pickle, of which a worker needs only the digest if it has the same.

A large value stays in the caller until a worker finds that its own differs.
"""

import contextlib
import functools
import io
import marshal
import math
import sys
import types
import zlib
from collections.abc import Callable
from typing import Any

from ringstep import _modules, _pickling
from ringstep._checks import user_code
from ringstep._interruptions import result_or_error
from ringstep._sharing import handles, lending, views

Digest = tuple[int, int]  # a length and a checksum

SMALL_BYTES = 64 * 1024
_EAGER_BYTES = 4 << 20  # How much a pool reads of large values that no worker has asked for.
_ARRAYS_SPEED = 32  # An array's bytes count so much less, since they need only their checksum.
_REMOTE_BYTES = 32 << 20  # How much of them goes to other machines, which cannot ask.


class _TooLarge(BaseException):
    """Not an Exception, which an object's own pickling code might catch."""


class _Sink(io.BytesIO):
    """Keeps what is written if that is at most `keep` bytes, and stops beyond `read`."""

    def __init__(self, keep: float, read: float) -> None:
        self._keep, self._read = keep, read
        self.size = self.checksum = self.effort = 0

    def write(self, data: Any) -> int:
        view = data.raw() if hasattr(data, "raw") else data
        self.size += len(view)
        self.effort += len(view) // (1 if view is data else _ARRAYS_SPEED)
        if self.effort > self._read:
            raise _TooLarge
        self.checksum = zlib.crc32(view, self.checksum)
        return super().write(view) if self.size <= self._keep else len(view)


def _tensor(array: Any, is_parameter: bool, requires_grad: bool) -> Any:
    import torch

    tensor = torch.from_numpy(array)
    if is_parameter:
        return torch.nn.Parameter(tensor, requires_grad)
    return tensor.requires_grad_(requires_grad)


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
    is_shared = handles.is_handle(obj) or views.is_shared(obj) or handles.needs_inheritance(obj)
    if is_shared or hasattr(cls, "__del__") or cls.__module__ == "ctypes":
        raise TypeError(f"a {cls.__name__} belongs to the process that made it")
    if handles.is_cpu_tensor(obj) and not vars(obj):  # Its own pickle has an address in it.
        torch = sys.modules["torch"]
        with contextlib.suppress(TypeError, RuntimeError):  # NumPy lacks its type.
            if cls in (torch.Tensor, torch.nn.Parameter):
                return _tensor, (obj.detach().numpy(), cls is not torch.Tensor, obj.requires_grad)
    return None


class _Pickler(_pickling.Pickler):
    def reducer_override(self, obj: object) -> Any:
        if type(obj) is types.CodeType:  # Later versions of the format differ from run to run.
            return marshal.loads, (marshal.dumps(obj, 2),)
        return super().reducer_override(obj)


def _write(value: object, keep: float, read: float = math.inf) -> tuple[Digest, bytes | None, int]:
    sink = _Sink(keep, read)
    data = _Pickler((), _reduce, by_value=_modules.has_no_file, file=sink).dumps(value)
    return (sink.size, sink.checksum), data if sink.size <= keep else None, sink.effort


def digest_of(value: object) -> Digest | None:
    """None if it cannot be pickled."""
    with contextlib.suppress(Exception):
        return _write(value, keep=0)[0]
    return None


class _Answer:
    """Its pickle loads as the result of `work`, which runs when a worker first asks."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._work = functools.cache(work)

    def __reduce__(self) -> tuple[Any, ...]:
        return next, (iter([self._work()]),)


class Pickle:
    """`digest` and `data` give what a worker needs, or None if the caller cannot supply it."""

    def __init__(self, digest: Any, data: Any) -> None:
        self._sources = digest, data  # each a value, or a list: the function that fetches it

    def _get(self, index: int) -> Any:
        source = self._sources[index]
        return source[0](*source[1]) if type(source) is list else source

    def digest(self) -> Digest | None:
        return self._get(0)  # type: ignore[no-any-return]

    def data(self) -> bytes | None:
        return self._get(1)  # type: ignore[no-any-return]


class Pickles:
    """One pool's, in the caller. Workers can ask for large values while this is held."""

    def __init__(self, same_machine: bool) -> None:
        self._same_machine = same_machine
        self._left = _EAGER_BYTES if same_machine else _REMOTE_BYTES
        self._answers: list[_Answer] = []

    def add(self, value: object) -> Pickle | Exception:
        allowed = max(self._left, SMALL_BYTES)
        limits = (SMALL_BYTES, allowed) if self._same_machine else (allowed, math.inf)
        try:
            written = result_or_error(lambda: _write(value, *limits))
        except _TooLarge:
            self._left = 0
            return self._on_request(value, functools.cache(lambda: digest_of(value)))
        if isinstance(written, Exception):
            return written
        digest, data, effort = written
        if data is None and self._same_machine:
            self._left -= effort
            return self._on_request(value, lambda: digest)
        if data is not None and len(data) > SMALL_BYTES:
            self._left -= len(data)
        return Pickle(digest, data)

    def _on_request(self, value: object, digest: Callable[[], Digest | None]) -> Pickle:
        def data() -> bytes | None:
            now, pickled, _ = _write(value, keep=math.inf)
            return pickled if now == digest() else None  # The script has edited it since.

        self._answers += (answers := [_Answer(digest), _Answer(data)])
        return Pickle(*(list(lending.lend(each)) for each in answers))
