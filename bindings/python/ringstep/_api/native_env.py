"""A native env as an ordinary Gymnasium env."""

import copy
import os
from typing import Any

import gymnasium as gym

from ringstep import _core
from ringstep._api.single_env import SingleEnv
from ringstep._built_in.specs import task_of
from ringstep._errors import BadType
from ringstep._pool.options import PoolOptions
from ringstep._pool.pool import Pool
from ringstep._pool.sources.native import NativeSource, native_name
from ringstep._session.snapshot import Snapshot
from ringstep._state import registry

_OF_THE_POOL = ("_session", "_is_open")


# skrl looks for Gymnasium among the direct bases.
class NativeEnv(SingleEnv, gym.Env[Any, Any]):
    """One native env as a `gymnasium.Env`. It is what `gym.make` builds for a built-in id.

    The env runs in this process. Its parameters are attributes, so `env.gravity = 3.7` changes
    the simulation. A copy or a pickle has the env's whole state.

    Args:
        env: A built-in id such as `"ringstep/Pendulum-v1"`, or a plug-in's path.
        **kwargs: The env's own keywords. A built-in env has no time limit unless they give one,
            since `gym.make` adds that as a wrapper.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (gym.make reads it)
    _is_open = False  # Until then, attributes are this object's own.

    def __init__(self, env: str | os.PathLike[str], **kwargs: Any) -> None:
        name = native_name(env)
        if not isinstance(name, str):
            raise BadType(f"NativeEnv needs a built-in id or a plug-in's path, not {env!r}")
        self._name, self._keywords, self._was_reset = name, kwargs, False
        config = {"max_episode_steps": -1} | kwargs if task_of(name).time_limit else kwargs
        self._assigned: dict[str, Any] = {}  # before the first reset, when no snapshot holds them
        super().__init__(Pool(NativeSource(name, 1, config), PoolOptions(num_workers=0)), 0)
        self._open().view.step_past_endings()  # as any Gymnasium env can
        self._is_open = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = super().reset(seed=seed, options=options)
        vars(self)["_was_reset"] = True
        return result

    def close(self) -> None:
        session, self._is_open = self._session, False
        super().close()
        if session is not None:
            session.pool.close(None)

    def _pool_call(self) -> str:
        """What a user would write for many of these envs. A worker that builds one suggests it."""
        return f"ringstep.make_vec({self._name!r}, num_envs)"

    def _has_parameter(self, name: str) -> bool:
        return self._is_open and not name.startswith("__") and self._env_has(name)

    def __getattr__(self, name: str) -> Any:
        if not self._has_parameter(name):
            raise AttributeError(f"'NativeEnv' object has no attribute {name!r}")
        return getattr(self._proxy(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or hasattr(type(self), name) or not self._has_parameter(name):
            gym.Env.__setattr__(self, name, value)
        else:
            setattr(self._proxy(), name, value)
            if not self._was_reset:
                self._assigned[name] = copy.deepcopy(value)

    def _restore(self, snapshot: Snapshot) -> None:
        super()._restore(snapshot)
        self._was_reset = True

    def __getstate__(self) -> tuple[dict[str, Any], Snapshot | None]:
        own = {name: each for name, each in vars(self).items() if name not in _OF_THE_POOL}
        return own, self._snapshot() if self._was_reset else None

    def __setstate__(self, state: tuple[dict[str, Any], Snapshot | None]) -> None:
        own, snapshot = state
        NativeEnv.__init__(self, own["_name"], **own["_keywords"])
        for name, value in own["_assigned"].items():
            setattr(self, name, value)
        if snapshot is not None:
            self._restore(snapshot)
        vars(self).update(own, _assigned=dict(own["_assigned"]))


def _save(env: NativeEnv) -> bytes:
    return env._snapshot().__getstate__()


def _load(env: NativeEnv, state: bytes) -> None:
    env._restore(Snapshot._of(_core.Snapshot.from_bytes(state)))


registry.own_entries.append((NativeEnv, (_save, _load)))
