"""An env as a chain of layers: its wrappers, outermost first, and then the core."""

import functools
import time
from typing import Any

from ringstep._state import objects, resources

_LINKS = ("venv", "env", "aec_env", "gym_env", "_env")
# gym.make adds these or not by its options, and they change no result.
_TRANSPARENT = ("PassiveEnvChecker", "HumanRendering", "RenderCollection")
# What register_state's functions need not know of.
BASIC = ("_np_random", "_np_random_seed", "action_space", "_action_space")


def _is_env(obj: object) -> bool:
    return hasattr(type(obj), "step") and hasattr(type(obj), "reset")


def _is(layer: object, *names: str) -> bool:
    cls = type(layer)
    return cls.__name__ in names and objects.package_of(cls) in ("gymnasium", "gym")


def _is_one_of_several(inner: Any, own: dict[str, Any]) -> bool:
    """Whether the wrapper has a collection of envs, and may go on with another of them."""
    for value in own.values():
        items = value.values() if type(value) is dict else value
        if type(value) in (list, tuple, dict) and value and _is_env(next(iter(items))):
            return any(each is inner for each in items)
    return False


class Chain:
    """`kept[i]`: the names of those attributes of `layers[i]` that are never loaded.

    The chain ends before `end`, and before an env that is saved as an ordinary object, or refused:
    one with compiled state, or one of several. In version 1 those were layers too.
    """

    def __init__(self, env: Any, end: Any = None, version: int = 2) -> None:
        self.layers: list[Any] = []
        self.unsaved: list[frozenset[str]] = []
        self.links: list[str] = []  # the attribute of each layer that holds the next
        self.transparent: list[tuple[Any, int]] = []  # each with the index of the layer inside it
        self.end = end
        self._seen: list[tuple[Any, type, int, list[tuple[str, Any]]]] = []
        seen = set()
        while env is not None and env is not end:
            seen.add(id(env))
            own = objects.attributes(env)
            link = next(
                (
                    name
                    for name in _LINKS
                    if name in own and _is_env(own[name]) and id(own[name]) not in seen
                ),
                "",
            )
            inner = own.get(link)
            links = [(name, own[name]) for name in _LINKS if name in own]
            self._seen.append((env, type(env), len(objects.dict_of(env)), links))
            if version > 1 and link and inner is not end:
                is_ordinary = not objects.is_plain(type(inner)) or _is_one_of_several(inner, own)
                link, inner = ("", None) if is_ordinary else (link, inner)
            if _is(env, *_TRANSPARENT) and link:
                self.transparent.append((env, len(self.layers)))
            else:
                self.layers.append(env)
                self.links.append(link)
                self.unsaved.append(resources.unsaved_attributes(type(env)) | {link})
            env = inner

    def is_current(self) -> bool:
        """Whether the layers have the classes, links and numbers of attributes that they had."""
        for layer, cls, size, links in self._seen:
            own = objects.dict_of(layer)
            if type(layer) is not cls or len(own) != size:
                return False
            for name, inner in links:
                if own.get(name) is not inner:
                    return False
        return True

    @functools.cached_property
    def kind(self) -> str:
        names = " > ".join(type(each).__name__ for each in self.layers)
        return f"{self.spec.id} ({names})" if self.spec else names

    @property
    def spec(self) -> Any:
        specs = (objects.dict_of(layer).get("spec") for layer in reversed(self.layers))
        return next((each for each in specs if type(objects.dict_of(each).get("id")) is str), None)

    def stand_in_for_reset(self) -> None:
        """A first reset would have started these wrappers' clocks and checks."""
        for layer, _ in self.transparent:
            if _is(layer, "PassiveEnvChecker") and not vars(layer).get("checked_reset", True):
                layer.checked_reset = layer.checked_step = layer.checked_data_reuse = True
        for layer, names in zip(self.layers, self.unsaved, strict=True):
            if "episode_start_time" in names and vars(layer).get("episode_start_time") == -1:
                layer.episode_start_time = time.perf_counter()

    def end_episode(self) -> None:
        """In the middle of one, a Monitor may refuse a reset, and an EpisodicLifeEnv skips it."""
        for layer in self.layers:
            if ("stable_baselines3", "Monitor") in objects.lineage(type(layer)):
                layer.needs_reset = True
            if "was_real_done" in objects.dict_of(layer):
                layer.was_real_done = True
