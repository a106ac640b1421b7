"""An env as a chain of layers: its wrappers, outermost first, and then the core."""

import time
from typing import Any

from ringstep._state import objects, process

_LINKS = ("env", "aec_env", "gym_env", "_env")
# gym.make adds these or not by its options, and they change no result.
_TRANSPARENT = ("PassiveEnvChecker", "HumanRendering", "RenderCollection")
# What register_state's functions need not know of.
BASIC = ("_np_random", "_np_random_seed", "action_space", "_action_space")


def _is_env(obj: object) -> bool:
    return hasattr(type(obj), "step") and hasattr(type(obj), "reset")


def _is(layer: object, *names: str) -> bool:
    cls = type(layer)
    return cls.__name__ in names and objects.package_of(cls) in ("gymnasium", "gym")


class Chain:
    """`kept[i]`: the names of those attributes of `layers[i]` that are never loaded."""

    def __init__(self, env: Any) -> None:
        self.layers: list[Any] = []
        self.kept: list[frozenset[str]] = []
        self.transparent: list[tuple[Any, int]] = []  # each with the index of the layer inside it
        seen = set()
        while env is not None:
            seen.add(id(env))
            own = objects.attributes(env)
            link, inner = "", None
            for name in _LINKS:
                if name in own and _is_env(own[name]) and id(own[name]) not in seen:
                    link, inner = name, own[name]
                    break
            if _is(env, *_TRANSPARENT):
                self.transparent.append((env, len(self.layers)))
            else:
                self.layers.append(env)
                self.kept.append(process.kept_names(type(env)) | {link})
            env = inner

    def kind(self) -> str:
        names = " > ".join(type(each).__name__ for each in self.layers)
        for layer in reversed(self.layers):
            if type(name := objects.dict_of(objects.dict_of(layer).get("spec")).get("id")) is str:
                return f"{name} ({names})"
        return names

    def stand_in_for_reset(self) -> None:
        """A first reset would have started these wrappers' clocks and checks."""
        for layer, _ in self.transparent:
            if _is(layer, "PassiveEnvChecker") and not vars(layer).get("checked_reset", True):
                layer.checked_reset = layer.checked_step = layer.checked_data_reuse = True
        for layer, kept in zip(self.layers, self.kept, strict=True):
            if "episode_start_time" in kept and vars(layer).get("episode_start_time") == -1:
                layer.episode_start_time = time.perf_counter()
