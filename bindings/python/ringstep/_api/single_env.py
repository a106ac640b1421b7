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
from ringstep._pool.sources.native import NativePool
from ringstep._session.proxy import EnvProxy


class SingleEnv(gym.Env[Any, Any]):
    """It never resets itself, and closing it leaves the pool open."""

    _forwarded: frozenset[str] = frozenset()  # the env's attributes that were assigned here

    def __init__(self, pool: Pool, index: int) -> None:
        self._pool: Pool | None = pool
        self._index = index
        self._view = pool.view(AutoresetMode.DISABLED)
        self._handover = self._view.handover()
        self._native = isinstance(pool, NativePool)
        described = pool.observation_space, pool.action_space, pool.metadata, pool.render_mode
        if not self._native:
            [described] = pool.call(Verb.DESCRIBE, env_ids=[index])
        self.observation_space, self.action_space, self.metadata, self.render_mode = copy.deepcopy(
            described
        )

    def __setattr__(self, name: str, value: Any) -> None:
        is_own = name.startswith("_") or name in vars(self) or hasattr(type(self), name)
        is_own = is_own or name.endswith("_space") or self._pool is None
        if is_own or not self._env_has(name):
            return super().__setattr__(name, value)
        self._forwarded |= {name}
        return self._assign(name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in self._forwarded:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(EnvProxy(self._open_pool(check=False), self._index), name)

    @gym.Env.np_random.setter  # type: ignore[attr-defined, untyped-decorator]
    def np_random(self, value: np.random.Generator) -> None:
        if self._native:
            raise BadValue(
                "a native env draws from a generator of its own. Seed that with reset(seed=...)"
            )
        self._assign("np_random", value)
        self._np_random, self._np_random_seed = value, -1

    def _env_has(self, name: str) -> bool:
        return any(self._open_pool(check=False).call(Verb.HAS, name, env_ids=[self._index]))

    def _assign(self, name: str, value: Any) -> None:
        setattr(EnvProxy(self._open_pool(check=False), self._index), name, value)

    def _open_pool(self, check: bool = True) -> Pool:
        """`check` is false where the user may be about to assign a changed copy back."""
        if self._pool is None:
            raise Closed(f"this view of env {self._index} is closed")
        self._pool.core.require_no_call()
        if check and self._pool.copies:
            self._pool.copies.check()
        return self._pool

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._open_pool()
        handover = self._handover
        if seed is not None:  # This generator is the view's own; the env's is in its worker.
            generator, used = gym.utils.seeding.np_random(seed)
            handover = handover.setting(self, _np_random=generator, _np_random_seed=used)
        call = reset_call([seed], {"seed": None, "options": options}, [self._index])
        observation, _, _, _, info = self._view.reset_single(self._index, call)
        return handover[observation, info]

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """After Ctrl-C, a step with the same action resumes the one that was interrupted."""
        self._open_pool()
        return self._handover[self._view.step_single(self._index, PerEnv([action]))]

    def render(self) -> Any:
        return self._open_pool().call(Verb.CALL, "render", (), {}, env_ids=[self._index])[0]

    def close(self) -> None:
        self._pool = None

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self, name) or self._env_has(name)

    def get_wrapper_attr(self, name: str) -> Any:
        if hasattr(self, name):
            return getattr(self, name)
        return getattr(EnvProxy(self._open_pool(check=False), self._index), name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        if hasattr(self, name):
            setattr(self, name, value)
        elif force or self.has_wrapper_attr(name):
            self._assign(name, value)
        else:
            return False
        return True
