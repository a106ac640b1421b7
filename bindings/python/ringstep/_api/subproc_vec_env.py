"""The drop-in for Stable-Baselines3's SubprocVecEnv. Importing this imports SB3 and PyTorch."""

import copy
import multiprocessing
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common import vec_env
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvObs, VecEnvStepReturn

from ringstep import _core
from ringstep._api.members import Members
from ringstep._api.sb3_env import PASS_BY_WRAPPERS, ShmVecEnv
from ringstep._api.vector_env import ShmVectorEnv
from ringstep._codec.passthrough import Preserved
from ringstep._core import DType, Handover, NodeKind, Verb
from ringstep._pool.factories import EnvFactory, check_factories
from ringstep._pool.launchers.processes import Processes
from ringstep._pool.options import EnvIds, PoolKeywords
from ringstep._pool.sources.drop_in import DropInPool, drop_in_options
from ringstep._session.conventions import SubprocConvention
from ringstep._session.rollout import Rollout, read_sb3
from ringstep._session.snapshot import Keywords, Snapshot

_FLOAT64 = DType.float64


class SubprocVecEnv(Members, ShmVecEnv, vec_env.SubprocVecEnv):
    """A drop-in for SB3's `SubprocVecEnv`: it has the same arguments and the same results.

    Each env has a process of its own, which `multiprocessing` starts. The class is a subclass of
    the original and of `ShmVecEnv`. Its pool options have the defaults of `AsyncVectorEnv`.
    """

    _pool: DropInPool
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
        site = Processes(multiprocessing.get_context(start_method), daemon=True, name=None)
        factories = check_factories(env_fns)
        options = drop_in_options(pool_options, len(factories))
        preserved = Preserved(types=True, final=True)
        self._pool = pool = DropInPool(factories, options, site, preserved)
        with pool.close_on_error():
            spaces = pool.observation_space, pool.action_space
            pool.call(Verb.COMPARE, None, None, False, False)  # Monitors then share their files.
            self.autoreset_mode = AutoresetMode.SAME_STEP
            self._open_view(pool, self.autoreset_mode)
            self._view.step_in_any_state()
            self._convention = SubprocConvention(pool.action_tree.kind == NodeKind.VALUE)
            # A copy, since VecNormalize edits a Dict space in place.
            VecEnv.__init__(self, pool.num_envs, copy.deepcopy(spaces[0]), spaces[1])
        self.waiting = self.closed = False
        self._finished: list[tuple[VecEnvStepReturn, tuple[Any, ...]]] = []
        self._reset_infos: list[Any] = list(self.reset_infos)

    def close(self) -> None:
        super().close()
        self.closed = True

    def getattr_depth_check(self, name: str, already_found: bool) -> str | None:
        """A wrapper's attribute is not ambiguous for having the name of one that ringstep adds."""
        added = (
            hasattr(Members, name)
            and name not in ("processes", *PASS_BY_WRAPPERS)
            and name not in vars(self)
        )
        return None if added else super().getattr_depth_check(name, already_found)

    def reset(self) -> VecEnvObs:
        return self._begin(*self._reset())

    def restore(
        self, snapshot: Snapshot, env_ids: EnvIds = None, *, keywords: Keywords = "same"
    ) -> VecEnvObs:
        observations, infos = self._restore(snapshot, env_ids, keywords)
        return self._begin(observations, infos, self._handover)

    def _begin(self, observations: Any, infos: list[Any], handover: Handover) -> VecEnvObs:
        self._reset_infos = infos
        self._finished.clear()
        self.waiting, self.reset_infos = False, tuple(self._reset_infos)
        result: VecEnvObs = observations
        return handover[result]

    def _read_rollout(self, done: _core.Rollout, infos: bool) -> tuple[Rollout, Handover]:
        result = read_sb3(done, self._pool.observation_tree, True, self._reset_infos, _FLOAT64)
        result.infos = list(map(tuple, result.infos or ()))
        return result, self._handover.setting(self, reset_infos=tuple(self._reset_infos))

    def step_async(self, actions: np.ndarray) -> None:
        if self._pool.copies:
            self._pool.copies.check()
        if self._view.pending == "step":  # The original's pipes queue steps.
            self._finished.append(self._handover[self._wait()])
        self._view.start_step(self._convention.actions(actions))
        self.waiting = True

    def step_wait(self) -> VecEnvStepReturn:
        handover = self._handover
        if self._finished:
            handover = Handover().setting(self, _finished=self._finished[1:])
        result, self.reset_infos = self._finished[0] if self._finished else self._wait()
        self.waiting = False
        return handover[result]

    def _wait(self) -> tuple[VecEnvStepReturn, tuple[Any, ...]]:
        *arrays, infos = self._view.wait_sb3_step(self._reset_infos, _FLOAT64)
        result: Any = *arrays, tuple(infos)
        return result, tuple(self._reset_infos)

    def as_gymnasium(
        self, autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP
    ) -> ShmVectorEnv:
        self._pool.check_spaces(self._pool.observation_space, exactly=False, exact_actions=False)
        return super().as_gymnasium(autoreset_mode)
