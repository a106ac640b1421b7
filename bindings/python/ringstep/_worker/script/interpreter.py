"""How a worker's interpreter starts, and the script's settings that it then takes over."""

import os
import subprocess
import sys
import traceback
import warnings
from typing import Any

import numpy as np

from ringstep._errors import BadState

# A worker's first code. It binds no name in __main__, where the script's names are looked up. The
# garbage collector would only slow the first imports down, so it is off until `main`.
_BOOTSTRAP = (
    "__import__('gc').disable(); "
    "__import__('sys').path[:] = __import__('sys').argv[1:]; "
    "__import__('ringstep._worker.process', fromlist=['main']).main({!r})"
)


_callers_statements: set[tuple[str, int]] = set()
"""In a worker: the `_statements()` that opened its pool, and its caller's if that is a worker."""


def _statements() -> list[tuple[str, int]]:
    """The file and line of each top-level statement that is running, the innermost first."""
    return [
        (os.path.realpath(frame.f_code.co_filename), line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if frame.f_code.co_name == "<module>" and os.path.isfile(frame.f_code.co_filename)
    ]


def require_startable() -> None:
    """Raises if a worker cannot be started, or if its imports would open this pool again."""
    if getattr(sys, "frozen", False) or not sys.executable:
        raise BadState(
            "a frozen or embedded program has no Python interpreter to start as a worker. Pass "
            'num_workers=0 or, except on Windows, use ringstep.AsyncVectorEnv with context="fork"'
        )
    for file, line in _statements() if _callers_statements else ():
        if (file, line) in _callers_statements:
            raise BadState(
                f"line {line} of {file} opens a pool when the file is imported, and that pool's "
                "workers import it too. Move it into a function, or under "
                '`if __name__ == "__main__":`'
            )


def hash_seed() -> str:
    """The PYTHONHASHSEED of all workers, so that they agree on the order of a set."""
    given = os.environ.get("PYTHONHASHSEED", "")
    return given if given.isdigit() else "1"


def command_and_variables(serves: str = "") -> tuple[list[str], list[str]]:
    """A worker's command line and environment. `serves`: see ringstep._worker.process.main."""
    flags: list[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    variables = {}
    if sys.flags.ignore_environment:
        # -E and -I would ignore the hash seed too. To Python an empty variable is an unset one.
        flags = [flag for flag in flags if flag not in ("-E", "-I")]
        flags += ["-s", "-P"] * sys.flags.isolated
        variables = {name: "" for name in os.environ if name.startswith("PYTHON")}
    variables["PYTHONHASHSEED"] = hash_seed()
    flags += ["-u"] * getattr(sys.__stdout__, "write_through", False)
    program = sys.executable or ""
    if sys.platform == "win32" and sys.prefix != sys.base_prefix:
        # A virtual environment's python.exe only launches the real one, which has another pid.
        program, variables["__PYVENV_LAUNCHER__"] = vars(sys)["_base_executable"], program
    command = [program, *flags, "-c", _BOOTSTRAP.format(serves), *map(str, sys.path)]
    return command, [f"{name}={value}" for name, value in variables.items()]


class _NamedCategory(type):
    """Stands for a warning's class in a filter, so that its module need not be imported."""

    def __subclasscheck__(cls, other: type) -> bool:
        names = [(base.__module__, base.__qualname__) for base in other.__mro__]
        return (cls.__module__, cls.__qualname__) in names


def _category(module: str, name: str) -> Any:
    loaded = vars(sys.modules[module]).get(name) if module in sys.modules else None
    return loaded or _NamedCategory(name, (Warning,), {"__module__": module})


def _filters() -> list[tuple[Any, ...]]:
    """The warning filters. One with a tuple of classes becomes a filter for each class."""
    return [
        (action, text, category, module, line)
        for action, text, classes, module, line in warnings.filters
        for category in (classes if isinstance(classes, tuple) else [classes])
    ]


def _with_names(entry: tuple[Any, ...]) -> tuple[Any, ...]:
    """A filter with its class's module and name in place of the class."""
    action, text, category, module, line = entry
    return action, text, category.__module__, category.__qualname__, module, line


def capture() -> dict[str, Any]:
    return {
        "argv": list(sys.argv),
        "statements": [*_callers_statements, *_statements()],
        "recursion_limit": sys.getrecursionlimit(),
        # The modes "call" and "log" need an object of the script's.
        "numpy_errors": {
            kind: "warn" if mode in ("call", "log") else mode for kind, mode in np.geterr().items()
        },
        "filters": list(map(_with_names, _filters())),
    }


def _set_filters(filters: list[tuple[Any, ...]]) -> None:
    warnings.resetwarnings()
    warnings.filters[:] = [  # type: ignore[index]
        (action, text, _category(place, name), module, line)
        for action, text, place, name, module, line in filters
    ]


def _without_raising(modes: dict[str, Any]) -> dict[str, Any]:
    return {kind: "ignore" if mode == "raise" else mode for kind, mode in modes.items()}


def adopt_before_imports(settings: dict[str, Any]) -> None:
    """No warning or NumPy error raises yet: the script may have chosen that after its imports."""
    sys.argv[:] = settings["argv"]
    _callers_statements.update(settings["statements"])
    sys.setrecursionlimit(max(settings["recursion_limit"], sys.getrecursionlimit()))
    _set_filters([each for each in settings["filters"] if each[0] != "error"])
    np.seterr(**_without_raising(settings["numpy_errors"]))


def adopt_after_imports(settings: dict[str, Any]) -> None:
    own = _filters()
    _set_filters(settings["filters"])
    # What a module or the initializer has added, and the script lacks, keeps its precedence.
    theirs = set(map(_with_names, _filters()))
    warnings.filters[:0] = [each for each in own if _with_names(each) not in theirs]  # type: ignore[index]
    wanted, current = settings["numpy_errors"], np.geterr().items()
    untouched = [kind for kind, mode in current if mode == _without_raising(wanted)[kind]]
    np.seterr(**{kind: wanted[kind] for kind in untouched})
