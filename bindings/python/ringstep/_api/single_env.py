"""One env of a pool, with single-env semantics."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from ringstep._codec.space_tree import PerEnv
from ringstep._core import Verb
from ringstep._errors import BadValue, Closed
from ringstep._pool.pool import Pool
from ringstep._pool.reset import reset_call
from ringstep._session.converter import Converter
from ringstep._session.proxy import EnvProxy
from ringstep._session.session import Session
from ringstep._session.snapshot import Snapshot


class SingleEnv(gym.Env[Any, Any]):
    """It never resets itself, and closing it leaves the pool open."""

    _forwarded: frozenset[str] = frozenset()  # the env's attributes that were assigned here

    def __init__(self, pool: Pool, index: int) -> None:
        self._session: Session | None = Session(
            pool, AutoresetMode.DISABLED, reset_drops_pending=True
        )
        self._index, self._native = index, pool.source.is_native
        described = pool.observation_space, pool.action_space, pool.metadata, pool.render_mode
        if not self._native:
            [described] = pool.call(Verb.DESCRIBE, env_ids=[index])
        self.observation_space, self.action_space, self.metadata, self.render_mode = copy.deepcopy(
            described
        )

    def __setattr__(self, name: str, value: Any) -> None:
        is_own = name.startswith("_") or name in vars(self) or hasattr(type(self), name)
        is_own = is_own or name.endswith("_space") or self._session is None
        if is_own or not self._env_has(name):
            return super().__setattr__(name, value)
        self._forwarded |= {name}
        return setattr(self._proxy(), name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in self._forwarded:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._proxy(), name)

    @gym.Env.np_random.setter  # type: ignore[attr-defined, untyped-decorator]
    def np_random(self, value: np.random.Generator) -> None:
        if self._native:
            raise BadValue(
                "a native env draws from a generator of its own. Seed that with reset(seed=...)"
            )
        self._proxy().np_random = value
        self._np_random, self._np_random_seed = value, -1

    def _env_has(self, name: str) -> bool:
        return any(self._open(check=False).pool.call(Verb.HAS, name, env_ids=[self._index]))

    def _proxy(self) -> EnvProxy:
        return EnvProxy(self._open(check=False).pool, self._index)

    def _open(self, check: bool = True) -> Session:
        """`check` is false where the user may be about to assign a changed copy back."""
        if (session := self._session) is None:
            raise Closed(f"this view of env {self._index} is closed")
        session.pool.core.require_no_call()
        if check and session.copies:
            session.copies.check()
        return session

    # For a pool of this env alone.

    def _snapshot(self) -> Snapshot:
        return self._open().snapshot(Converter())

    def _restore(self, snapshot: Snapshot) -> None:
        self._open().restore(Converter(), snapshot)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        session = self._open()
        handover = session.handover
        if seed is not None:  # This generator is the view's own; the env's is in its worker.
            generator, used = gym.utils.seeding.np_random(seed)
            handover = handover.setting(self, _np_random=generator, _np_random_seed=used)
        call = reset_call([seed], {"seed": None, "options": options}, [self._index])
        observation, _, _, _, info = session.view.reset_single(self._index, call)
        return handover[observation, info]

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """After Ctrl-C, a step with the same action resumes the one that was interrupted."""
        session = self._open()
        return session.handover[session.view.step_single(self._index, PerEnv([action]))]

    def render(self) -> Any:
        return self._open().pool.call(Verb.CALL, "render", (), {}, env_ids=[self._index])[0]

    def close(self) -> None:
        self._session = None

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self, name) or self._env_has(name)

    def get_wrapper_attr(self, name: str) -> Any:
        if hasattr(self, name):
            return getattr(self, name)
        return getattr(self._proxy(), name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        if hasattr(self, name):
            setattr(self, name, value)
        elif force or self.has_wrapper_attr(name):
            setattr(self._proxy(), name, value)
        else:
            return False
        return True
