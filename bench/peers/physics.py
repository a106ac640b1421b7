"""MuJoCo's own ways to step many simulations."""

import itertools
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from contestants import branching
from ringstep._built_in.physics import stop_timers
from ringstep._cli.measure import Sampler, random_actions, stepping


class BatchEnvs:
    """HalfCheetah-v5 or Ant-v5 on `mujoco.batch`, with observations, rewards and resets in NumPy.

    Where it differs from Gymnasium's env, it does less: it gives no infos, makes no forward pass
    after a reset, and reads Ant's contact forces without the pass that brings them up to date.
    """

    def __init__(self, env: str, count: int, **settings: Any) -> None:
        from mujoco.batch import Batch

        self.single: Any = gym.make(env).unwrapped
        self.batch = batch = Batch(self.single.model, count, **settings)
        self.qpos, self.qvel, self.ctrl = map(batch.bind, ("qpos", "qvel", "ctrl"))
        self.forces = batch.bind("cfrc_ext")[:, 1:] if env == "Ant-v5" else None
        self.steps, self.random = np.zeros(count, int), np.random.default_rng(0)
        self.reset(np.arange(count))

    def reset(self, envs: Any) -> None:
        single, count = self.single, len(envs)
        self.batch.reset(envs, stage=0)
        self.qpos[envs] = single.init_qpos + self.random.uniform(
            -0.1, 0.1, (count, single.model.nq)
        )
        self.qvel[envs] = self.random.normal(0, 0.1, (count, single.model.nv))
        self.steps[envs] = 0

    def step(self, actions: Any) -> tuple[Any, ...]:
        before = self.qpos[:, 0].copy()
        self.ctrl[:] = actions
        self.batch.step(nstep=self.single.frame_skip)
        rewards = (self.qpos[:, 0] - before) / self.single.dt
        effort = np.square(actions).sum(axis=1)
        if self.forces is None:
            parts = [self.qpos[:, 1:], self.qvel]
            rewards -= 0.1 * effort
            terminated = np.zeros(len(rewards), bool)
        else:
            forces, height = self.forces.clip(-1, 1).reshape(len(rewards), -1), self.qpos[:, 2]
            parts = [self.qpos[:, 2:], self.qvel, forces]
            terminated = ~((height >= 0.2) & (height <= 1.0))
            rewards += ~terminated - 0.5 * effort - 5e-4 * np.square(forces).sum(axis=1)
        observations = np.concatenate(parts, axis=1)
        self.steps += 1
        truncated = self.steps >= 1000
        if len(ended := (terminated | truncated).nonzero()[0]):
            self.reset(ended)
        return observations, rewards, terminated, truncated


def batch(env: str, count: int, **settings: Any) -> Sampler:
    import mujoco

    envs = BatchEnvs(env, count, **settings)
    stop_timers(mujoco)  # As ringstep's workers do.
    actions = random_actions(batch_space(envs.single.action_space, count), count)
    return stepping(envs.step, actions, count)


def rollout(env: str, count: int, nthread: int, chunk_size: int) -> Sampler:
    """The physics alone, for the actions of ringstep's rollouts, each time from a reset's state."""
    import mujoco
    from mujoco.rollout import Rollout

    single: Any = gym.make(env).unwrapped
    model, kind = single.model, mujoco.mjtState.mjSTATE_FULLPHYSICS
    starts = np.zeros((count, mujoco.mj_stateSize(model, kind)))
    for seed, start in enumerate(starts):
        single.reset(seed=seed)
        mujoco.mj_getState(model, single.data, start, kind)
    plans = branching.plans(batch_space(single.action_space, count), count)
    controls = itertools.cycle(
        np.repeat(next(plans).swapaxes(0, 1), single.frame_skip, 1).astype(float) for _ in range(3)
    )
    states = np.zeros((count, branching.STEPS * single.frame_skip, starts.shape[1]))
    data, pool = [mujoco.MjData(model) for _ in range(nthread)], Rollout(nthread=nthread)
    stop_timers(mujoco)

    def run(control: Any) -> None:
        pool.rollout(model, data, starts, control, state=states, chunk_size=chunk_size)

    return stepping(run, controls, count * branching.STEPS)
