"""The peers that have settings, each at the best that a sweep finds.

EnvPool's and PufferLib's include their asynchronous modes, which return only some envs.
"""

import contextlib
import functools
import importlib.metadata
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from contestants import branching
from ringstep._built_in.physics import stop_timers
from ringstep._cli.measure import Sampler, lock_step, random_actions, stepping
from workloads import factory

Opener = Callable[..., contextlib.AbstractContextManager[Sampler]]
_TRIAL_SECONDS = 0.3


def _at_best(package: str, opener: Opener, candidates: list[dict[str, Any]]) -> tuple[Sampler, str]:
    def trial(settings: dict[str, Any]) -> float:
        with opener(**settings) as sample:
            return sample(_TRIAL_SECONDS)

    # The first three try again, lest one unlucky sample decide.
    finalists = sorted(candidates, key=trial)[-3:]
    best = max(finalists, key=trial)
    stack = contextlib.ExitStack()
    sample = stack.enter_context(opener(**best))
    settings = ", ".join(f"{name}={value}" for name, value in best.items())
    note = f"{package} {importlib.metadata.version(package)}, `{settings}`"
    # The sampler holds the stack, which would close the envs if it were collected.
    return (lambda seconds, _stack=stack: sample(seconds)), note


def _actions(space: Any, batch_size: int) -> Iterator[Any]:
    batched = batch_space(space, batch_size)
    if batched.dtype == np.int64:
        batched.dtype = np.dtype(np.int32)  # Both peers would have to convert anything else.
    return random_actions(batched, batch_size)


@contextlib.contextmanager
def _open_envpool(env: str, count: int, batch_size: int, **settings: Any) -> Iterator[Sampler]:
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
    yield stepping(step, _actions(space, batch_size), batch_size)
    envs.close()


def best_envpool(env: str, count: int) -> tuple[Sampler, str]:
    candidates = [
        {"batch_size": count // parts, "num_threads": threads, "thread_affinity_offset": offset}
        for parts in (1, 2, 4)
        for threads, offset in ((1, -1), (2, -1), (2, 0))
    ]
    return _at_best("envpool", functools.partial(_open_envpool, env, count), candidates)


@contextlib.contextmanager
def _open_pufferlib(env: str, count: int, batch_size: int, **settings: Any) -> Iterator[Sampler]:
    import pufferlib.emulation
    import pufferlib.vector

    envs = pufferlib.vector.make(
        functools.partial(pufferlib.emulation.GymnasiumPufferEnv, env_creator=factory(env)),
        backend=pufferlib.vector.Multiprocessing,
        num_envs=count,
        batch_size=batch_size,
        overwork=True,
        **settings,
    )
    envs.reset(seed=0)
    yield stepping(envs.step, _actions(envs.single_action_space, batch_size), batch_size)
    envs.close()
    for process in envs.processes:
        process.join()


def best_pufferlib(env: str, count: int) -> tuple[Sampler, str]:
    candidates = [
        {"num_workers": workers, "batch_size": count // parts, "sync_traj": parts == 1}
        for workers, parts in ((1, 1), (2, 1), (2, 2), (4, 2), (4, 4))
    ]
    return _at_best("pufferlib-core", functools.partial(_open_pufferlib, env, count), candidates)


@contextlib.contextmanager
def _open_atari(env: str, count: int, **settings: Any) -> Iterator[Sampler]:
    with contextlib.closing(gym.make_vec(env, count, "vector_entry_point", **settings)) as envs:
        yield lock_step(envs)


def best_atari_vector_env(env: str, count: int) -> tuple[Sampler, str]:
    candidates = [{"num_threads": threads} for threads in (0, 1, 2, 4)]  # 0 is its default.
    return _at_best("ale-py", functools.partial(_open_atari, env, count), candidates)


@contextlib.contextmanager
def _open_mujoco_rollout(env: str, count: int, nthread: int, chunk_size: int) -> Iterator[Sampler]:
    import mujoco
    from mujoco import rollout

    single = gym.make(env).unwrapped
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
    data = [mujoco.MjData(model) for _ in range(nthread)]
    stop_timers(mujoco)  # As ringstep's workers do.
    with rollout.Rollout(nthread=nthread) as pool:

        def run(control: Any) -> None:
            pool.rollout(model, data, starts, control, state=states, chunk_size=chunk_size)

        yield stepping(run, controls, count * branching.STEPS)


def best_mujoco_rollout(env: str, count: int) -> tuple[Sampler, str]:
    """The physics alone, for the actions of ringstep's rollouts, each time from a reset's state."""
    candidates = [{"nthread": 2, "chunk_size": size} for size in (1, count // 2)]
    return _at_best("mujoco", functools.partial(_open_mujoco_rollout, env, count), candidates)
