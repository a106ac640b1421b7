"""A worker's log records, which go on to the caller's handlers.

One handler forwards them, as a QueueHandler would. It is on each logger that has handlers in the
script or in the worker, and is also `logging.lastResort`. So it gets the records of loggers that
don't propagate, while a logger that has no handlers still looks that way to an env's code.

A handler may exist on both sides, since a module that adds one is imported by both, and a fork
copies them all. So a record lists the handlers that it has met, and each runs once.
"""

import contextlib
import functools
import io
import itertools
import logging
import pickle
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from ringstep._sharing import messages
from ringstep._system.interruptions import or_else

_scripts_loggers: list[str] = []  # the names of those that have handlers
_left_to_caller: list[logging.Handler] = []  # in a fork: the copied handlers that don't work there
_routed: weakref.WeakKeyDictionary[logging.LogRecord, Any] = weakref.WeakKeyDictionary()
_last_resort = logging.lastResort or logging.NullHandler()


class _Forwarder(logging.Handler):
    is_adopted = False  # False in a caller that runs the envs itself.
    is_fork = False  # A fork has the loggers' filters too, so the caller must not apply them again.

    def emit(self, record: logging.LogRecord) -> None:
        # A record comes here from each logger on its way to the root.
        if record not in _routed and _runs_here(_last_resort, record):
            _last_resort.handle(record)


_forwarder = _Forwarder()


def _runs_here(handler: logging.Handler, record: logging.LogRecord) -> bool:
    """Forwards the record first, unless that has been done."""
    if record not in _routed:
        _route(record, met=[], last=None, filtered=_forwarder.is_fork)
    return handler in _routed[record]


def _loggers() -> list[logging.Logger]:
    named = list(logging.root.manager.loggerDict.values())
    return [logging.root, *(each for each in named if isinstance(each, logging.Logger))]


def capture() -> dict[str, Any]:
    return {
        "levels": {each.name: each.level for each in _loggers() if each.level or not each.parent},
        "with_handlers": [each.name for each in _loggers() if each.handlers],
        "disabled": logging.root.manager.disable,
        "takes_warnings": warnings.showwarning.__module__ == "logging",
    }


def adopt(settings: dict[str, Any] | None) -> None:
    """A fork needs no `settings`: it has the levels, and the handlers too."""
    _forwarder.is_adopted, _forwarder.is_fork = True, settings is None
    if settings is None:
        handlers = [each for logger in _loggers() for each in logger.handlers]
        _left_to_caller[:] = itertools.filterfalse(_works_in_a_fork, handlers)
        for handler in _left_to_caller:  # Each still runs if a record cannot reach the caller.
            handler.filters.insert(0, functools.partial(_runs_here, handler))
    else:
        logging.disable(settings["disabled"])
        logging.captureWarnings(settings["takes_warnings"])
        for name, level in settings["levels"].items():
            logging.getLogger(name).setLevel(level)
        _scripts_loggers[:] = settings["with_handlers"]
    logging.lastResort = _forwarder
    logging.basicConfig = _basic_config
    attach()


def attach() -> None:
    """Adds the forwarder. It is called again after envs' code that may have replaced handlers."""
    if _forwarder.is_adopted:
        scripts = map(logging.getLogger, _scripts_loggers)
        for logger in [*scripts, *(each for each in _loggers() if each.handlers)]:
            logger.addHandler(_forwarder)


@functools.wraps(logging.basicConfig)
def _basic_config(**keywords: Any) -> None:
    """basicConfig does nothing if the root has a handler, and the forwarder must not count."""
    if keywords:  # logging.info() and the like call it without any.
        logging.root.removeHandler(_forwarder)
    try:
        _basic_config.__wrapped__(**keywords)
    finally:
        attach()


def _works_in_a_fork(handler: logging.Handler) -> bool:
    is_standard = type(handler).__module__ == "logging.handlers"
    if is_standard or isinstance(handler, logging.FileHandler | _Forwarder):
        return True
    # A notebook's stream has a descriptor too, but would show a fork's text under an old cell.
    stream = handler.stream if isinstance(handler, logging.StreamHandler) else None
    try:
        return isinstance(stream, io.TextIOWrapper) and stream.fileno() >= 0
    except (OSError, ValueError):
        return False


def _chain(logger: logging.Logger, last: str | None) -> Iterator[logging.Logger]:
    """The loggers through which a record propagates, as far as the one named `last`."""
    yield logger
    while logger.propagate and logger.parent is not None and logger.name != last:
        logger = logger.parent
        yield logger


def _describe(owner: logging.Logger, handler: logging.Handler) -> str:
    """The same for a handler and for its copy in another process."""
    stream = getattr(getattr(handler, "stream", None), "name", "")
    # In a notebook the caller's stream has another name than the worker's.
    target = getattr(handler, "baseFilename", str(stream).strip("<>"))
    return f"{owner.name} {type(handler).__qualname__} {target}"


def _route(record: logging.LogRecord, met: list[str], last: str | None, filtered: bool) -> None:
    """Sends the record to the caller, if there is one, and notes in `_routed` which of this
    process's handlers are to run. Those are on the loggers up to `last`, and not in `met`."""
    logger = logging.getLogger(record.name)
    owners = list(_chain(logger, last))
    new = [
        (description, handler)
        for owner in owners
        for handler in owner.handlers
        if handler is not _forwarder and (description := _describe(owner, handler)) not in met
    ]
    own = [each for each in new if each[1] not in _left_to_caller]
    # The nearest logger that has a level is the one that let the record through.
    source = next((each.name for each in _chain(logger, None) if each.level), "root")
    route = [*met, *(description for description, _ in own)], owners[-1].name, source, filtered
    sent = messages.is_worker() and messages.post(deliver, _plain(record), *route)
    handlers = [handler for _, handler in (own if sent else new)]
    last_resort = _last_resort if logging.lastResort is _forwarder else logging.lastResort
    if not (sent or new or met) and last_resort is not None:
        handlers = [last_resort]
    _routed[record] = [handler for handler in handlers if record.levelno >= handler.level]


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
        _route(record, met, last, filtered=False)
        for handler in _routed[record]:
            _printing_errors(handler.handle, record)


def _printing_errors(work: Callable[[logging.LogRecord], Any], record: logging.LogRecord) -> Any:
    """As in Handler.handleError: a faulty handler must not end the wait for a step or a close."""
    return or_else(lambda: work(record), traceback.print_exception)
