"""Names for classes and functions. They are looked up in the restored env's process."""

import contextlib
import dis
import functools
import importlib
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ringstep._checks.user_code import functions_in
from ringstep._codec import digests, pickling
from ringstep._codec.objects import defined_at, dict_of, subclasses_of
from ringstep._errors import BadType, BadValue
from ringstep._state import paths
from ringstep._state.initial_env import InitialEnv, reachable_sample
from ringstep._state.registry import module_name, name_of, short_name_of

Found = tuple[types.CodeType, types.FunctionType]  # code, and a function that has it or defines it
_LOADS_LITERAL = ("_CONST", "_CONSTANT", "_SMALL_INT")  # the ends of the names of such opcodes


class CodeName(NamedTuple):
    """It is stored as a plain tuple. Lines are no part of it, since scripts are edited."""

    module: str
    qualname: str  # which names the enclosing function
    variables: tuple[str, ...]  # its parameters, and those that it has from that function
    position: int | None  # among that function's of this name; None if that function is not here
    outline: bytes  # a digest of the names, literals and operators in it


def _try_to_import(module: str) -> None:
    if module != "__main__":
        with contextlib.suppress(ImportError, ValueError):  # The name may be empty.
            importlib.import_module(module)


def is_importable(obj: Any) -> bool:
    """For a class or a function. What is in the script is not, since workers have copies."""
    module = module_name(getattr(obj, "__module__", None))
    return module != "__main__" and defined_at(module, getattr(obj, "__qualname__", "")) is obj


@functools.lru_cache(1024)
def _outline(code: types.CodeType) -> bytes:
    """It identifies a script's top-level lambdas. A position cannot: a worker gets only some."""
    parts: set[str] = set()
    for inner in paths.codes_in(code):
        parts.update(inner.co_names)
        for each in dis.get_instructions(inner):
            if each.opname in ("BINARY_OP", "COMPARE_OP") and each.argrepr != "[]":
                parts.add(each.argrepr.removeprefix("bool(").removesuffix(")"))
            elif each.opname.endswith(_LOADS_LITERAL) and type(each.argval) in (str, int, float):
                parts.add(repr(each.argval))
    return digests.of_repr(sorted(parts))


def _names_in(function: types.FunctionType, qualname: str) -> Iterator[tuple[CodeName, Found]]:
    top, module = function.__code__, module_name(function.__globals__.get("__name__"))
    if not f"{qualname}.".startswith(f"{top.co_qualname}."):
        return
    codes = [each for each in paths.codes_in(top) if each.co_qualname == qualname]
    for position, code in enumerate(codes):
        variables = *code.co_varnames[: code.co_argcount], *code.co_freevars
        known = None if code is top else position
        yield CodeName(module, qualname, variables, known, _outline(code)), (code, function)


def _functions_of(definition: Any, qualname: str) -> Iterator[types.FunctionType]:
    """Of a function, or of those bases of a class that `qualname` mentions."""
    bases = definition.__mro__ if issubclass(type(definition), type) else ()
    members = [each for base in bases if base.__name__ in qualname for each in vars(base).values()]
    return (each for member in members or [definition] for each in functions_in(member))


class Definitions:
    """For one env. It remembers what it has found, since the searches are slow."""

    def __init__(self, initial: InitialEnv) -> None:
        self._initial = initial
        self._classes: dict[str, type] = {}
        self._candidates: dict[tuple[str, str], list[tuple[CodeName, Found]]] = {}

    def _classes_named(self, name: str, layers: Sequence[Any]) -> list[type]:
        """The env's own classes are searched first, since a factory may define one for each env."""
        module, _, qualname = name.partition(":")
        # A class that has travelled by value has only the last part of its name.
        short = f"{module}:{qualname.rpartition('.')[2]}"
        if "<" not in qualname:
            _try_to_import(module)
        for source in (
            lambda: self._initial.classes,
            lambda: self._initial.definitions,
            lambda: [defined_at(module, qualname)],
            lambda: paths.reachable(layers),
            lambda: subclasses_of(object),
        ):
            classes = (each for each in source() if issubclass(type(each), type))
            alike = [each for each in classes if short_name_of(each) == short]
            if found := [each for each in alike if name_of(each) == name] or alike:
                return found
        return []

    def class_name(self, cls: type, layers: Sequence[Any]) -> str:
        """Raises BadType unless `find_class` will find this very class, in a new process too."""
        name = name_of(cls)
        if self._classes.get(name) is cls:
            return name
        if (found := self._classes_named(name, layers)) != [cls]:
            raise BadType(
                f"its class shares the name {name} with another; give each a name of its own"
            )
        is_initial = any(each is cls for each in self._initial.definitions)
        is_known = is_initial or pickling.has_crossed(cls)
        if not is_known and self._initial.is_complete and defined_at(*name.split(":")) is not cls:
            raise BadType(
                f"the class {name} was made after the env, so a new env will lack it; define it "
                "at the top level of a module"
            )
        self._classes[name] = found[0]
        return name

    def find_class(self, name: str, layers: Sequence[Any]) -> type:
        if name not in self._classes:
            if len(found := self._classes_named(name, layers)) != 1:
                raise BadValue(
                    f"the saved state uses the class {name}, and this process has "
                    f"{len(found) or 'none'} of that name; define it once, at the top level of a "
                    "module"
                )
            self._classes[name] = found[0]
        return self._classes[name]

    def _codes_named(self, module: str, qualname: str) -> list[tuple[CodeName, Found]]:
        """The env's own come first, since they may have their own copies of the globals."""
        if (module, qualname) not in self._candidates:
            _try_to_import(module)
            home = dict_of(sys.modules.get(module))
            top = home.get(qualname.partition(".")[0])
            # Only a lambda at the top of a module has no enclosing definition to lead to it.
            in_module = [top] if top is not None else reachable_sample(home.values(), False)
            found: dict[tuple[int, int | None], tuple[CodeName, Found]] = {}
            for definition in *self._initial.definitions, *in_module:
                for function in _functions_of(definition, qualname):
                    for name, place in _names_in(function, qualname):
                        if name.module == module:
                            found.setdefault((id(place[0]), name.position), (name, place))
            self._candidates[module, qualname] = list(found.values())
        return self._candidates[module, qualname]

    def code_name(self, function: types.FunctionType) -> CodeName | None:
        """None unless `find_code` will find this very code and these globals."""
        code, module = function.__code__, module_name(function.__globals__.get("__name__"))
        candidates = self._codes_named(module, code.co_qualname)
        names = [name for name, found in candidates if found[0] is code]
        for name in sorted(names, key=lambda each: each.position is None):
            found = self.find_code(name)
            if found and found[0] is code and found[1].__globals__ is function.__globals__:
                return name
        return None

    def find_code(self, name: CodeName) -> Found | None:
        candidates = self._codes_named(name.module, name.qualname)
        alike = [each for each in candidates if each[0].variables == name.variables]
        same = [each for each in alike if each[0].outline == name.outline]
        placed = [] if name.position is None else alike
        in_place = [each for each in placed if each[0].position == name.position]
        # A function may have been edited, as a method may, if its name or its position is its own.
        named = [] if name.qualname.endswith("<lambda>") else alike
        for fitting in [each for each in same if each in in_place], same, in_place, named:
            codes = [found[0] for _, found in fitting]
            if fitting and all(each == codes[0] for each in codes):
                return fitting[0][1]
        return None
