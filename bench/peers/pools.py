"""Other vector envs. With a `batch_size` below `count`, a step returns only some of the envs."""

import functools
from typing import Any

import gymnasium as gym

from peers import measure, narrow_actions
from workloads import factory


def envpool(env: str, count: int, batch_size: int, **settings: Any) -> Any:
    import envpool

    envs = envpool.make_gymnasium(env, num_envs=count, batch_size=batch_size, **settings)
    envs.async_reset()
    ids = envs.recv()[-1]["env_id"]

    def step(actions: Any) -> Any:
        nonlocal ids
        result = envs.step(actions, ids)
        ids = result[-1]["env_id"]
        return result

    space = getattr(envs, "single_action_space", envs.action_space)
    return measure.stepping(step, narrow_actions(space, batch_size), batch_size)


def pufferlib(env: str, count: int, batch_size: int, **settings: Any) -> Any:
    import pufferlib.emulation
    import pufferlib.vector

    envs = pufferlib.vector.make(
        functools.partial(pufferlib.emulation.GymnasiumPufferEnv, env_creator=factory(env)),
        backend=pufferlib.vector.Multiprocessing,
        num_envs=count,
        batch_size=batch_size,
        overwork=True,
        sync_traj=batch_size == count,
        **settings,
    )
    envs.reset(seed=0)
    actions = narrow_actions(envs.single_action_space, batch_size)
    return measure.stepping(envs.step, actions, batch_size)


def atari_vector_env(env: str, count: int, num_threads: int) -> Any:
    return measure.lock_step(
        gym.make_vec(env, count, "vector_entry_point", num_threads=num_threads)
    )
