"""The pools whose snapshots are kept in tests/python/snapshots/version-1, and what they did next.

`stored_snapshots.py <directory>` writes the files that it lacks, and needs a release that writes
version 1. Never write one again, or change a pool, what leads up to its file, or what follows it.
"""

import collections
import dataclasses
import functools
import runpy
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

import ringstep
import version_1_envs as frozen
from on_system import BUILD, SO


def _step(envs, step=None):
    return envs.step(np.ones(envs.action_space.shape, envs.action_space.dtype))


def _lead_up_briefly(envs, limit):
    """Leaves env 0 in an episode and env 1 at an ending, with plans of both kinds."""
    envs.reset(seed=1)
    if envs.spec.id == "CartPole-v1":
        envs.set_attr("force_mag", [10.0, 4.0])
    envs.set_autoreset(options={"low": -0.01, "high": 0.02, "x_init": 1, "spread": 0.3})
    envs.set_autoreset(seed=8, env_ids=[1], once=True)
    _step(envs)
    envs.reset(options={"reset_mask": np.array([True, False])})
    _step(envs)
    return _step(envs)[0]


def _actions(space, step):
    """They vary, and need no generator, which a library could change."""
    turns = (step + step // 3 + np.arange(np.prod(space.shape))).reshape(space.shape)
    if isinstance(space, gym.spaces.MultiDiscrete):
        return turns % space.nvec
    return (turns % 5 / 2 - 1).astype(space.dtype)


def _varied_step(envs, step):
    if agents := getattr(envs, "possible_agents", None):
        return envs.step({agent: _actions(envs.action_space(agent), step) for agent in agents})
    return envs.step(_actions(envs.action_space, step))


def _lead_up(envs, limit, edit=None):
    """Leaves env 0 halfway through an episode of `limit` steps, and env 1 at the end of one."""
    envs.reset(seed=1)
    if edit:
        envs.apply(edit)
    if not hasattr(envs, "possible_agents"):
        envs.set_autoreset(seed=8, env_ids=[1], once=True)
    for step in range(limit):
        if step == limit // 2:
            envs.reset(options={"reset_mask": np.array([True, False])})
        observations = _varied_step(envs, step)[0]
    return observations


@dataclasses.dataclass
class Case:
    """`open(folder, num_workers)` gives two envs, whose episodes have at most `limit` steps.

    The file opens with each number of `workers`, and was saved with the first.
    """

    open: Callable
    limit: int = 6
    lead_up: Callable = _lead_up
    step: Callable = _varied_step
    workers: tuple = (1, 0)
    saved_ids: tuple | None = None
    heavy: bool = False

    def but(self, **changes):
        return dataclasses.replace(self, **changes)


def _made(env, **keywords):
    def open_pool(folder, num_workers):
        return ringstep.make_vec(env, 2, num_workers=num_workers, **keywords)

    return Case(open_pool)


def _by_id(name, limit=6, **keywords):
    return _made(name, max_episode_steps=limit, **keywords).but(limit=limit)


def _built(factory_in, *outer):
    """`factory_in(folder)` gives the factory. `outer`: wrappers around the time limit."""

    def open_pool(folder, num_workers):
        layers = [functools.partial(wrappers.TimeLimit, max_episode_steps=6), *outer]
        return ringstep.make_vec(factory_in(folder), 2, num_workers=num_workers, wrappers=layers)

    return Case(open_pool)


def _of(factory, *outer):
    return _built(lambda _: factory, *outer)


def _in_script(name):
    """The class as a script would have it, in __main__."""
    return _built(lambda _: runpy.run_path(frozen.__file__, run_name="__main__")[name])


def _registered(env, *classes):
    def factory_in(folder):
        for cls in classes:
            ringstep.register_state(cls, save=cls.save, load=cls.load)
        return env

    return _built(factory_in)


def _captured_arrays(folder):
    return functools.partial(frozen.Given, frozen.table(5000), np.zeros(2048))


def _memmap(folder):
    np.save(folder / "table.npy", frozen.table(5000))
    return functools.partial(frozen.Given, np.load(folder / "table.npy", "r"), np.zeros(64))


def _frame_of_pandas_2(rows):
    """The data that the saved env was given. pandas 3 has another unit and order by default."""
    frame = frozen.frame(rows)
    return type(frame)(frozen.table(rows), frame.index.as_unit("ns"), frame.columns, copy=False)


def _tensors(folder):
    import torch

    return functools.partial(frozen.Tensors, torch.tensor(frozen.table(5000)))


def _monitor(folder, num_workers):
    from stable_baselines3.common.env_util import make_vec_env

    from ringstep.sb3 import ShmVecEnv

    return make_vec_env(
        "Pendulum-v1",
        2,
        seed=0,
        monitor_dir=str(folder),
        env_kwargs={"max_episode_steps": 6},
        vec_env_cls=ShmVecEnv,
        vec_env_kwargs={"num_workers": num_workers},
    ).as_gymnasium()


def _spread(folder, num_workers):
    from mpe2.simple_spread.simple_spread import parallel_env

    from ringstep.pettingzoo import ParallelVectorEnv

    factory = functools.partial(parallel_env, max_cycles=6)
    return ParallelVectorEnv([factory] * 2, num_workers=num_workers)


def _own_model(folder, num_workers):
    (path := folder / "hopper.xml").write_bytes(frozen.HOPPER.encode())
    return _by_id("ringstep/Hopper-v5", xml_file=str(path)).open(folder, num_workers)


def _briefly(name, **keywords):
    return _by_id(name, 3, **keywords).but(**_BRIEF)


_BRIEF = {"limit": 3, "lead_up": _lead_up_briefly, "step": _step, "workers": (0, 1)}
_BY_VALUE = frozen.by_value()  # Once, since version 1 refuses two classes of one name.
_NATIVE = ("Acrobot-v1", "CartPole-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1")
_MUJOCO = ("Ant-v5", "HalfCheetah-v5", "Hopper-v5", "Humanoid-v5", "Walker2d-v5")
_STACKED = [
    functools.partial(wrappers.FrameStackObservation, stack_size=2),
    wrappers.NormalizeReward,
]
_STICKY = functools.partial(wrappers.StickyAction, repeat_action_probability=0.5)
CASES = {
    **{f"native-{name}": _briefly(f"ringstep/{name}") for name in _NATIVE},
    "native-Quadrotor-v0": _briefly("ringstep/Quadrotor-v0"),
    "native-float32": _briefly("ringstep/CartPole-v1", precision="float32"),
    "native-Probe-v0": _made("ringstep/Probe-v0").but(**_BRIEF),
    **{f"native-{name}": _briefly(f"ringstep/{name}") for name in _MUJOCO},
    "python-CartPole-v1": _briefly("CartPole-v1", wrappers=_STACKED),
    "python-Replay": _briefly("Pendulum-v1", wrappers=[ringstep.Replay]),
    "python-InvertedPendulum-v5": _briefly("InvertedPendulum-v5"),
    **{
        f"{kind}-{mode}": _by_id(f"{prefix}CartPole-v1", autoreset_mode=mode)
        for kind, prefix in [("native", "ringstep/"), ("python", "")]
        for mode in ("NextStep", "SameStep", "Disabled")
    },
    "native-xml_file": Case(_own_model),
    "native-corridor": _made(BUILD / f"lib/libcorridor{SO}", length=2).but(saved_ids=(1, 0)),
    "python-NativeEnv": _of(functools.partial(gym.make, "ringstep:ringstep/CartPole-v1")),
    "python-objects": _of(frozen.Objects),
    "python-sets": _of(frozen.Sets),
    "python-arrays": _of(frozen.Arrays),
    "python-generators": _of(frozen.Generators),
    "python-code": _of(frozen.Code),
    "python-sentinel": _of(frozen.marked),
    "python-local-class": _of(frozen.local_class),
    "python-by-value": _of(_BY_VALUE),
    "python-by-value-in-caller": _of(_BY_VALUE).but(workers=(0, 1)),
    # A worker's copy of a class with __slots__ has a __dict__, which the caller's class lacks.
    "python-script-objects": _in_script("Objects").but(workers=(1,)),
    "python-script-code": _in_script("Code"),
    "python-kept": _built(lambda folder: functools.partial(frozen.Kept, folder)),
    "python-captured-arrays": _built(_captured_arrays),
    "python-memmap": _built(_memmap),
    "python-pandas": _of(lambda: frozen.Market(frozen.frame(40))),
    "python-pandas-captured": _built(
        lambda _: functools.partial(frozen.Market, _frame_of_pandas_2(2100))
    ),
    "python-tensors": _built(_tensors),
    "python-mujoco-views": _of(frozen.Ball),
    "python-mujoco-edited": _by_id("InvertedPendulum-v5").but(
        lead_up=functools.partial(_lead_up, edit=frozen.edit_pendulum)
    ),
    "python-registered-env": _registered(frozen.Registered, frozen.Registered),
    "python-registered-parts": _registered(frozen.HoldsRegistered, frozen.Tally, frozen.Memory),
    "python-Replay-unsavable": _of(frozen.Unsavable, ringstep.Replay, _STICKY),
    "python-Monitor": Case(_monitor),
    "python-mpe2": Case(_spread),
    "python-Replay-Box2D": _by_id("LunarLander-v3", 12, wrappers=[ringstep.Replay]).but(heavy=True),
    "python-MiniGrid": _by_id("minigrid:MiniGrid-Dynamic-Obstacles-8x8-v0").but(heavy=True),
    # After 30 steps, env 0 is about to repeat a move.
    "python-Atari": _by_id(
        "ale_py:ALE/Boxing-v5",
        30,
        obs_type="grayscale",
        frameskip=1,
        repeat_action_probability=0.8,
    ).but(heavy=True),
}


def _leaves(name, value):
    """Plain arrays, by name. An episode's duration, "t", is no state."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key in value.keys() - {"t", "_t"}:
            yield from _leaves(f"{name}.{key}", value[key])
    elif value is not None:
        yield name, np.array(value)


def go_on(case, envs, start):
    """The observations `start`, and the results of steps through two episodes and of a reset."""
    found = collections.defaultdict(list)

    def note(**results):
        for name, value in results.items():
            for path, leaf in _leaves(name, value):
                found[path].append(leaf)

    note(start=start)
    for step in range(case.limit, 3 * case.limit + 3):
        observations, rewards, terminated, truncated, infos = case.step(envs, step)
        note(observations=observations, rewards=rewards, infos=infos)
        note(terminated=terminated, truncated=truncated)
        if envs.metadata["autoreset_mode"].value == "Disabled" and any(terminated | truncated):
            note(resets=envs.reset(options={"reset_mask": terminated | truncated})[0])
    note(resets=envs.reset()[0])
    return {name: np.stack(found[name]) for name in sorted(found)}


def _write(case, path):
    """The recording comes from envs that were never restored."""
    with tempfile.TemporaryDirectory() as folder, case.open(Path(folder), case.workers[0]) as envs:
        latest = case.lead_up(envs, case.limit)
        if not path.exists():
            envs.snapshot(case.saved_ids).save(path)
        np.savez_compressed(path.with_suffix(".npz"), **go_on(case, envs, latest))


if __name__ == "__main__":
    for name, case in CASES.items():
        if not Path(sys.argv[1], f"{name}.npz").exists():
            _write(case, Path(sys.argv[1], f"{name}.snapshot"))
