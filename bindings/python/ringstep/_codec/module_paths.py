"""Has workers import the script's modules from the files that the script loaded.

A name alone may find another module, or none: the script may have loaded it by its path, or from a
directory that has since left sys.path.
"""

import contextlib
import functools
import importlib
import importlib.machinery as machinery
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from ringstep._codec.objects import dict_of

Place = tuple[str | None, list[str] | None]
"""A module's file, and a package's directories. A package may have no file."""
Places = dict[str, Place]

SCRIPT = ("__main__", "__mp_main__")
"""The script's names. It has the second in a process that multiprocessing has spawned."""

_STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
_SUFFIXES = tuple(machinery.all_suffixes())
_FILE_LOADERS = (
    machinery.SourceFileLoader,
    machinery.SourcelessFileLoader,
    machinery.ExtensionFileLoader,
)


@functools.cache
def _needs_place(name: str, file: str, loaded_from_file: bool) -> bool:
    if name in SCRIPT or name.partition(".")[0] == "ringstep":
        return False
    directory, base = os.path.split(file)
    if "-packages" not in directory:
        return not file.startswith(_STANDARD_LIBRARY) and (loaded_from_file or base.endswith(".py"))
    stem = base.partition(".")[0]
    path = directory if stem == "__init__" else os.path.join(directory, stem)
    return loaded_from_file and not path.endswith(os.path.join("-packages", *name.split(".")))


def variables_of(name: str) -> dict[str, Any]:
    """Read from its dict, since asking a lazy module for an attribute would load it."""
    module = sys.modules.get(name)
    return dict_of(module) if issubclass(type(module), ModuleType) else {}


def is_of_module(namespace: dict[str, Any]) -> bool:
    """Whether these globals are a module's own. A function that came by value has a copy."""
    return dict_of(sys.modules.get(namespace.get("__name__", ""))) is namespace


def name_of(module: object) -> str | None:
    """The name by which another process can import it. A lazy module is not loaded by this."""
    name = dict_of(module).get("__name__")
    if type(name) is str and sys.modules.get(name) is module:
        return name
    if type(module) is ModuleType:
        return None
    # A subclass stands for a module: it may be listed under another name, or not yet at all.
    listed = (key for key, each in list(sys.modules.items()) if each is module)
    return next(listed, name if type(name) is str else None)


def _file(name: str) -> str | None:
    """None for a module that is installed under its name, or is an alias, or has no file."""
    variables = variables_of(name)
    file, loader = variables.get("__file__"), variables.get("__loader__")
    if type(file) is not str or variables.get("__name__") != name:
        return None
    return file if _needs_place(name, file, isinstance(loader, _FILE_LOADERS)) else None


def _with_packages(name: str) -> Iterator[str]:
    parts = name.split(".")
    return (".".join(parts[: count + 1]) for count in range(len(parts)))


def places_of(name: str) -> Places:
    """Those of a module and its packages, the outermost first; none if its name will do."""
    if _file(name) is None:
        return {}
    places: Places = {}
    for each in _with_packages(name):
        file, variables = _file(each), variables_of(each)
        if file is not None or not variables.get("__file__"):
            directories = variables.get("__path__", None if file else ())
            places[each] = file, None if directories is None else list(directories)
    return places


def capture(names: Iterable[str]) -> Places:
    """In the caller, for `adopt`."""
    places: Places = {}
    for name in names:
        if (file := _file(name)) is not None and os.path.isfile(file):
            places |= places_of(name)
    return places


def has_no_file(name: str) -> bool:
    """Whether no other process can import it: it was made in memory, or its file has gone."""
    variables = variables_of(name)
    file, loader = variables.get("__file__"), variables.get("__loader__")
    if isinstance(loader, machinery.SourceFileLoader):
        return _file(name) is not None and not os.path.isfile(str(file))
    # A library makes submodules and empty placeholders for itself, and will do so in a worker.
    made = loader is None and not (isinstance(file, str) and os.path.isfile(file))
    return made and "." not in name and any(key[:2] != "__" for key in map(str, variables))


def same_file(file: object, other: object) -> bool:
    return file == other or (
        isinstance(file, str)
        and isinstance(other, str)
        and os.path.realpath(file) == os.path.realpath(other)
    )


def _spec(name: str, place: Place) -> Any:
    file, directories = place
    if file is None:
        spec = machinery.ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = directories
        return spec
    if not os.path.isfile(file):
        raise ModuleNotFoundError(
            f"No module named {name!r}: the script loaded it from {file}, which is not there. "
            "Workers import it for themselves, so it must be there for as long as one may start.",
            name=name,
        )
    loader = None if file.endswith(_SUFFIXES) else machinery.SourceFileLoader(name, file)
    return importlib.util.spec_from_file_location(
        name, file, loader=loader, submodule_search_locations=directories
    )


class _Finder:
    """For a worker's sys.meta_path."""

    def __init__(self) -> None:
        self.places: Places = {}
        self.same_machine = False  # On another machine, any module of that name must do.
        self.scripts_path: list[str] = []
        self._chosen: set[str] = set()  # names that the worker's own sys.path leads elsewhere

    def _is_chosen(self, name: str, found: Any) -> bool:
        """Whether the worker has changed sys.path to find this, as a factory may."""
        if "." in name or sys.path == self.scripts_path:
            return False
        usual = machinery.PathFinder.find_spec(name, self.scripts_path)
        return usual is None or not same_file(usual.origin, found.origin)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if (place := self.places.get(name)) is None or name.partition(".")[0] in self._chosen:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        if (found := next(filter(None, specs), None)) is not None:
            if (file := place[0]) is None:
                fits = found.submodule_search_locations is not None
            else:
                fits = same_file(found.origin, file) or bool(
                    found.loader and not found.has_location
                )
            if fits or not self.same_machine:
                return found
            if self._is_chosen(name, found):
                self._chosen.add(name)
                return found
        return _spec(name, place)


_finder = _Finder()


def working_directory() -> str | None:
    with contextlib.suppress(FileNotFoundError):
        return os.getcwd()
    return None


def _follow_rename(places: Places, old: str, new: str) -> Places:
    def moved(path: str) -> str:
        inside = os.path.join(path, "").startswith(os.path.join(old, ""))
        return new + path.removeprefix(old) if inside else path

    return {
        name: (file and moved(file), directories and list(map(moved, directories)))
        for name, (file, directories) in places.items()
    }


def adopt(places: Places, same_machine: bool, directory: str | None) -> None:
    """In a worker: has imports find these modules where the script did.

    `directory`: the script's `working_directory()`, which a replacement may find renamed.
    """
    if same_machine and directory and (now := working_directory()) not in (None, directory):
        places = _follow_rename(places, directory, str(now))
    _finder.places |= places
    _finder.scripts_path = list(sys.path)
    _finder.same_machine = same_machine
    if _finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(machinery.PathFinder), _finder)


def _import(name: str, place: Place) -> Any:
    file = place[0]
    if _finder.same_machine and file is not None and os.path.isfile(file):
        _finder.places[name] = place
    try:
        module = importlib.import_module(name)
        # The script may have loaded another file under this name since the pool opened.
        if _finder.places.get(name) is not place or same_file(
            variables_of(name).get("__file__"), file
        ):
            return module
    except ModuleNotFoundError as error:
        if error.name not in list(_with_packages(name)):
            raise
    # This runs the module as an import does, and forgets it if it raises.
    return sys.modules["_frozen_importlib"]._load(_spec(name, place))


def find(places: Places, name: str, path: str) -> Any:
    """For pickles: the module of this name, or what it has at that path of attributes."""
    if _finder.same_machine or name not in sys.modules:
        for each, place in places.items():
            _import(each, place)
    return functools.reduce(getattr, filter(None, path.split(".")), importlib.import_module(name))
