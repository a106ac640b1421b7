"""Finds functions by their bytecode, as version 1 names them."""

import functools
import sys
import types
from collections.abc import Sequence
from importlib.util import MAGIC_NUMBER
from typing import Any, NamedTuple

from ringstep._codec import digests, objects
from ringstep._state import paths
from ringstep._state.definitions import Found
from ringstep._state.registry import module_name


class CodeName(NamedTuple):
    """It is stored as a plain tuple. Lines are no part of it, since scripts are edited."""

    module: str
    qualname: str
    cells: tuple[str, ...]
    outline: bytes  # a digest that is the same in every version of Python
    python: bytes
    bytecode: bytes


@functools.lru_cache(1024)
def _name_of(code: types.CodeType, module: str, qualname: str) -> CodeName:
    codes = list(paths.codes_in(code))
    constants = [
        sorted(map(repr, each)) if type(each) is frozenset else each
        for inner in codes
        for each in inner.co_consts
        if type(each) is not types.CodeType
    ]
    names = [name for each in codes for name in each.co_names]
    # Small integers and None are constants in some versions of Python, and opcodes in others.
    lasting = {repr(each) for each in constants if type(each) in (str, float)}
    outline = digests.of_repr((sorted({*names, *lasting}), code.co_varnames[: code.co_argcount]))
    bytecode = digests.of_repr((constants, names, [each.co_code for each in codes]))
    return CodeName(module, qualname, code.co_freevars, outline, MAGIC_NUMBER, bytecode)


def find_code(name: CodeName, layers: Sequence[Any]) -> Found | None:
    short = name.qualname.rpartition(".")[2]
    home = objects.dict_of(sys.modules.get(name.module))
    similar: dict[CodeName, Found] = {}
    for starts in layers, [each for each in home.values() if type(each) is types.FunctionType]:
        for function in paths.reachable(starts):
            if type(function) is not types.FunctionType:
                continue
            for code in paths.codes_in(function.__code__):
                if code.co_name == short:
                    module = module_name(function.__globals__.get("__name__"))
                    other = _name_of(code, module, code.co_qualname)
                    if other._replace(qualname=name.qualname) == name:
                        return code, function
                    if other[:3] == name[:3]:
                        similar.setdefault(other, (code, function))
    # A def may have been edited, as a method may. A lambda has only its code to identify it.
    fitting = [
        found
        for other, found in similar.items()
        if (other.python != name.python and other.outline == name.outline)
        or (short != "<lambda>" and len(similar) == 1)
    ]
    return fitting[0] if len(fitting) == 1 else None
