"""The vector class for Stable-Baselines3. Importing this module imports SB3 and PyTorch."""

import base64
import copy
import multiprocessing
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import SubprocVecEnv
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnv,
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from ringstep._api.by_env import ActionsByEnv
from ringstep._api.vector_base import VectorBase
from ringstep._api.vector_env import ShmVectorEnv
from ringstep._codec import pickling
from ringstep._codec.values import importable_name
from ringstep._core import Format, Handover, Verb
from ringstep._errors import BadType, BadValue, Error, warn
from ringstep._pool.opening import Envs, pool_of
from ringstep._pool.options import PoolKeywords, autoreset_mode_of
from ringstep._session.converter import Converted, Converter, Raw
from ringstep._session.results import Rollout
from ringstep._session.session import Session

PASS_BY_WRAPPERS = ("snapshot", "restore", "rollout", "rollout_wait")


class _PassesWrappers(Error, AttributeError):
    """To `hasattr`, a wrapper then lacks the method."""


class Sb3Base(VectorBase, VecEnv):
    """The base of ringstep's classes for SB3."""

    _step_format, _reset_format = Format.SB3_FLOAT32, Format.LISTED
    _snapshot_key = "next reset"

    def getattr_depth_check(self, name: str, already_found: bool) -> str | None:
        """SB3 calls this when a VecEnvWrapper looks for an attribute that it does not have."""
        if name not in PASS_BY_WRAPPERS or name in vars(self):
            return super().getattr_depth_check(name, already_found)
        if already_found:
            return None
        advice = "ringstep.snapshot(venv) and ringstep.restore(venv, saved) carry their state. "
        raise _PassesWrappers(
            f"{name} would go past the VecEnvWrappers around these envs, such as VecNormalize. "
            f"{advice * (name in ('snapshot', 'restore'))}To leave them out, call "
            f"venv.unwrapped.{name}."
        )


class ShmVecEnv(Sb3Base):
    """The fast replacement for SB3's `SubprocVecEnv` and `DummyVecEnv`.

    Its envs share worker processes. With SB3's `make_vec_env`, pass `vec_env_cls=ShmVecEnv`, and
    options in `vec_env_kwargs`.

    As in every `VecEnv`, `seed(seed)` and `set_options(options)` apply once, at the next `reset()`.
    `step(actions)` returns `obs, rewards, dones, infos`, and `render()` tiles the envs' frames.
    Like `reset`, `restore` returns the observations and fills `reset_infos`.

    Args:
        env_fns: For each env, a function that makes it.
        start_method: It is checked, and has no effect.
        autoreset_mode: [`"SameStep"` or `"Disabled"`](semantics.md#the-three-modes).
        **pool_options: The [pool options](api.md#pool-options).
    """

    def __init__(
        self,
        env_fns: Envs,
        start_method: str | None = None,
        *,
        autoreset_mode: str | AutoresetMode = AutoresetMode.SAME_STEP,
        **pool_options: Unpack[PoolKeywords],
    ) -> None:
        if start_method not in (None, *multiprocessing.get_all_start_methods()):
            raise BadValue(f"there is no start method {start_method!r}")
        self.autoreset_mode = autoreset_mode_of(autoreset_mode)
        if self.autoreset_mode == AutoresetMode.NEXT_STEP:
            raise BadValue('SB3 would train on the reset step: use "SameStep" or "Disabled"')
        pool = pool_of(env_fns, pool_options, None, for_sb3=True)
        self._session = Session(pool, self.autoreset_mode, reset_drops_pending=True)
        self._actions = ActionsByEnv(pool.action_tree)
        # A copy, since VecNormalize edits a Dict space in place and other views need the true one.
        observation_space = copy.deepcopy(pool.observation_space)
        VecEnv.__init__(self, pool.num_envs, observation_space, pool.action_space)
        if not isinstance(self, SubprocVecEnv):  # Unlike DummyVecEnv, it keeps VecEnv's own.
            self.metadata = dict(pool.metadata)

    def reset(self) -> VecEnvObs:
        """Resets every env, returns the observations, and fills `reset_infos`."""
        return self._reset(self, self._session.handover)

    def _reset(self, converter: Converter, handover: Handover) -> Any:
        """The seeds and options are used up only with the handover."""
        keywords = [
            {"seed": None, "options": options} if options else {"seed": None}
            for options in self._options
        ]
        self._session.start_reset_with(self._seeds, keywords)
        unseeded = [None] * self.num_envs
        handover = handover.setting(self, _seeds=unseeded, _options=[{} for _ in keywords])
        return self._session.wait_reset(converter, range(self.num_envs), handover=handover)

    @property
    def _autoreset_infos(self) -> list[Any]:
        return self.reset_infos

    def _convert_actions(self, actions: Any, for_rollout: bool = False) -> Any:
        return self._actions.convert(actions)

    def _convert_observations(self, batch: Any) -> Any:
        return _as_dummy_gives(batch)

    def _convert_reset(self, raw: Raw, tracked: Any, env_ids: Any, saved: Any) -> Converted:
        reset_infos, is_pickled = self._autoreset_infos, self._session.pool.source.has_python_states
        for env in env_ids:
            reset_infos[env] = raw[4][env]
        for env, (seed, options) in saved.items():
            self._seeds[env] = seed
            self._options[env] = (
                pickling.loads(base64.b64decode(options)) if is_pickled else options
            )
        return _as_dummy_gives(raw[0]), tracked

    def _convert_step(self, raw: Raw, tracked: Any) -> Converted:
        return (_as_dummy_gives(raw[0]), *raw[1:]), tracked

    def _convert_rollout(self, rollout: Rollout, first: Any, steps: Sequence[Any]) -> Rollout:
        rollout.observations = _as_dummy_gives(rollout.observations)
        rollout.rewards = rollout.rewards.astype(np.float32, copy=False)
        return rollout

    def _save(self, env_ids: Sequence[int]) -> Any:
        """What `seed` and `set_options` have left for the next reset."""
        if self._seeds.count(None) == len(self._seeds) and not any(self._options):
            return None

        def stored(options: Any) -> Any:
            if not self._session.pool.source.has_python_states:  # Their snapshots have no pickle.
                return options
            return base64.b64encode(pickling.Pickler(()).dumps(options)).decode()

        return [(self._seeds[env], stored(self._options[env])) for env in env_ids]

    def step_async(self, actions: np.ndarray) -> None:
        """Starts a step and returns. `step_wait` finishes it."""
        session = self._session  # This and step_wait are the Session's, with fewer calls.
        if session.copies:
            session.copies.check()
        session.view.start_step(self._actions.convert(actions))

    def step_wait(self) -> VecEnvStepReturn:
        """Returns `obs, rewards, dones, infos`."""
        session = self._session
        batch, rewards, dones, infos = session.view.wait(self._step_format, None, self.reset_infos)
        return session.handover[_as_dummy_gives(batch), rewards, dones, infos]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """A copy of each env's attribute. A method is not called."""
        return self._session.pool.call(Verb.GET, attr_name, env_ids=self._session.ids(indices))

    def has_attr(self, attr_name: str) -> bool:
        """Whether every env has the attribute."""
        return all(self._session.pool.call(Verb.HAS, attr_name))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Gives one value to all these envs, in the outermost layer that has the name."""
        ids = self._session.ids(indices)
        self._session.pool.set(attr_name, [value] * len(ids), ids)

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> list[Any]:
        """Calls a method of these envs, and returns the results."""
        ids = self._session.ids(indices)
        return self._session.pool.call(
            Verb.INVOKE, (method_name,), method_args, method_kwargs, env_ids=ids
        )

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """Whether each of these envs has a wrapper of this class."""
        # By name if it has one: evaluate_policy asks about Monitor, and loading that class would
        # make every worker import PyTorch.
        name = importable_name(wrapper_class) if isinstance(wrapper_class, type) else None
        return self._session.pool.call(
            Verb.IS_WRAPPED, name or wrapper_class, env_ids=self._session.ids(indices)
        )

    def get_images(self) -> Sequence[np.ndarray | None]:
        """Each env's frame."""
        if self.render_mode == "rgb_array":
            return self.env_method("render")
        warn(f'images need render_mode="rgb_array", and it is {self.render_mode!r}')
        return [None] * self.num_envs

    def as_gymnasium(
        self, autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP
    ) -> ShmVectorEnv:
        """The same envs as a Gymnasium vector env. Reset it before stepping, and this one after."""
        return ShmVectorEnv(self._session.pool, autoreset_mode=autoreset_mode)


def _as_dummy_gives(observations: Any) -> VecEnvObs:
    return OrderedDict(observations) if type(observations) is dict else observations


def as_sb3(
    envs: ShmVectorEnv, autoreset_mode: str | AutoresetMode = AutoresetMode.SAME_STEP
) -> ShmVecEnv:
    """The envs of a `ShmVectorEnv` as a `ShmVecEnv`. Reset the result before stepping it.

    This is how SB3 trains on native envs. No env is built or copied. `autoreset_mode` is
    `"SameStep"` or `"Disabled"`.
    """
    if not isinstance(envs, ShmVectorEnv):
        raise BadType(
            f"as_sb3 needs a ShmVectorEnv, not {envs!r}. Vector wrappers cannot come along: pass "
            "envs.unwrapped, and use SB3's own on the result."
        )
    return ShmVecEnv(envs._session.pool, autoreset_mode=autoreset_mode)
