"""Sending an env's exception to the caller."""

import contextlib
import itertools
import os
import sys
import traceback
import weakref
from collections.abc import Container
from typing import Any, ClassVar

from ringstep._codec import pickling
from ringstep._core import FailureKind
from ringstep._errors import BadState, BadType, BadValue
from ringstep._system.interruptions import unless_it_fails

_OWN_KINDS: dict[type, FailureKind] = {
    BadValue: FailureKind.VALUE_ERROR,
    BadType: FailureKind.TYPE_ERROR,
    BadState: FailureKind.RUNTIME_ERROR,
}


def describe_exception(
    error: BaseException, known: Container[Any], kept: "LocalException | None"
) -> tuple[Any, ...]:
    """Its kind, type name, message, traceback and pickle; for ringstep's own, kind and message.

    With `kept`, the reader is this process, and gets the exception itself.
    """
    if type(error) in _OWN_KINDS:
        return _OWN_KINDS[type(error)], str(error).encode(errors="replace")
    interrupts = isinstance(error, (KeyboardInterrupt, SystemExit))
    kind = FailureKind.INTERRUPT if interrupts else FailureKind.EXCEPTION
    message = unless_it_fails(lambda: str(error), "<its __str__ failed>")
    if kept is None:
        pickled = unless_it_fails(lambda: _pickle(error, known), b"")
    else:
        pickled = pickling.Pickler(()).dumps(kept)
    texts = type(error).__name__, message, "".join(traceback.format_exception(error))
    return (kind, *(text.encode(errors="replace") for text in texts), pickled)


def _pickle(error: BaseException, known: Container[Any]) -> bytes:
    data = pickling.Pickler(known, reader_has_script=True).dumps(error)
    with contextlib.suppress(Exception):
        if str(pickling.loads(data)) == str(error):
            return data
    # Its constructor does not take its args back, so go round the constructor.
    return pickling.Pickler(known, reader_has_script=True).dumps(_Bare(error))


def _bare_exception(cls: type[BaseException], args: Any, state: dict[str, Any]) -> BaseException:
    error = cls.__new__(cls)
    error.args = args
    error.__dict__.update(state)
    return error


class _Bare:
    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _bare_exception, (type(self._error), self._error.args, vars(self._error))


class LocalException:
    """An exception whose pickle loads as the very object, with its frames, while this is held."""

    _all: ClassVar[weakref.WeakValueDictionary[int, "LocalException"]] = (
        weakref.WeakValueDictionary()
    )
    _serials = itertools.count()

    def __init__(self, error: BaseException | None) -> None:
        self._errors, self._serial = [error], next(self._serials)
        self._all[self._serial] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalException._take, (self._serial,)

    @staticmethod
    def _take(serial: int) -> BaseException | None:
        return LocalException._all[serial]._errors.pop()


def exit_at_once(request: SystemExit) -> None:
    """Ends the worker at once: the interpreter's own exit would wait for the env's threads."""
    code = request.code or 0
    with contextlib.suppress(Exception):
        if not isinstance(code, int):
            print(code, file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code & 0xFF if isinstance(code, int) else 1)
