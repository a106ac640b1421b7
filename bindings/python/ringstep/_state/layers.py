"""An env as a chain of layers: its wrappers, outermost first, and then the core."""

import functools
import time
from typing import Any

from ringstep._codec import objects
from ringstep._state import resources

_LINKS = ("venv", "env", "aec_env", "gym_env", "_env")
# gym.make adds these or not by its options, and they change no result.
_TRANSPARENT = ("PassiveEnvChecker", "HumanRendering", "RenderCollection")


def _is_env(obj: object) -> bool:
    return hasattr(type(obj), "step") and hasattr(type(obj), "reset")


def _is(layer: object, *names: str) -> bool:
    cls = type(layer)
    return cls.__name__ in names and objects.package_of(cls) in ("gymnasium", "gym")


def _is_ordinary_object(inner: Any, own: dict[str, Any]) -> bool:
    """Whether the env in a wrapper with these attributes is saved, or refused, as any object is.

    So it is if it has compiled state, or is one of several that the wrapper may go on with.
    """
    if not objects.is_plain(type(inner)):
        return True
    for value in own.values():
        items = value.values() if type(value) is dict else value
        if type(value) in (list, tuple, dict) and value and _is_env(next(iter(items))):
            return any(each is inner for each in items)
    return False


class Chain:
    """`unsaved[i]`: the names of those attributes of `layers[i]` that are never loaded.

    The chain ends before `end`, and before an env that is an ordinary object to its wrapper. In
    version 1 of the format, those were layers too.
    """

    def __init__(self, env: Any, end: Any = None, version: int = 2) -> None:
        self.layers: list[Any] = []
        self.unsaved: list[frozenset[str]] = []
        self.links: list[str] = []  # the attribute of each layer that holds the next
        self.transparent: list[tuple[Any, int]] = []  # each with the index of the layer inside it
        self.end = end
        self._seen: list[tuple[Any, type, int, list[tuple[str, Any]]]] = []  # for is_current
        seen = set()
        while env is not None and env is not end:
            seen.add(id(env))
            own = objects.attributes(env)
            links = [(name, own[name]) for name in _LINKS if name in own]
            link = next(
                (name for name, each in links if _is_env(each) and id(each) not in seen), ""
            )
            inner = own.get(link)
            self._seen.append((env, type(env), len(objects.dict_of(env)), links))
            if version > 1 and link and inner is not end and _is_ordinary_object(inner, own):
                link, inner = "", None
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

    def mark_as_reset(self) -> None:
        """A restore may stand for the first reset, which starts wrappers' clocks and checks."""
        for layer, _ in self.transparent:
            if _is(layer, "PassiveEnvChecker") and not vars(layer).get("checked_reset", True):
                layer.checked_reset = layer.checked_step = layer.checked_data_reuse = True
        for layer, names in zip(self.layers, self.unsaved, strict=True):
            if "episode_start_time" in names and vars(layer).get("episode_start_time") == -1:
                layer.episode_start_time = time.perf_counter()

    def end_episode(self) -> None:
        """In mid-episode, SB3's Monitor may refuse a reset, and its EpisodicLifeEnv skips it."""
        for layer in self.layers:
            if ("stable_baselines3", "Monitor") in objects.lineage(type(layer)):
                layer.needs_reset = True
            if "was_real_done" in objects.dict_of(layer):
                layer.was_real_done = True
