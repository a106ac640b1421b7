"""A worker's log records, which go on to the caller's handlers.

A handler may exist on both sides, since a module that adds one is imported by both, and a fork
copies them all. So a record lists the handlers that it has met, and each runs once.
"""

import contextlib
import functools
import io
import logging
import pickle
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from ringstep._sharing import messages
from ringstep._system.interruptions import is_signal_handlers

_left_to_caller: list[logging.Handler] = []


def _loggers() -> list[logging.Logger]:
    named = list(logging.root.manager.loggerDict.values())
    return [logging.root, *(each for each in named if isinstance(each, logging.Logger))]


def capture() -> dict[str, Any]:
    return {
        "levels": {each.name: each.level for each in _loggers() if each.level or not each.parent},
        "configured": bool(logging.root.handlers),
        "disabled": logging.root.manager.disable,
        "takes_warnings": warnings.showwarning.__module__ == "logging",
    }


def adopt(settings: dict[str, Any] | None) -> None:
    """A fork needs no `settings`: it has the levels, and the handlers too."""
    if settings is None:
        handlers = [handler for each in _loggers() for handler in each.handlers]
        _left_to_caller[:] = [each for each in handlers if not _works_in_a_fork(each)]
    else:
        logging.disable(settings["disabled"])
        logging.captureWarnings(settings["takes_warnings"])
        for name, level in settings["levels"].items():
            logging.getLogger(name).setLevel(level)
        if settings["configured"]:
            _skip_implicit_configuration()

    # A handler on the root would miss loggers that don't propagate, and would silence an env's
    # own basicConfig.
    def call_handlers(self: logging.Logger, record: logging.LogRecord) -> None:
        for handler in _route(self, record, met=[], last=None, filtered=settings is None):
            handler.handle(record)

    logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign]


def _skip_implicit_configuration() -> None:
    """logging.info() and the like call basicConfig() if the root has no handler in this process."""
    original = logging.basicConfig

    @functools.wraps(original)
    def basic_config(**keywords: Any) -> None:
        if keywords:
            original(**keywords)

    logging.basicConfig = basic_config


def _works_in_a_fork(handler: logging.Handler) -> bool:
    if isinstance(handler, logging.FileHandler) or type(handler).__module__ == "logging.handlers":
        return True
    # A notebook's stream has a descriptor too, but would show a fork's text under an old cell.
    stream = handler.stream if isinstance(handler, logging.StreamHandler) else None
    try:
        return isinstance(stream, io.TextIOWrapper) and stream.fileno() >= 0
    except (OSError, ValueError):
        return False


def _chain(logger: logging.Logger, last: str | None) -> Iterator[logging.Logger]:
    yield logger
    while logger.propagate and logger.parent is not None and logger.name != last:
        logger = logger.parent
        yield logger


def _describe(owner: logging.Logger, handler: logging.Handler) -> str:
    stream = getattr(getattr(handler, "stream", None), "name", "")
    # In a notebook the caller's stream has another name than the worker's.
    target = getattr(handler, "baseFilename", str(stream).strip("<>"))
    return f"{owner.name} {type(handler).__qualname__} {target}"


def _route(
    logger: logging.Logger,
    record: logging.LogRecord,
    met: list[str],
    last: str | None,
    filtered: bool,
) -> list[logging.Handler]:
    """Passes the record on. Gives this process's handlers for it, up to the logger `last`."""
    owners = list(_chain(logger, last))
    new = [
        (description, handler)
        for owner in owners
        for handler in owner.handlers
        if (description := _describe(owner, handler)) not in met
    ]
    own = [each for each in new if each[1] not in _left_to_caller]
    # The nearest logger that has a level is the one that let the record through.
    source = next((each.name for each in _chain(logger, None) if each.level), "root")
    route = [*met, *(description for description, _ in own)], owners[-1].name, source, filtered
    sent = messages.is_worker() and messages.post(messages.Kind.LOG, _plain(record), *route)
    handlers = [handler for _, handler in (own if sent else new)]
    if not (sent or new or met) and logging.lastResort is not None:
        handlers = [logging.lastResort]
    return [handler for handler in handlers if record.levelno >= handler.level]


def _plain(record: logging.LogRecord) -> dict[str, Any]:
    fields = dict(vars(record))
    if record.args:
        fields["args"] = None
        with contextlib.suppress(Exception):  # A bad format is no error of the env's step.
            fields["msg"] = record.getMessage()
    if record.exc_info:
        text = record.exc_text or logging.Formatter().formatException(record.exc_info)
        fields |= {"exc_info": None, "exc_text": text}
    return {name: _sendable(value) for name, value in fields.items()}


def _sendable(value: object) -> object:
    if value is None or type(value) in (str, int, float):
        return value
    with contextlib.suppress(Exception):
        if type(value).__module__ in ("builtins", "numpy"):
            return pickle.loads(pickle.dumps(value))
    return str(value)


def deliver(fields: dict[str, Any], met: list[str], last: str, source: str, filtered: bool) -> None:
    record = logging.makeLogRecord(fields)
    logger = logging.getLogger(record.name)
    # A level that only the worker has set, as an env may for its own logger, is left to stand.
    least = logger.getEffectiveLevel() if logging.getLogger(source).level else 0
    wanted = record.levelno >= max(least, logging.root.manager.disable + 1) and not logger.disabled
    if wanted and (filtered or _printing_errors(logger.filter, record)):
        for handler in _route(logger, record, met, last, filtered=False):
            _printing_errors(handler.handle, record)


def _printing_errors(work: Callable[[logging.LogRecord], Any], record: logging.LogRecord) -> Any:
    """As in Handler.handleError: a faulty one must not end the wait for a step or a close."""
    try:
        return work(record)
    except Exception as error:
        if not is_signal_handlers(error):
            traceback.print_exc()
            return False
        _printing_errors(work, record)
        raise
