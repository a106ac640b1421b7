"""A worker's prints: line by line, and to wherever the script's own go."""

import codecs
import io
import sys
from typing import Any

from ringstep._sharing import messages
from ringstep._system.interruptions import unless_it_fails

_STREAMS = ("stdout", "stderr")


def capture() -> dict[str, Any]:
    """`replaced`: the streams that the script has replaced, as a notebook does."""
    return {
        "replaced": [
            name for name in _STREAMS if getattr(sys, name) is not vars(sys)[f"__{name}__"]
        ],
        "unbuffered": getattr(sys.__stdout__, "write_through", False),
    }


class _ToCaller(io.RawIOBase):
    def __init__(self, name: str) -> None:
        self.name, self._own = f"<{name}>", getattr(sys, name)
        self._stream = name
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return _STREAMS.index(self._stream) + 1

    def write(self, data: Any) -> int:
        text = self._decoder.decode(bytes(data))
        if not messages.post(deliver, self._stream, text):
            _write(self._own, text)
        return len(data)


def adopt(replaced: list[str], unbuffered: bool) -> None:
    for name in _STREAMS:
        if name in replaced:
            # The buffer sends whole lines, so that those of different workers don't mingle.
            lines = io.BufferedWriter(_ToCaller(name))
            setattr(sys, name, io.TextIOWrapper(lines, "utf-8", "backslashreplace", "\n"))
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper) and not stream.closed:
            stream.reconfigure(line_buffering=True, write_through=unbuffered)


def flush() -> None:
    for name in _STREAMS:
        _write(getattr(sys, name), "")


def deliver(name: str, text: str) -> None:
    _write(getattr(sys, name), text)


def _write(stream: Any, text: str) -> None:
    """The stream may be None, closed, or a broken pipe."""
    unless_it_fails(lambda: stream.write(text), None)
    unless_it_fails(lambda: stream.flush(), None)
