"""cloudpickle, except that a class which has crossed once is afterwards only named.

A class from a script or a notebook travels by value. Loading such a copy where the class already
exists overwrites its attributes, so a worker's reply must not bring it home.
"""

import io
import marshal
import pickle
import types
import uuid
import weakref
from collections.abc import Container
from typing import Any

import cloudpickle

_classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_tokens: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()


class Everything:
    """As `known`: the reader is this very process."""

    def __contains__(self, item: object) -> bool:
        return True


def class_of(token: str) -> type:
    return _classes[token]


def token_of(cls: type) -> str:
    if cls not in _tokens:
        _register(cls, uuid.uuid4().hex)
    return _tokens[cls]


def _register(cls: type, token: str) -> None:
    _tokens[cls] = token
    _classes[token] = cls


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """`known`: the classes that the reader has. `sent`: those that were not importable."""

    def __init__(self, known: Container[type]) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file)
        self._known = known
        self.sent: dict[str, type] = {}
        self.last_seen: object = None

    def reducer_override(self, obj: object) -> Any:
        self.last_seen = obj
        if isinstance(obj, types.CodeType):
            # cloudpickle drops the file's name, and a worker's traceback would then show no source.
            return marshal.loads, (marshal.dumps(obj),)
        reduced = super().reducer_override(obj)
        if not isinstance(obj, type) or reduced is NotImplemented or obj.__module__ == "builtins":
            return reduced
        self.sent[token_of(obj)] = obj
        return (class_of, (token_of(obj),)) if obj in self._known else reduced

    def dumps(self, obj: object) -> bytes:
        self.dump(obj)
        self.dump(dict(self.sent))  # By now the classes are in the memo, so this only names them.
        return self._file.getvalue()


def loads(data: bytes, received: set[type] | None = None) -> Any:
    """`received` gains the classes that came with tokens."""
    unpickler = pickle.Unpickler(io.BytesIO(data))
    obj = unpickler.load()
    if received is not None:
        for token, cls in unpickler.load().items():
            _register(cls, token)
            received.add(cls)
    return obj
