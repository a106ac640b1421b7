"""An env as it was built. A restore finds code, models and shared data by it, in any process."""

import functools
import itertools
import types
from collections.abc import Iterable, Iterator
from typing import Any

from ringstep._checks.user_code import is_users
from ringstep._state import paths, resources
from ringstep._state.keywords import Keywords
from ringstep._state.layers import Chain
from ringstep._state.libraries.mujoco_models import Assets, is_model, is_simulator

# Every env is searched when it is built, so a large one is only sampled.
_MOST_OBJECTS, _MOST_ITEMS = 5000, 512


def reachable_sample(starts: Iterable[Any], through_code: bool, end: Any = None) -> Iterator[Any]:
    """What the objects hold, up to a limit. With `through_code`, what the user's code names too."""

    def enters(obj: Any) -> bool:
        cls = type(obj)
        if cls is types.FunctionType or issubclass(cls, type):
            return through_code and is_users(obj)
        return obj is not end and not resources.is_resource_class(cls)

    return itertools.islice(paths.reachable(starts, enters, _MOST_ITEMS), _MOST_OBJECTS)


class InitialEnv:
    """Make it right after the env. The search stops at `end`, if that is given."""

    def __init__(self, env: Any, factory: Any = None, end: Any = None) -> None:
        self.factory = factory
        chain = Chain(env, end)
        self.keywords = Keywords(chain, factory)
        self.layer_classes = [type(each) for each in chain.layers]
        held = list(reachable_sample([env], through_code=False, end=end))
        self.is_complete = len(held) < _MOST_OBJECTS  # or else `held` is only a sample
        classes = {type(each): None for each in held if each is not end}
        classes |= {each: None for each in held if issubclass(type(each), type)}
        self.classes = list(classes)
        self.functions = [each for each in held if type(each) is types.FunctionType]
        has_mujoco = any(map(is_simulator, classes))
        self.simulators = [each for each in held if has_mujoco and is_simulator(type(each))]
        self.assets = {id(each): Assets(each) for each in self.simulators if is_model(each)}

    @functools.cached_property
    def definitions(self) -> list[Any]:
        """The classes and functions that the env held, and those that they and its factory name."""
        starts = [*self.classes, *self.functions]
        named = reachable_sample([self.factory, *filter(is_users, starts)], through_code=True)
        found = (each for each in named if issubclass(type(each), type | types.FunctionType))
        return list({id(each): each for each in (*starts, *found)}.values())

    def index_of(self, simulator: Any) -> int | None:
        return next((at for at, each in enumerate(self.simulators) if each is simulator), None)
