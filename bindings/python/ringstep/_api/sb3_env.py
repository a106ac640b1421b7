"""The Stable-Baselines3 face of a pool. Importing this module imports SB3 and PyTorch."""

import base64
import copy
import multiprocessing
import warnings
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnv,
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from ringstep import _core
from ringstep._api.vector_env import ShmVectorEnv
from ringstep._codec import pickling, space_tree
from ringstep._codec.values import importable_name
from ringstep._core import DType, Handover, Verb
from ringstep._errors import BadType, BadValue, Error
from ringstep._pool.factories import EnvFactory, check_factories
from ringstep._pool.options import EnvIds, PoolKeywords, PoolOptions, autoreset_mode_of
from ringstep._pool.pool import Pool
from ringstep._pool.reset import reset_call
from ringstep._pool.sources.python_envs import PythonPool
from ringstep._session.conventions import DummyConvention
from ringstep._session.rollout import Rollout, read_sb3
from ringstep._session.session import PoolAccess
from ringstep._session.snapshot import Keywords, Snapshot, restored_envs, start_restore

_FLOAT32 = DType.float32
PASS_BY_WRAPPERS = ("snapshot", "restore", "rollout", "rollout_wait")


class _PassesWrappers(Error, AttributeError):
    """To `hasattr`, a wrapper then lacks the method."""


def refuse_passing_wrappers(name: str, already_found: bool) -> None:
    """For a VecEnvWrapper that looks for one of PASS_BY_WRAPPERS, and has none of its own."""
    if already_found:
        return
    with_wrappers = "ringstep.snapshot(venv) and ringstep.restore(venv, saved) carry their state. "
    raise _PassesWrappers(
        f"{name} would go past the VecEnvWrappers around these envs, such as VecNormalize. "
        f"{with_wrappers * (name in ('snapshot', 'restore'))}To leave them out, call "
        f"venv.unwrapped.{name}."
    )


def _sb3_mode(autoreset_mode: str | AutoresetMode) -> AutoresetMode:
    mode = autoreset_mode_of(autoreset_mode)
    if mode == AutoresetMode.NEXT_STEP:
        raise BadValue('SB3 would train on the reset step: use "SameStep" or "Disabled"')
    return mode


class ShmVecEnv(PoolAccess, VecEnv):
    """The fast replacement for SB3's `SubprocVecEnv` and `DummyVecEnv`.

    Its envs share worker processes. With SB3's `make_vec_env`, pass `vec_env_cls=ShmVecEnv`, and
    options in `vec_env_kwargs`.

    As in every `VecEnv`, `seed(seed)` and `set_options(options)` apply once, at the next `reset()`.
    `step(actions)` returns `obs, rewards, dones, infos`, and `render()` tiles the envs' frames.

    Args:
        env_fns: For each env, a function that makes it.
        start_method: It is checked, and has no effect.
        autoreset_mode: [`"SameStep"` or `"Disabled"`](semantics.md#the-three-modes).
        **pool_options: The [pool options](api.md#pool-options).
    """

    _reads_infos = True

    def __init__(
        self,
        env_fns: Sequence[EnvFactory],
        start_method: str | None = None,
        *,
        autoreset_mode: str | AutoresetMode = AutoresetMode.SAME_STEP,
        **pool_options: Unpack[PoolKeywords],
    ) -> None:
        if start_method not in (None, *multiprocessing.get_all_start_methods()):
            raise BadValue(f"there is no start method {start_method!r}")
        mode = _sb3_mode(autoreset_mode)
        options = PoolOptions.from_keywords(pool_options)
        pool = PythonPool(check_factories(env_fns), options, for_sb3=True)
        with pool.close_on_error():
            pool.check_spaces(pool.observation_space, exactly=False, exact_actions=False)
            self._adopt(pool, mode)

    def _adopt(self, pool: Pool, mode: AutoresetMode) -> None:
        self._open_view(pool, mode)
        self.autoreset_mode = mode
        actions = space_tree.tree_of(pool.action_space, "action")
        by_env = bool(actions.children or actions.has_own_batch)
        self._convention = DummyConvention(pool.action_space.shape == (), by_env)
        # A copy, since VecNormalize edits a Dict space in place and other views need the true one.
        observation_space = copy.deepcopy(pool.observation_space)
        VecEnv.__init__(self, pool.num_envs, observation_space, pool.action_space)
        self.metadata = dict(pool.metadata)

    def reset(self) -> VecEnvObs:
        """Resets every env, returns the observations, and fills `reset_infos`."""
        observations, self.reset_infos[:], handover = self._reset()
        return handover[_as_dummy_gives(observations)]

    def _reset(self) -> tuple[Any, list[Any], Handover]:
        """The seeds and options are used up only with the handover."""
        self._pool.copies.check()
        keywords = [
            {"seed": None, "options": options} if options else {"seed": None}
            for options in self._options
        ]
        call = reset_call(self._seeds, keywords, range(self.num_envs))
        self._view.start_reset(self._pool.for_workers(call))
        observations, infos = self._view.wait_sb3_reset()
        unseeded = [None] * self.num_envs
        plain: list[dict[str, Any]] = [{} for _ in keywords]
        return observations, infos, self._handover.setting(self, _seeds=unseeded, _options=plain)

    def snapshot(self, env_ids: EnvIds = None) -> Snapshot:
        """The [states](snapshots.md) of these envs, or all, for `restore`. It changes nothing."""
        snapshot = super().snapshot(env_ids)
        if all(seed is None for seed in self._seeds) and not any(self._options):
            return snapshot

        def stored(options: Any) -> Any:
            if not self._pool.saves_python_envs:  # A snapshot of native envs has no pickle.
                return options
            return base64.b64encode(pickling.Pickler(()).dumps(options)).decode()

        held = [(self._seeds[env], stored(self._options[env])) for env in snapshot.env_ids]
        return snapshot._with(**{"next reset": held})

    def restore(
        self, snapshot: Snapshot, env_ids: EnvIds = None, *, keywords: Keywords = "same"
    ) -> VecEnvObs:
        """As `ShmVectorEnv.restore`, but it returns the observations, and fills `reset_infos`."""
        observations, self.reset_infos[:] = self._restore(snapshot, env_ids, keywords)
        return self._handover[_as_dummy_gives(observations)]

    def _restore(self, snapshot: Snapshot, env_ids: EnvIds, keywords: Keywords) -> tuple[Any, ...]:
        """Gives the observations, and what `reset_infos` is to be."""
        given = env_ids if env_ids is None else self._ids(env_ids)
        restored = restored_envs(self._pool, snapshot, given)
        start_restore(self._pool, self._view, snapshot, given, keywords)
        for env, (seed, options) in snapshot._by_env("next reset", restored).items():
            is_pickled = self._pool.saves_python_envs
            self._seeds[env] = seed
            self._options[env] = (
                pickling.loads(base64.b64decode(options)) if is_pickled else options
            )
        observations, infos = self._view.wait_sb3_reset()
        latest = list(self.reset_infos)
        for env in restored:
            latest[env] = infos[env]
        return observations, latest

    def _read_rollout(self, done: _core.Rollout, infos: bool) -> tuple[Rollout, Handover]:
        same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        result = read_sb3(done, self._pool.observation_tree, same_step, self.reset_infos, _FLOAT32)
        result.observations = _as_dummy_gives(result.observations)
        return result, self._handover

    def getattr_depth_check(self, name: str, already_found: bool) -> str | None:
        """SB3 calls this when a VecEnvWrapper looks for an attribute that it does not have."""
        if name not in PASS_BY_WRAPPERS or name in vars(self):
            return super().getattr_depth_check(name, already_found)
        refuse_passing_wrappers(name, already_found)
        return None

    def step_async(self, actions: np.ndarray) -> None:
        """Starts a step and returns. `step_wait` finishes it."""
        if self._pool.copies:
            self._pool.copies.check()
        self._view.start_step(self._convention.actions(actions))

    def step_wait(self) -> VecEnvStepReturn:
        """Returns `obs, rewards, dones, infos`."""
        return self._handover[self._wait_for_step()]

    def _wait_for_step(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self._view.wait_sb3_step(self.reset_infos, _FLOAT32)
        return _as_dummy_gives(observations), rewards, dones, infos

    def close(self) -> None:
        """Closes the envs and ends the workers, for every view of the pool."""
        self._pool.close(None)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """A copy of each env's attribute. A method is not called."""
        return self._pool.call(Verb.GET, attr_name, env_ids=self._ids(indices))

    def has_attr(self, attr_name: str) -> bool:
        """Whether every env has the attribute."""
        return all(self._pool.call(Verb.HAS, attr_name))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Gives one value to all these envs, in the outermost layer that has the name."""
        ids = self._ids(indices)
        self._pool.set(attr_name, [value] * len(ids), ids)

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> list[Any]:
        """Calls a method of these envs, and returns the results."""
        ids = self._ids(indices)
        return self._pool.call(Verb.INVOKE, (method_name,), method_args, method_kwargs, env_ids=ids)

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # By name if it has one: evaluate_policy asks about Monitor, and loading that class would
        # make every worker import PyTorch.
        """Whether each of these envs has a wrapper of this class."""
        name = importable_name(wrapper_class) if isinstance(wrapper_class, type) else None
        return self._pool.call(Verb.IS_WRAPPED, name or wrapper_class, env_ids=self._ids(indices))

    def get_images(self) -> Sequence[np.ndarray | None]:
        """Each env's frame."""
        if self.render_mode == "rgb_array":
            return self.env_method("render")
        warnings.warn(
            f'images need render_mode="rgb_array", and it is {self.render_mode!r}', stacklevel=2
        )
        return [None] * self.num_envs

    def as_gymnasium(
        self, autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP
    ) -> ShmVectorEnv:
        """The same envs as a Gymnasium vector env. Reset it before stepping, and this one after."""
        return ShmVectorEnv._of_pool(self._pool, autoreset_mode_of(autoreset_mode), "same")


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
    venv = ShmVecEnv.__new__(ShmVecEnv)
    venv._adopt(envs._pool, _sb3_mode(autoreset_mode))
    return venv
