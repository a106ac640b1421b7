"""The caller's side of `variables`: describes the user's modules and the classes of envs.

Each becomes a graph of Nodes. An object is described field by field where that is possible, so
that a worker can change its own in place. Any other is pickled.
"""

import dataclasses
import enum
import functools
import marshal
import math
import os
import pickle
import stat
import sys
import types
from typing import Any, NamedTuple

from ringstep._checks import user_code
from ringstep._codec import module_paths
from ringstep._codec.objects import ATOMS, MISSING, subclasses_of
from ringstep._sharing import shared_objects
from ringstep._system.interruptions import unless_it_fails
from ringstep._worker.script import hidden_state
from ringstep._worker.script.object_fields import Fields, fields_of, label_of
from ringstep._worker.script.pickled_values import SMALL_BYTES, PickledValue, ValuePickler

_ENV_CLASSES = {
    "gymnasium.core": ("Env",),
    "gymnasium.vector.vector_env": ("VectorEnv",),
    "gym.core": ("Env",),
    "pettingzoo.utils.env": ("AECEnv", "ParallelEnv"),
}
_TYPES = {  # These say that their module is builtins, but only `types` has them.
    getattr(types, name).__name__: name
    for name in ("NoneType", "CellType", "MethodType", "BuiltinMethodType")
}
# Pickle is faster than a walk for a value with more fields than this, or more levels.
_MOST_FIELDS, _MOST_LEVELS = 1000, 40


@dataclasses.dataclass(eq=False)
class Node:
    """One of the script's objects. An atom, such as a number, stands for itself."""

    label: str  # see label_of
    key: int = 0  # its id, if it has contents
    name: tuple[str, str] | None = None  # a module, and the attributes that lead to it from there
    fields: Fields | None = None
    maker: Any = None  # for making a new one: its class's node, or a function's module and code
    pickle: PickledValue | None = None
    problem: str = ""  # why it has no pickle
    hidden: list[Any] | None = None  # see hidden_state


class CapturedModule(NamedTuple):
    file: str | None
    modified: float | None  # None while its import is under way
    data: bytes  # a pickle of its Node, or for a library's module of a list of its classes' Nodes


def modified(file: object) -> float | None:
    return unless_it_fails(lambda: os.stat(file).st_mtime, None) if isinstance(file, str) else None


def file_behind(descriptor: int) -> tuple[int, int] | None:
    """The device and the inode, if it is open on a regular file."""
    status = unless_it_fails(lambda: os.fstat(descriptor), None)
    return (status.st_dev, status.st_ino) if status and stat.S_ISREG(status.st_mode) else None


def open_files() -> dict[int, tuple[int, int] | None]:
    listed = unless_it_fails(lambda: [int(each) for each in os.listdir("/dev/fd")], None)
    return {each: file_behind(each) for each in listed or range(256) if each > 2}


def _env_classes() -> set[type]:
    roots = [
        cls
        for module, names in _ENV_CLASSES.items()
        for name in names
        if (cls := module_paths.variables_of(module).get(name)) is not None
    ]
    return {base for cls in (*roots, *subclasses_of(*roots)) for base in cls.__mro__}


def _name_of(definition: Any) -> tuple[str, str] | None:
    """Where an import of its module will put a class or a function, if it does."""
    module, path = getattr(definition, "__module__", None), definition.__qualname__
    if type(module) is not str or module in module_paths.SCRIPT:
        return None
    if module == "builtins" and path in _TYPES:
        return "types", _TYPES[path]
    first, *rest = path.split(".")
    found = module_paths.variables_of(module).get(first)
    for name in rest:
        found = vars(found).get(name) if issubclass(type(found), type) else None
    return (module, path) if found is definition else None


def _is_key(key: object) -> bool:
    return type(key) in ATOMS or key is ... or (type(key) is tuple and all(map(_is_key, key)))


class VariableCapture:
    """Workers fetch large values from it, so hold it while one may start or import a module."""

    def __init__(self, same_machine: bool) -> None:
        self._pickles = ValuePickler(same_machine)
        self._nodes: dict[int, Node] = {}
        self._objects: list[Any] = []  # kept alive, so that no id is used twice
        self._names: dict[int, Node] = {}
        self._own: set[str] = set()
        self._module, self._count = "", 0
        # Whether a worker cannot import the module of that name, and gets copies of its contents.
        self._goes_by_value = functools.cache(
            lambda module: module in module_paths.SCRIPT or module_paths.has_no_file(module)
        )

    def capture(self) -> dict[str, CapturedModule]:
        self._own = own = {n for n in user_code.own_modules() if not self._goes_by_value(n)}
        roots: dict[str, Any] = {name: self._root(name, sys.modules[name]) for name in own}
        self._name_libraries_objects()
        for cls in _env_classes():
            module = cls.__module__
            package = str(module).partition(".")[0]
            is_library = package != "ringstep" and package not in sys.stdlib_module_names
            if is_library and module not in own and _name_of(cls):
                roots.setdefault(module, []).append(self._root(module, cls))
        described = (each for each in self._objects if id(each) in self._nodes)
        self._pickles.finish({id(each): each for each in described if _has_identity(each)})
        self._nodes, self._objects, self._names = {}, [], {}
        return {name: self._captured_module(name, root) for name, root in roots.items()}

    def _captured_module(self, name: str, root: Any) -> CapturedModule:
        variables = module_paths.variables_of(name)
        is_whole = not getattr(variables.get("__spec__"), "_initializing", False)
        file = variables.get("__file__")
        return CapturedModule(file, modified(file) if is_whole else None, pickle.dumps(root))

    def _name_libraries_objects(self) -> None:
        """Names objects that are a library's, as after `from os import environ`: a worker's library
        has its own."""
        unnamed = {key for key, node in self._nodes.items() if node.name is None} - {id(())}
        others = self._own | {*module_paths.SCRIPT, "builtins"}
        for module in list(sys.modules) if unnamed else ():
            variables = {} if module in others else module_paths.variables_of(module)
            if not unnamed.isdisjoint(map(id, list(variables.values()))):
                for name, value in list(variables.items()):
                    if id(value) in unnamed and not self._goes_by_value(module):
                        unnamed.remove(id(value))
                        self._nodes[id(value)].name = module, name

    def _root(self, module: str, value: Any) -> Node:
        self._module = module
        if id(value) in self._nodes:
            return self._nodes[id(value)]
        node = self._add(value, self._reference(value).name)
        node.fields = self._variables(value, 0)
        return node

    def _add(self, value: Any, name: tuple[str, str] | None = None) -> Node:
        self._objects.append(value)
        node = self._nodes[id(value)] = Node(label_of(value), id(value), name)
        return node

    def _variables(self, owner: Any, level: int) -> Fields:
        fields, count = {}, self._count
        for name, value in (fields_of(owner) or {}).items():
            node = unless_it_fails(functools.partial(self._of, value, level), MISSING)
            # It may be too deep, or too odd to take apart.
            fields[name] = self._pickled(self._add(value), value) if node is MISSING else node
        self._count = count
        return fields

    def _reference(self, value: Any) -> Node:
        """For a module, a class or a function: a node with no more than its name."""
        if (node := self._names.get(id(value))) is None:
            name: tuple[str, str] | None
            if issubclass(type(value), types.ModuleType):
                name = (module, "") if (module := module_paths.name_of(value)) else None
            else:
                name = _name_of(value)
            name = None if name is None or self._goes_by_value(name[0]) else name
            self._objects.append(value)
            node = self._names[id(value)] = Node(label_of(value), name=name)
        return node

    def _of(self, value: Any, level: int) -> Any:
        cls = type(value)
        self._count += 1
        if cls in ATOMS and (cls not in (str, bytes) or len(value) <= SMALL_BYTES):
            return value
        if level > _MOST_LEVELS:
            raise RecursionError
        if cls is types.FunctionType or issubclass(cls, type | types.ModuleType):
            return self._definition(value, level)
        if (node := self._nodes.get(id(value))) is not None:
            return node
        is_long = issubclass(cls, list | tuple | dict) and len(value) > _MOST_FIELDS
        fields = None if is_long else fields_of(value)
        node = self._add(value)
        if shared_objects.is_shared(value):
            node.label = f"shared {node.label}"  # So a worker's own does not count as equal.
        if not self._walk(node, fields, level, _MOST_FIELDS) and self._pickled(node, value).problem:
            self._walk(node, fields_of(value), level, math.inf)  # Some of its fields may be data.
        if node.fields is not None:
            node.maker = self._definition(cls, level + 1)
        elif (hidden := hidden_state.read(value, node.pickle is not None)) is not None:
            node.hidden = [self._of(each, level + 1) for each in hidden]
        return node

    def _walk(self, node: Node, fields: Fields | None, level: int, most: float) -> bool:
        """False if it has no fields that a worker can match with its own, or too many."""
        if fields is None or not all(map(_is_key, fields)):
            return False
        start, known, found = self._count, len(self._nodes), {}
        for key, each in fields.items():
            try:
                found[key] = self._of(each, level + 1)
            except Exception:
                del self._nodes[node.key]
                raise
            if self._count - start > most:
                self._count = start + _MOST_FIELDS // 10
                while len(self._nodes) > known:  # Forget the nodes of this walk.
                    self._nodes.popitem()
                return False
        node.fields = found
        return True

    def _pickled(self, node: Node, value: Any) -> Node:
        outcome = self._pickles.add(value)
        if isinstance(outcome, str):
            node.problem = outcome
        else:
            node.pickle = outcome
        return node

    def _definition(self, value: Any, level: int) -> Node:
        """For a module, a class or a function. Only the module that defines it has its contents."""
        reference, is_function = self._reference(value), type(value) is types.FunctionType
        home = value.__globals__.get("__name__") if is_function else None
        if is_function and self._goes_by_value(home) and home in sys.modules:
            reference = Node(reference.label)  # The script defines it, whatever its name says.
        elif reference.name is not None:
            module, path = reference.name
            is_bare = is_function and (module not in self._own or _is_bare(value))
            if module != self._module or not path or is_bare:
                return reference
        if (node := self._nodes.get(id(value))) is not None:
            return node
        node = self._add(value, reference.name)
        if not is_function:
            home = getattr(value, "__module__", None) if issubclass(type(value), type) else None
        if home in sys.modules and self._goes_by_value(home):
            return self._pickled(node, value)
        if is_function:
            if node.name is None and module_paths.variables_of(str(home)) is value.__globals__:
                node.maker = home, marshal.dumps(value.__code__)
            self._walk(node, fields_of(value), level, math.inf)
        elif home is None:
            return self._pickled(node, value)
        elif node.name is not None or user_code.is_own_class(value):
            node.fields = self._variables(value, level + 1)
        node.problem = "it was made while the script ran"
        return node


def _has_identity(value: object) -> bool:
    """Whether code may tell it from an equal copy: by `is`, or as a key."""
    cls = type(value)
    return cls is object or (user_code.is_own_class(cls) and not issubclass(cls, type | enum.Enum))


def _is_bare(function: types.FunctionType) -> bool:
    """Whether it has no defaults, attributes or cells that the script could have changed."""
    free = function.__code__.co_freevars
    has_defaults = function.__defaults__ or function.__kwdefaults__
    return not (has_defaults or vars(function)) and free in ((), ("__class__",))
