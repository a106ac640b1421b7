"""`ringstep.snapshot` and `ringstep.restore`, for a vector env under vector wrappers."""

import base64
import copy
import pickle
from typing import TYPE_CHECKING, Any

from ringstep._codec import objects
from ringstep._errors import BadType, BadValue
from ringstep._session.snapshot import Keywords, Snapshot, require_snapshot

if TYPE_CHECKING:
    from ringstep._state.snapshotter import Snapshotter

_LINKS = ("env", "venv")  # in Gymnasium's wrappers, and in SB3's and Tianshou's
_LIBRARIES = ("gymnasium", "stable_baselines3", "tianshou")
# Their resets only start a recording or open a window.
_SHOW_ONLY = {"RecordVideo", "VecVideoRecorder", "HumanRendering"}
# What keeps a wrapper's reset from counting the observation again.
_UPDATES = {
    "NormalizeObservation": "update_running_mean",
    "VecNormalize": "training",
    "VectorEnvNormObs": "update_obs_rms",
}


def _unwrap(envs: Any) -> tuple[list[tuple[Any, str]], Any]:
    """The wrappers, outermost first, each with its link; and ringstep's vector env in them."""
    wrappers, inner = [], envs
    while not any(package == "ringstep" for package, _ in objects.lineage(type(inner))):
        link = next((name for name in reversed(_LINKS) if name in objects.dict_of(inner)), None)
        if link is None:
            break
        wrappers.append((inner, link))
        inner = vars(inner)[link]
    if not hasattr(type(inner), "restore"):
        raise BadType(
            f"a vector env of ringstep's is needed, with or without vector wrappers, not {envs!r}"
        )
    return wrappers, inner


def _snapshotter(outermost: Any, end: Any) -> "Snapshotter":
    from ringstep._state.snapshotter import Snapshotter  # Here, to keep `import ringstep` fast.

    return Snapshotter(outermost, end=end)


def snapshot(envs: Any) -> Snapshot:
    """The states of all the envs, and of the vector wrappers around them, for `ringstep.restore`.

    `envs` is a vector env of ringstep's, under vector wrappers: Gymnasium's, SB3's, Tianshou's or
    yours.
    """
    wrappers, inner = _unwrap(envs)
    saved: Snapshot = inner.snapshot()
    if not wrappers:
        return saved
    state = _snapshotter(envs, inner).save((None, {}))
    return saved._with(wrappers=base64.b64encode(state).decode())


def restore(envs: Any, saved: Snapshot, *, keywords: Keywords = "same") -> Any:
    """Loads what `ringstep.snapshot` has saved, and returns what the outermost `reset` does.

    The result is `None` if the `reset` of a wrapper of your own uses the envs, or changes a state
    that its observations come from, as a frame stack's does. Keep the last observation yourself.

    Args:
        envs: Like those that were saved, with the same vector wrappers.
        saved: From `ringstep.snapshot` or from `Snapshot.load`.
        keywords: As for `ShmVectorEnv.restore`.
    """
    require_snapshot(saved)
    wrappers, inner = _unwrap(envs)
    state = base64.b64decode(saved._callers_part.get("wrappers", ""))
    if bool(wrappers) != bool(state):
        raise BadValue(
            f"the snapshot was taken {'with' if state else 'without'} vector wrappers, and these "
            f"envs have {'some' if wrappers else 'none'}; to restore the envs alone, call "
            "envs.unwrapped.restore"
        )
    if not wrappers:
        return inner.restore(saved, keywords=keywords)
    snapshotter = _snapshotter(envs, inner)
    load, load_again = snapshotter.prepare(state), snapshotter.prepare(state)
    result = inner.restore(saved, keywords=keywords)
    load()
    try:
        for wrapper, link in reversed(wrappers):
            result = None if result is None else _seen_through(wrapper, link, result)
    except _UsesTheEnvs:
        result = None
    finally:
        if any(_is_users(wrapper) for wrapper, _ in wrappers):  # It may hold the envs elsewhere.
            inner.restore(saved, keywords=keywords)
        load_again()
    return result


class _UsesTheEnvs(Exception):
    """A wrapper's reset does more with the envs than reset them."""


class _Resetting:
    """Stands in for the env in a wrapper, and gives it a result as that of a reset."""

    def __init__(self, env: Any, result: Any) -> None:
        self._env, self._result = env, result

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        return self._result

    def __getattr__(self, name: str) -> Any:
        if callable(found := getattr(self._env, name)) or name in ("unwrapped", *_LINKS):
            raise _UsesTheEnvs
        return found


def _stacked(frames: Any) -> Any:
    """Of SB3's StackedObservations."""
    if (parts := getattr(frames, "sub_stacked_observations", None)) is None:
        return frames.stacked_obs.copy()
    return {key: _stacked(each) for key, each in parts.items()}


def _is_users(wrapper: Any) -> bool:
    methods = (getattr(type(wrapper), name, None) for name in ("reset", "observations"))
    return any(each and each.__module__.partition(".")[0] not in _LIBRARIES for each in methods)


def _seen_through(wrapper: Any, link: str, result: Any) -> Any:
    """What the wrapper gave for this result of the env in it. It may change the wrapper's state."""
    known = {name for package, name in objects.lineage(type(wrapper)) if package in _LIBRARIES}
    is_users = _is_users(wrapper)
    if known & _SHOW_ONLY and not is_users:
        return result
    if "VecFrameStack" in known:
        return None if is_users else _stacked(wrapper.stacked_obs)
    for name in known & _UPDATES.keys():
        setattr(wrapper, _UPDATES[name], False)
    inner = vars(wrapper)[link]
    snapshotter = _snapshotter(wrapper, inner) if is_users else None
    before = snapshotter and snapshotter.save((None, {}))
    given = copy.deepcopy(result)  # The wrapper may edit it in place.
    try:
        vars(wrapper)[link] = _Resetting(inner, given)
        seen = wrapper.reset()
    finally:
        vars(wrapper)[link] = inner
    if snapshotter is None or snapshotter.save((None, {})) == before:
        return seen
    made, passed, plain = (each if link == "venv" else each[0] for each in (seen, given, result))
    is_untouched = made is passed and pickle.dumps(made) == pickle.dumps(copy.deepcopy(plain))
    return seen if is_untouched else None
