"""What the script has changed in the user's own modules, and in the classes of envs.

When a worker has imported such a module, each variable gets the script's value, as a fork would
have it. An object is changed in place where it can be, so that all who hold it see the change. A
value that cannot be sent, where the import has made none of its kind, gets a stand-in that raises.
"""

import contextlib
import copy
import functools
import marshal
import pickle
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ringstep._codec import module_paths
from ringstep._codec.objects import MISSING
from ringstep._worker.script import (
    hidden_state,
    imports,
    lazy_variables,
    not_sent,
    object_fields,
    pickled_values,
    variable_capture,
)
from ringstep._worker.script.object_fields import Fields, fields_of, label_of
from ringstep._worker.script.variable_capture import CapturedModule, Node

_CONTAINERS = frozenset([dict, list, set])
_MOST_COPIED = 1 << 20  # Only an array up to this size is guarded against later imports' changes.
_LOCKS: dict[str, Callable[[], Any]] = {"lock": threading.Lock, "RLock": threading.RLock}


class _Unsendable(Exception):
    pass


class ScriptVariables:
    """In a worker: the script's variables, from now until the process ends."""

    def __init__(
        self,
        captured: dict[str, CapturedModule],
        files: dict[int, Any],
        same_machine: bool,
        received: set[Any],
    ) -> None:
        self._waiting, self._scripts_files = dict(captured), files
        self._same_machine, self._received = same_machine, received
        self._thread = threading.get_ident()
        self._imports = threading.local()  # `names`: all that its outermost import has brought
        self._objects: dict[int, Any] = {}  # the counterparts of the script's, by their nodes' keys
        self._taken: set[int] = set()  # the ids of those
        # The objects to guard against later imports, each with whether it has fields.
        self._holders: list[tuple[Any, bool]] = []
        # Stand-ins that wait for `end_initializer`: owner, key, the import's value, stand-in.
        self._refusals: list[tuple[Any, Any, Any, Any]] | None = []
        self._only_adds = False  # whether variables that the script's module lacks are to stay
        imports.watch(self._waiting.__contains__, self._importing)
        self._imports.names = list(self._waiting.keys() & sys.modules.keys())
        self._settle([])

    def end_initializer(self) -> None:
        """Puts in the stand-ins, now that the initializer has seen the import's values."""
        refusals, self._refusals = self._refusals or [], None
        for owner, key, old, stand_in in refusals:
            if (now := fields_of(owner) or {}).get(key, MISSING) is old:
                object_fields.change(owner, now | {key: stand_in})

    @contextlib.contextmanager
    def _importing(self, name: str) -> Iterator[None]:
        """Sets variables only after the outermost import, which is when the script changed them."""
        if (names := getattr(self._imports, "names", None)) is not None:
            yield
            names.append(name)
            return
        # While another thread imports, the envs run on, and what they change must stay.
        before = self._contents() if threading.get_ident() == self._thread else []
        self._imports.names = names = []
        try:
            yield
            names.append(name)
        finally:
            self._settle(before)

    def _contents(self) -> list[Callable[[], object]]:
        """Functions that put back what the variables hold now."""
        return [
            functools.partial(_restore, each, fields_of(each))
            if has_fields
            else functools.partial(object_fields.fill, each, copy.copy(each))
            for each, has_fields in self._holders
        ]

    def _settle(self, before: list[Callable[[], object]]) -> None:
        """Sets the variables of the modules just imported. First it undoes what those imports did
        to earlier modules, whose values from the script already include that."""
        names, done = self._imports.names, -1
        objects, taken, holders = self._objects, self._taken, self._holders
        try:
            while done != len(names):  # A value may name a module, which is then imported too.
                done = len(names)
                for put_back in before:
                    put_back()
                self._objects, self._taken, self._holders = dict(objects), set(taken), [*holders]
                for name in names[:done]:
                    self._set_module(name)
        finally:
            self._imports.names = None
            for name in names:
                self._waiting.pop(name, None)

    def _set_module(self, name: str) -> None:
        captured, file = self._waiting.get(name), module_paths.variables_of(name).get("__file__")
        if captured is None or (
            self._same_machine and not module_paths.same_file(file, captured.file)
        ):
            return  # A factory has chosen another module of that name.
        # A file that has been edited since may have new variables, and code that needs them.
        is_edited = self._same_machine and variable_capture.modified(file) != captured.modified
        self._only_adds = is_edited or captured.modified is None
        root = pickle.loads(captured.data)
        for node in root if type(root) is list else [root]:
            with contextlib.suppress(_Unsendable):  # This machine's library lacks the class.
                if node is root:
                    self._value(node, sys.modules[name], name, False)
                else:
                    self._value(node, self._find(node), ".".join(node.name), False)

    def _value(self, node: Any, old: Any, path: str, is_cache: bool) -> Any:
        """The worker's counterpart of the script's value. `old`: what the import has put there."""
        if type(node) is not Node:
            return old if self._stays(old, node) else node
        if node.key in self._objects:
            return self._objects[node.key]
        fits = old is not MISSING and label_of(old) == node.label
        if node.name is not None and not _is_definition(old) and _is_named(old, *node.name):
            return old  # It is a library's object, of which each process has its own.
        is_definition = node.label.startswith(("class ", "function ", "module "))
        if node.name and (not fits if is_definition else node.fields is None):
            with contextlib.suppress(_Unsendable):
                old, fits = self._find(node), True
                if node.fields is None:
                    return old
        if node.fields is not None:
            return self._from_fields(node, old, fits and id(old) not in self._taken, path, is_cache)
        if node.pickle is not None:
            new = self._from_pickle(node, node.pickle, old, fits)
            if node.hidden:
                new = self._with_scripts_result(new, node.hidden, path)
            return self._take(node, new)
        if fits:
            return self._fill(self._take(node, old), node.hidden, path) if node.hidden else old
        if node.label in _LOCKS:
            return self._take(node, _LOCKS[node.label]())
        raise _Unsendable(f"{node.label}, and {node.problem or 'its module lacks it'}")

    def _stays(self, old: Any, new: Any) -> bool:
        """Whether two atoms are equal, or are each process's own descriptor or pointer."""
        if type(old) is not type(new):
            return False
        if type(old) is not int or old == new:
            return bool(old == new and (type(old) is not float or repr(old) == repr(new)))
        if self._same_machine and (file := self._scripts_files.get(new)) is not None:
            return bool(variable_capture.file_behind(old) == file)
        return _is_pointer(old) and _is_pointer(new)

    def _take(self, node: Node, value: Any) -> Any:
        self._objects[node.key] = value
        self._taken.add(id(value))
        return value

    def _find(self, node: Node) -> Any:
        try:
            assert node.name is not None
            found = module_paths.find({}, *node.name)
        except Exception as error:
            raise _Unsendable(f"{node.label}, and finding that raised {error!r}") from error
        if label_of(found) != node.label:
            raise _Unsendable(f"{node.label}, and its module has another")
        return found

    def _from_pickle(
        self, node: Node, source: pickled_values.PickledValue, old: Any, fits: bool
    ) -> Any:
        is_free = fits and id(old) not in self._taken
        digest = source.fetch_digest()
        if fits and (digest is None or (is_free and pickled_values.digest_of(old) == digest)):
            new = old
        elif digest is None or (data := source.fetch_data()) is None:
            raise _Unsendable(f"{node.label}, which is too large to send, or has changed again")
        else:
            try:
                new = pickled_values.loads(data, self._received, self._objects)
            except Exception as error:
                raise _Unsendable(f"{node.label}, and loading that raised {error!r}") from error
            if label_of(new) != node.label:  # Its pickle was only its name.
                raise _Unsendable(f"{node.label}, and its module has another")
            new = old if is_free and object_fields.fill(old, new) else new
        if type(new) in _CONTAINERS or (type(new) is np.ndarray and new.nbytes <= _MOST_COPIED):
            self._holders.append((new, False))
        return new

    def _fill(self, target: Any, hidden: list[Any], path: str) -> Any:
        own = hidden_state.read(target, False) or [MISSING]
        values = [self._value(*pair, path, False) for pair in zip(hidden, own, strict=True)]
        try:
            hidden_state.write(target, values)
        except RuntimeError as error:
            raise _Unsendable(f"{label_of(target)}, and its module has another") from error
        return target

    def _with_scripts_result(self, cached: Any, hidden: list[Any], path: str) -> Any:
        """Gives a cached function's first result the contents of the script's. The function still
        runs in the worker, since it may set something up."""
        pending = list(hidden)

        def like_scripts(own: Any) -> Any:
            with contextlib.suppress(_Unsendable):
                return self._value(pending.pop(), own, f"{path}()", True) if pending else own
            return own

        if cached.cache_info().currsize:
            like_scripts(cached())
            return cached
        new = functools.cache(lambda: like_scripts(cached.__wrapped__()))
        return functools.update_wrapper(new, cached.__wrapped__)

    def _from_fields(self, node: Node, old: Any, fits: bool, path: str, is_cache: bool) -> Any:
        assert node.fields is not None
        theirs, own = node.fields, fields_of(old) if fits else None
        if own is not None and not object_fields.is_fixed(type(old)):
            self._change(self._take(node, old), own, theirs, path, is_cache)
            return old
        if node.maker is None:
            if old is not MISSING and label_of(old) == node.label:
                return old
            raise _Unsendable(f"{node.label}, and {node.problem}")
        try:
            if type(node.maker) is tuple:
                return self._function(node, path)
            cls = self._value(node.maker, type(old), path, is_cache)
            if not (is_fixed := object_fields.is_fixed(cls)):
                new = self._take(node, object_fields.blank(cls))  # Its fields may lead back to it.
            found = {
                key: self._value(each, (own or {}).get(key, MISSING), path, is_cache)
                for key, each in theirs.items()
            }
        except _Unsendable:
            self._objects.pop(node.key, None)
            raise
        if is_fixed:
            is_same = own is not None and object_fields.are_same(own, found)
            return self._take(node, old if is_same else object_fields.make_fixed(cls, found))
        object_fields.change(new, found)
        self._holders.append((new, True))
        return new

    def _function(self, node: Node, path: str) -> Any:
        """Makes a function that the import has not, such as a closure that the script asked for."""
        assert node.fields is not None
        module, code = node.maker[0], marshal.loads(node.maker[1])
        home = vars(self._find(Node(f"module {module}", name=(module, ""))))
        # A cell that exists may be another function's too. A new one may lead back to this one.
        nodes = [node.fields[name,] for name in code.co_freevars]
        new = {each.key: each for each in nodes if each.key not in self._objects}
        for each in new.values():
            self._take(each, types.CellType())
        cells = tuple(self._objects[each.key] for each in nodes)
        function = self._take(node, types.FunctionType(code, home, closure=cells))
        for each in (*new.values(), node):
            found = {
                key: self._value(field, MISSING, path, False)
                for key, field in (each.fields or {}).items()
            }
            object_fields.change(self._objects[each.key], found)
        return function

    def _change(self, owner: Any, own: Fields, theirs: Fields, path: str, is_cache: bool) -> None:
        found = dict(own) if self._only_adds and _is_definition(owner) else {}
        # What a function holds in its defaults, cells or attributes is taken for a cache.
        is_cache = is_cache or type(owner) is types.FunctionType
        has_variables = issubclass(type(owner), type | types.ModuleType)
        if own and all(type(key) is int and _is_pointer(key) for key in (*own, *theirs)):
            return  # Its keys are the id() of objects, which have other addresses here.
        for key, node in theirs.items():
            old = own.get(key, MISSING)
            if type(node) is not Node:
                stays = self._stays(old, node) or _is_guard(key, old, theirs, not has_variables)
                found[key] = old if stays else node
                continue
            place = f"{path}[{key!r}]" if issubclass(type(owner), dict | list) else f"{path}.{key}"
            try:
                found[key] = self._value(node, old, place, is_cache and not has_variables)
            except _Unsendable as problem:
                if old is not MISSING:
                    found[key] = old
                is_cached = type(vars(type(owner)).get(key)) is functools.cached_property
                if (is_cache and not has_variables) or is_cached or lazy_variables.is_cache(place):
                    continue
                stand_in = not_sent.NotSent(place, str(problem))
                if self._refusals is None or type(owner) is list:
                    found[key] = stand_in
                else:
                    self._refusals.append((owner, key, old, stand_in))
        object_fields.change(owner, found)
        if not issubclass(type(owner), types.FunctionType | types.CellType):
            self._holders.append((owner, True))


def _is_guard(key: Any, old: Any, theirs: Fields, of_object: bool) -> bool:
    """See lazy_variables.is_guard. `old`: the import's value. `theirs`: the script's fields."""
    if type(key) is not str or not (old is None or (type(old) in (bool, int) and not old)):
        return False
    nodes = {name: each for name, each in theirs.items() if type(each) is Node}
    unsent = {name for name, each in nodes.items() if each.problem and not each.name}
    return lazy_variables.is_guard(key, unsent, of_object)


def _is_pointer(number: int) -> bool:
    """Whether it looks like what a C library's constructor returns, and no person would choose."""
    is_round = number % (1 << 24) == 0 or number % 1_000_000 == 0
    return 1 << 40 <= number < 1 << 48 and number % 16 == 0 and not is_round


def _is_named(value: object, module: str, name: str) -> bool:
    return value is not MISSING and module_paths.variables_of(module).get(name, MISSING) is value


def _is_definition(value: object) -> bool:
    return issubclass(type(value), type | types.ModuleType | types.FunctionType)


def _restore(owner: Any, contents: Any) -> None:
    # A stand-in does not come back, since the import may have made the real value.
    now = fields_of(owner) or {}
    made = {key: now[key] for key in now if type(contents.get(key)) is not_sent.NotSent}
    object_fields.change(owner, contents | made)
