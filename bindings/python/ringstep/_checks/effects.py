"""Which uses of an object change it, or reach state that lies outside Python."""

import inspect
import queue
import random
import re
import types
from collections.abc import MutableMapping, MutableSequence, MutableSet
from typing import Any

import numpy as np

from ringstep._checks import simulators
from ringstep._checks.code_uses import RESULT, Path, Root, Uses, uses_in
from ringstep._checks.user_code import is_users
from ringstep._system import global_generators

_CHANGING_METHODS: dict[Any, set[str]] = {
    MutableSequence: {
        *("append", "appendleft", "extend", "extendleft", "insert", "pop", "popleft", "remove"),
        *("clear", "sort", "reverse", "rotate"),
    },
    MutableMapping: {"update", "setdefault", "pop", "popitem", "clear", "move_to_end", "subtract"},
    MutableSet: {"add", "discard", "remove", "pop", "clear", "update", "difference_update"},
    np.ndarray: {"fill", "put", "sort", "partition", "resize"},
    (queue.Queue, queue.SimpleQueue): {"put", "put_nowait", "get", "get_nowait"},
}
# For an object of unknown type. `get` changes a queue, but nearly always it is a dict's.
CHANGING_NAMES = set().union(*_CHANGING_METHODS.values()) - {"get"}
# By package: the methods that change its objects.
_LIBRARY_CHANGES = {
    "torch": r"[a-z]\w*_|step",
    "pygame": r"\w+_ip|update",
    "Box2D": r"Step|(Create|Destroy|Apply)\w+",
    "pymunk": r"step|add|remove|apply\w+",
    "sqlite3": r"commit|executemany|executescript",
    "_io": r"read\w*|seek",
    "networkx": r"(add|remove|clear)\w*",
}
# Methods that are called for an effect which no env reads: by their packages, and by their names.
_HARMLESS_PACKAGES = {
    *("builtins", "collections", "numpy"),  # The table above has those that do change them.
    *("_io", "_csv", "csv", "logging", "pathlib", "_thread", "threading", "tqdm"),
}
_HARMLESS_NAMES = re.compile(
    r"log\w*|debug|info|warning|error|print|write\w*|flush|add_scalars?|eval|to|cpu|seed|tick"
)
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
LIBRARY_LOADERS = {"CDLL", "PyDLL", "WinDLL", "cdll", "pydll", "windll", "load_library", "dlopen"}
_COMPILED_LIBRARIES = {("ctypes", "CDLL"), ("_ctypes", "CFuncPtr"), ("_cffi_backend", "Lib")}
_GENERATOR_MAKERS = ("default_rng", "RandomState", "Random")
_ENV_PARAMETERS = (("self",), ("env",))
NUMBAS_GENERATOR = "Numba's generator"


def is_generator(value: Any) -> bool:
    """Whether it is a random generator or an iterator, other than the global generators."""
    cls = type(value)
    if issubclass(cls, _GENERATORS) or (cls.__module__, cls.__name__) == ("torch._C", "Generator"):
        return global_generators.name_of(value) is None
    return hasattr(cls, "__next__") and not hasattr(cls, "write")


def changes(value: Any, name: str) -> bool:
    """Whether using this attribute of the object changes it."""
    cls = type(value)
    if name in ("step", "reset") and hasattr(cls, "step") and hasattr(cls, "reset"):
        return not is_users(cls)  # The user's code is read.
    if name == "rvs":  # of a SciPy distribution
        return is_generator(getattr(value, "random_state", None))
    pattern = _LIBRARY_CHANGES.get(str(cls.__module__).partition(".")[0])
    return bool(pattern and re.fullmatch(pattern, name)) or any(
        name in names and issubclass(cls, kind) for kind, names in _CHANGING_METHODS.items()
    )


def changes_argument(code: types.CodeType, parameter: str, value: Any) -> bool:
    """Whether the code itself changes the value that it is given for this parameter."""
    uses = uses_in(code)
    return any(
        path in uses.changes or changes(value, path.last_name)
        for path in uses.reads | uses.changes
        if path.steps and path.parent == Path(Root.VARIABLE, parameter)
    )


def sets_environ(uses: Uses) -> bool:
    """Whether the code sets an environment variable or the working directory."""
    return any("environ" in path.names for path in uses.writes) or any(
        path.last_name in ("chdir", "putenv")
        or (path.last_name in ("update", "pop") and path.parent.last_name == "environ")
        for path in uses.reads
    )


def is_called_to_change(value: Any, name: str) -> bool:
    """For a method whose result is dropped: whether it is a library's, and changes the object."""
    home = next((base for base in type(value).__mro__ if name in vars(base)), object)
    package = str(home.__module__).partition(".")[0]
    return not (is_users(home) or package in _HARMLESS_PACKAGES or _HARMLESS_NAMES.fullmatch(name))


def changes_in_place(value: Any) -> bool:
    """Whether `+=` and the like change the object, and make no new one."""
    return any(hasattr(type(value), name) for name in ("__iadd__", "__ior__"))


def is_for_each_env(cached: Any) -> bool:
    """Whether the keys of a function's cache begin with the env."""
    code = getattr(inspect.unwrap(cached), "__code__", None)
    return code is not None and code.co_varnames[: min(code.co_argcount, 1)] in _ENV_PARAMETERS


def caches_draws(cached: Any) -> bool:
    """Whether a cached function draws random numbers, so that its cache affects the results."""
    function = inspect.unwrap(cached)
    if type(function) is not types.FunctionType:
        return False
    uses = uses_in(function.__code__)
    named = {name for path in uses.reads for name in path.names}
    # A generator that it seeds gives the same numbers each time, unless it is handed out.
    seeded = {
        each.then(RESULT)
        for each, given in uses.calls
        if each.last_name in _GENERATOR_MAKERS and given
    }
    seeds_own = seeded and seeded.isdisjoint(uses.returns)
    return bool(named & {"random", "np_random", *_GENERATOR_MAKERS}) and not seeds_own


def draws_in_numba(wrapper: Any, function: types.FunctionType) -> bool:
    """Whether Numba has compiled the function, whose draws then come from Numba's own generator."""
    if not type(wrapper).__module__.startswith("numba."):
        return False
    paths = uses_in(function.__code__).reads
    used = (function.__globals__.get(each.name) for each in paths)
    owners = (getattr(each, "__self__", each) for each in used)
    is_global = any(map(global_generators.name_of, owners))
    return is_global or any("random" in each.names for each in paths)


def is_opengl(module: str) -> bool:
    return module.partition(".")[0] in ("OpenGL", "moderngl") or module.startswith("pyglet.gl")


def foreign_in(value: Any, name: str) -> str | None:
    """What keeps state outside Python, if the code uses this value under this name."""
    cls = type(value)
    definition = value if isinstance(value, type | types.FunctionType) else cls
    if is_opengl(str(value.__name__ if cls is types.ModuleType else definition.__module__)):
        return "OpenGL"
    bases = {(base.__module__, base.__name__) for base in cls.__mro__}
    if bases & _COMPILED_LIBRARIES or cls.__name__ == "FFILibrary":
        return f"the compiled library behind {name}"
    return simulators.behind(value)
