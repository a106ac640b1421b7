"""`envs.spec`: a record of a call of make_vec, in the form that gym.make_vec writes and reads."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gymnasium.envs.registration import EnvSpec

from ringstep._pool.options import PoolKeywords
from ringstep._worker.script.registries import copy_of

# What Gymnasium's classes would refuse is kept beside the spec's fields, under this attribute. It
# survives a copy and a pickle.
_OURS = "_ringstep"
_SYNC_OPTIONS = ("copy", "observation_mode", "autoreset_mode")
_RESERVED = ("num_envs", "vectorization_mode", "vector_kwargs", "wrappers")
_FOR_GYM_MAKE = ("max_episode_steps", "disable_env_checker")
_HOSTED = "vector_entry_point"
_MODES = ("sync", "async", _HOSTED)


class _Keywords(dict[str, Any]):
    """A spec's `kwargs`, of which `**` gives only the env's own, so that gym.make takes it too."""

    _hidden: tuple[str, ...] = _RESERVED + _FOR_GYM_MAKE

    def keys(self) -> Any:
        return {name: None for name in self if name not in self._hidden}.keys()

    def __iter__(self) -> Iterator[str]:  # Without one of its own, `**` would not ask for keys().
        return super().__iter__()

    def copy(self) -> dict[str, Any]:
        return dict(self.items())


class _HostedKeywords(_Keywords):
    """gym.make_vec adds the spec's time limit to these, and passes them on by `**`."""

    _hidden = _RESERVED


@dataclasses.dataclass
class Call:
    """`keywords` are gym.make's, and `options` those of the vector env's class."""

    count: int = 1
    mode: str | None = None
    wrappers: Sequence[Callable[..., Any]] = ()
    keywords: dict[str, Any] = dataclasses.field(default_factory=dict)
    options: dict[str, Any] = dataclasses.field(default_factory=dict)


def write(spec: EnvSpec, call: Call) -> EnvSpec:
    """`spec` is the single env's."""
    written: EnvSpec = copy_of(spec)
    theirs, ours = {}, {}
    for name, each in call.options.items():
        for_async = call.mode == "async" and name not in PoolKeywords.__annotations__
        if for_async or (name in _SYNC_OPTIONS and call.mode != _HOSTED):
            theirs[name] = each
        elif name != "address":  # Ray is connected by now, and an address would be refused.
            ours[name] = each
    # These are the env's own, though make_vec or gym.make would take them from `kwargs`.
    hidden = {name: written.kwargs.pop(name) for name in _FOR_GYM_MAKE if name in written.kwargs}
    written.kwargs |= call.keywords
    if call.mode == _HOSTED and (written.kwargs.get("max_episode_steps") or 0) > 0:
        written.max_episode_steps = written.kwargs.pop("max_episode_steps")  # for gym.make too
    hidden |= {name: written.kwargs.pop(name) for name in _RESERVED if name in written.kwargs}
    if call.count != 1:
        written.kwargs["num_envs"] = call.count
    # Without a mode, gym.make_vec would prefer a vector_entry_point, and so make other envs.
    written.kwargs["vectorization_mode"] = call.mode if call.mode in _MODES else "sync"
    if call.mode == _HOSTED and ours.get("autoreset_mode", "NextStep") != "NextStep":
        written.kwargs["autoreset_mode"] = ours.pop("autoreset_mode")  # It is the entry point's.
    if theirs:
        written.kwargs["vector_kwargs"] = theirs
    if call.wrappers:
        written.kwargs["wrappers"] = call.wrappers
    if call.mode != "async":
        written.kwargs = (_HostedKeywords if call.mode == _HOSTED else _Keywords)(written.kwargs)
    setattr(written, _OURS, (call.mode, ours, hidden))
    return written


def read(spec: EnvSpec, env_has_mode: Callable[[], bool]) -> tuple[EnvSpec, Call] | None:
    """The single env's spec and the call; None unless it is a vector env's spec.

    `env_has_mode`: whether the env itself has a parameter `vectorization_mode`.
    """
    mode = spec.kwargs.get("vectorization_mode")
    if not (isinstance(mode, str) and mode in _MODES):
        return None
    if not hasattr(spec, _OURS) and env_has_mode():
        return None
    single: EnvSpec = copy_of(spec)
    our_mode, ours, hidden = vars(single).pop(_OURS, (None, {}, {}))
    keywords, single.kwargs = single.kwargs, dict(hidden)
    del keywords["vectorization_mode"]
    if mode == _HOSTED and "autoreset_mode" in keywords:
        ours = {"autoreset_mode": keywords.pop("autoreset_mode")} | ours
    return single, Call(
        count=keywords.pop("num_envs", 1),
        mode=mode if mode != "sync" else None if our_mode == "async" else our_mode,
        wrappers=keywords.pop("wrappers", ()),
        options={**keywords.pop("vector_kwargs", {}), **ours},
        keywords=keywords,
    )
