"""The pools whose snapshots are kept in tests/python/snapshots, for each version of the format.

`stored_snapshots.py <directory>` writes those that it lacks. Never write one again, or change
what leads up to it.
"""

import functools
import sys
from pathlib import Path

import numpy as np
from gymnasium import wrappers

import ringstep

_open = functools.partial(ringstep.make_vec, num_envs=2, num_workers=0, max_episode_steps=3)
_NATIVE = ("Acrobot-v1", "CartPole-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1")
_MUJOCO = ("Ant-v5", "HalfCheetah-v5", "Hopper-v5", "Humanoid-v5", "Walker2d-v5")
_STACKED = [
    functools.partial(wrappers.FrameStackObservation, stack_size=2),
    wrappers.NormalizeReward,
]
POOLS = {
    **{f"native-{name}": functools.partial(_open, f"ringstep/{name}") for name in _NATIVE},
    "native-Quadrotor-v0": functools.partial(_open, "ringstep/Quadrotor-v0"),
    "native-float32": functools.partial(_open, "ringstep/CartPole-v1", precision="float32"),
    "native-Probe-v0": functools.partial(ringstep.make_vec, "ringstep/Probe-v0", 2, num_workers=0),
    **{f"native-{name}": functools.partial(_open, f"ringstep/{name}") for name in _MUJOCO},
    "python-CartPole-v1": functools.partial(_open, "CartPole-v1", wrappers=_STACKED),
    "python-Replay": functools.partial(_open, "Pendulum-v1", wrappers=[ringstep.Replay]),
    "python-InvertedPendulum-v5": functools.partial(_open, "InvertedPendulum-v5"),
}


def _step(envs):
    return envs.step(np.ones(envs.action_space.shape, envs.action_space.dtype))


def lead_up(envs):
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


def go_on(envs):
    return [np.column_stack([each.reshape(2, -1) for each in _step(envs)[:4]]) for _ in range(9)]


def assert_close(actual, expected):
    """Another machine's sine may differ in its last bit from that of the one that saved a file."""
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-7)


if __name__ == "__main__":
    for name, make in POOLS.items():
        if not (path := Path(sys.argv[1], f"{name}.snapshot")).exists():
            with make() as envs:
                lead_up(envs)
                envs.snapshot().save(path)
