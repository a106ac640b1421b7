"""Comparing a ShmVecEnv with SB3's own DummyVecEnv."""

import numpy as np

from compare import assert_same


def without_clock(step):
    """A step's results, less the wall-clock time that monitors report."""
    for info in step[3]:
        info.get("episode", {}).pop("t", None)
    return step


def assert_same_run(ours, theirs, steps=40):
    """Results are compared only at the end, so that a reused buffer shows."""
    runs = []
    for venv in (ours, theirs):
        venv.seed(3)
        venv.action_space.seed(3)
        run = [venv.reset()]
        for _ in range(steps):
            actions = np.array([venv.action_space.sample() for _ in range(venv.num_envs)])
            run.append(without_clock(venv.step(actions)))
        runs.append(run)
    assert any(dones.any() for _, _, dones, _ in runs[1][1:])
    assert_same(*runs)
    return runs[0]


def trained_weights(model, steps):
    before = model.policy.parameters_to_vector()
    after = model.learn(steps).policy.parameters_to_vector()
    assert np.isfinite(after).all() and not np.array_equal(before, after)
    return after
