"""Sending an env's exception to the caller."""

import contextlib
import os
import sys
import traceback
from collections.abc import Container
from typing import Any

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
    error: BaseException, known: Container[Any], local: "LocalException | None"
) -> tuple[Any, ...]:
    """Its kind, type name, message, traceback and pickle; for ringstep's own, kind and message.

    With `local`, the reader is this process, and gets the exception itself.
    """
    if type(error) in _OWN_KINDS:
        return _OWN_KINDS[type(error)], str(error).encode(errors="replace")
    interrupts = isinstance(error, (KeyboardInterrupt, SystemExit))
    kind = FailureKind.INTERRUPT if interrupts else FailureKind.EXCEPTION
    message = unless_it_fails(lambda: str(error), "<its __str__ failed>")
    if local is None:
        pickled = unless_it_fails(lambda: _pickle(error, known), b"")
    else:
        pickled = pickling.Pickler(()).dumps(local)
    texts = type(error).__name__, message, "".join(traceback.format_exception(error))
    return (kind, *(text.encode(errors="replace") for text in texts), pickled)


def _pickle(error: BaseException, known: Container[Any]) -> bytes:
    data = pickling.Pickler(known, reader_has_script=True).dumps(error)
    with contextlib.suppress(Exception):
        if str(pickling.loads(data)) == str(error):
            return data

    # Its constructor does not accept its own `args`, so rebuild it without the constructor.
    def reduce(obj: object) -> Any:
        return (_bare_exception, (type(error), error.args, vars(error))) if obj is error else None

    return pickling.Pickler(known, reduce, reader_has_script=True).dumps(error)


def _bare_exception(cls: type[BaseException], args: Any, state: dict[str, Any]) -> BaseException:
    error = cls.__new__(cls)
    error.args = args
    error.__dict__.update(state)
    return error


class LocalException:
    """While this is held, its pickle loads once as the very exception, with its frames."""

    def __init__(self, error: BaseException | None) -> None:
        self.errors = [error]

    def __reduce__(self) -> tuple[Any, ...]:
        return _take, (pickling.token_of(self),)


def _take(token: str) -> Any:
    return pickling.class_of(token).errors.pop()


def exit_at_once(request: SystemExit) -> None:
    """Ends the worker at once: the interpreter's own exit would wait for the env's threads."""
    code = request.code or 0
    with contextlib.suppress(Exception):
        if not isinstance(code, int):
            print(code, file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code & 0xFF if isinstance(code, int) else 1)
