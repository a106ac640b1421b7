"""What the code of one built env may write outside the env, also by way of its attributes."""

import functools
import sys
import types
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, NamedTuple

from gymnasium.envs.registration import EnvSpec

from ringstep._checks.aliases import Aliases, can_change
from ringstep._checks.code_scan import CodeScan
from ringstep._checks.outer_variables import items_of
from ringstep._checks.user_code import functions_in, is_users
from ringstep._codec.objects import contents_of, dict_of


class BuiltEnv(NamedTuple):
    """An env as its factory has left it."""

    factory: Any
    classes: Iterable[type] = ()  # of the objects that it holds
    functions: Iterable[Any] = ()  # that it holds
    held: Callable[[], Iterable[Any]] = tuple  # gives all the objects that it holds

    def key(self) -> frozenset[Any]:
        """The same for envs that have the same code of the user's, and empty if they have none."""
        parts = [*self.classes, *self.functions, *_callables_in(self.factory)]
        return frozenset(
            (each.__module__, each.__qualname__) if isinstance(each, type) else each.__code__
            for part in parts
            for each in (part.__mro__ if isinstance(part, type) else functions_in(part))
            if is_users(each)
        )


def _callables_in(factory: Any, depth: int = 4) -> Iterator[Any]:
    """The factory, and what it has been given to call: by functools.partial, or by a library."""
    cls = type(factory)
    parts: tuple[Any, ...] = ()
    if issubclass(cls, functools.partial):
        parts = factory.func, factory.args, factory.keywords
    elif issubclass(cls, EnvSpec) and isinstance(name := factory.entry_point, str):
        module, _, name = name.partition(":")
        parts = (dict_of(sys.modules.get(module)).get(name),)
    elif issubclass(cls, EnvSpec):
        parts = (factory.entry_point,)
    elif cls is types.FunctionType and not is_users(factory):
        parts = tuple(contents_of(each, None) for each in factory.__closure__ or ())
    elif cls in (list, tuple, dict):
        parts = tuple(items_of(factory))
    elif callable(factory):
        yield factory if isinstance(factory, type) or any(functions_in(factory)) else cls
    for each in parts if depth else ():
        yield from _callables_in(each, depth - 1)


def _scan(entries: list[str], code: list[Any], aliases: Aliases) -> CodeScan:
    """`code`: classes and functions, of which only the user's count."""
    classes = [each for each in code if isinstance(each, type) and any(map(is_users, each.__mro__))]
    functions = [each for each in code if any(map(is_users, functions_in(each)))]
    return CodeScan(entries, classes, functions, aliases=aliases, ignored=("render", "close"))


def call_may_write(classes: Iterable[type], target: Any) -> bool:
    """Whether a call may write an outer variable.

    `target`: a function, or the name of a method or a property of these classes.
    """
    names, functions = ([target], []) if isinstance(target, str) else ([], [target])
    return bool(_scan(names, [*classes, *functions], Aliases([])).writes)


class EnvWrites:
    """The scans of one env. `of_others`: the ids of the objects that earlier envs hold."""

    def __init__(self, built: BuiltEnv, of_others: Container[Any]) -> None:
        self.held = [each for each in built.held() if can_change(each)]
        self._code = [*built.classes, *built.functions]
        specs = [each for each in self.held if type(each) is EnvSpec]
        code = [*self._code, *_callables_in([built.factory, *specs])]
        objects = [each for each in self.held if any(map(is_users, type(each).__mro__))]
        self._aliases = aliases = Aliases(objects)
        while True:  # A new alias may lead to more code, and that to another alias.
            before = dict(aliases.targets)
            self.all_code = _scan(["reset", "step", "__init__"], code, aliases)
            for variable in self.all_code.shadowed.values():
                aliases.add_outer(variable)
            aliases.observe(of_others)
            if all(before.get(name) is each for name, each in aliases.targets.items()):
                break

    @functools.cached_property
    def step_code(self) -> CodeScan:
        """Without the factory and the constructors."""
        return _scan(["reset", "step"], self._code, self._aliases)
