"""The drop-in for Stable-Baselines3's SubprocVecEnv. Importing this imports SB3 and PyTorch."""

import multiprocessing
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common import vec_env
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from ringstep._api.sb3_env import PASS_BY_WRAPPERS, ShmVecEnv
from ringstep._api.vector_base import VectorBase, with_assignable_members
from ringstep._api.vector_env import ShmVectorEnv
from ringstep._codec.passthrough import Preserved
from ringstep._codec.space_tree import PerEnv
from ringstep._core import Format, Handover, NodeKind, Verb
from ringstep._pool.factories import EnvFactory
from ringstep._pool.launchers.processes import ProcessLauncher
from ringstep._pool.opening import check_spaces
from ringstep._pool.options import PoolKeywords, PoolOptions
from ringstep._pool.pool import Pool
from ringstep._pool.sources.drop_in import DropInSource, drop_in_keywords
from ringstep._session.converter import Converted, Raw
from ringstep._session.results import Rollout


@with_assignable_members
class SubprocVecEnv(ShmVecEnv, vec_env.SubprocVecEnv):
    """A drop-in for SB3's `SubprocVecEnv`: it has the same arguments and the same results.

    Each env has a process of its own, which `multiprocessing` starts. The class is a subclass of
    the original and of `ShmVecEnv`. Its pool options have the defaults of `AsyncVectorEnv`.
    """

    _step_format = Format.SB3_FLOAT64
    reset_infos: Any  # a tuple, once it has been reset

    def __init__(
        self,
        env_fns: Sequence[EnvFactory],
        start_method: str | None = None,
        **pool_options: Unpack[PoolKeywords],
    ) -> None:
        if start_method is None:
            has_server = "forkserver" in multiprocessing.get_all_start_methods()
            start_method = "forkserver" if has_server else "spawn"
        launcher = ProcessLauncher(multiprocessing.get_context(start_method), True, name=None)
        source = DropInSource(env_fns, Preserved(types=True, final=True))
        options = PoolOptions.from_keywords(drop_in_keywords(pool_options, source.num_envs))
        pool = Pool(source, options, launcher)
        with pool.close_on_error():
            pool.call(Verb.COMPARE, None, None, False, False)  # Monitors then share their files.
            super().__init__(pool)
            self._session.view.step_in_any_state()
        self.waiting = self.closed = False
        # Steps that are over and have not been waited for, each with its reset_infos.
        self._finished: list[tuple[VecEnvStepReturn, Any]] = []
        self._reset_infos: list[Any] = list(self.reset_infos)

    def close(self) -> None:
        super().close()
        self.closed = True

    def getattr_depth_check(self, name: str, already_found: bool) -> str | None:
        """A wrapper's attribute is not ambiguous for having the name of one that ringstep adds."""
        added = (
            hasattr(VectorBase, name) and name not in PASS_BY_WRAPPERS and name not in vars(self)
        )
        return None if added else super().getattr_depth_check(name, already_found)

    @property
    def _autoreset_infos(self) -> list[Any]:
        return self._reset_infos

    def _convert_actions(self, actions: Any, for_rollout: bool = False) -> Any:
        is_whole = self._session.pool.action_tree.kind == NodeKind.VALUE
        return PerEnv(actions) if is_whole else actions

    def _convert_reset(self, raw: Raw, tracked: Any, env_ids: Any, saved: Any) -> Converted:
        super()._convert_reset(raw, tracked, env_ids, saved)
        self._finished.clear()
        self.waiting, self.reset_infos = False, tuple(self._reset_infos)
        return raw[0], tracked

    def _convert_step(self, raw: Raw, tracked: Any) -> Converted:
        self.waiting, self.reset_infos = False, tuple(self._reset_infos)
        return (*raw[:3], tuple(raw[3])), tracked

    def _convert_rollout(self, rollout: Rollout, first: Any, steps: Sequence[Any]) -> Rollout:
        return rollout

    def step_async(self, actions: np.ndarray) -> None:
        session, shown = self._session, self.reset_infos
        if session.view.pending == "step":  # The original's pipes queue steps.
            self._finished.append((session.wait_step(self), self.reset_infos))
            self.reset_infos = shown
        session.start_step(self, actions)
        self.waiting = True

    def step_wait(self) -> VecEnvStepReturn:
        if not self._finished:
            return self._session.wait_step(self)
        (result, reset_infos), *later = self._finished
        return Handover().setting(self, _finished=later, reset_infos=reset_infos, waiting=False)[
            result
        ]

    def as_gymnasium(
        self, autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP
    ) -> ShmVectorEnv:
        check_spaces(self._session.pool, None)
        return super().as_gymnasium(autoreset_mode)
