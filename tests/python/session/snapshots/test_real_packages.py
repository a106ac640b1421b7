"""The envs of other packages, restored in the same pool and in a new one."""

import functools
import os
import pickle
import sys
from pathlib import Path
from unittest import mock

import gymnasium as gym
import pytest

import ringstep
from compare import assert_same
from facts import naming
from other_releases import python_with
from ringstep.pettingzoo import ParallelVectorEnv
from snapshot_support import random_actions

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore")]
DM_CONTROL = [
    "reacher-easy",
    "finger-turn_hard",
    "manipulator-bring_ball",
    "point_mass-hard",
    "lqr-lqr_2_1",
    "quadruped-escape",
]


def assert_exact(open_pool, seen=lambda result: result, space=None, steps=8):
    """Returns the snapshot's size."""
    with open_pool() as source, open_pool() as target:
        actions = random_actions(space or source.action_space, steps)

        def go_on(envs):
            return list(
                map(seen, [*map(envs.step, actions), envs.reset(), *map(envs.step, actions)])
            )

        source.reset(seed=0)
        go_on(source)
        saved, expected = pickle.dumps(source.snapshot()), go_on(source)
        for each in target, source:
            each.restore(pickle.loads(saved))
            assert_same(go_on(each), expected)
        return len(saved)


def pool_of(name, **keywords):
    return functools.partial(ringstep.make_vec, name, 1, **keywords)


def dm_control_tasks():
    """`./dev test --dm-control` asks for all."""
    if "RINGSTEP_ALL_DM_CONTROL" not in os.environ:
        return DM_CONTROL
    from dm_control import suite

    return ["-".join(each) for each in suite.ALL_TASKS]


@pytest.mark.parametrize("task", dm_control_tasks())
def test_dm_control(task, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    # While shimmy's ids are registered, the workers of every pool import dm_control.
    with mock.patch.dict(gym.registry):
        from shimmy.registration import register_gymnasium_envs

        register_gymnasium_envs()  # The import does so only once.
        assert_exact(pool_of(f"shimmy:dm_control/{task}-v0"))


def test_mujoco_with_pixels(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    options = {"render_mode": "rgb_array", "width": 32, "height": 32}
    assert_exact(
        pool_of("Reacher-v5", wrappers=[gym.wrappers.AddRenderObservation], **options), steps=3
    )


def test_minigrid_with_images():
    from minigrid.wrappers import RGBImgObsWrapper

    assert_exact(
        pool_of(
            "minigrid:MiniGrid-Dynamic-Obstacles-5x5-v0", wrappers=[RGBImgObsWrapper], num_workers=0
        )
    )


@pytest.mark.parametrize("name", ["highway-fast-v0", "parking-v0", "intersection-v0"])
def test_highway_env(name):
    # The info of its reset has an action from a new, unseeded space, in two plain runs too.
    assert_exact(pool_of(f"highway_env:{name}", num_workers=0), lambda result: result[:-1], steps=4)


@pytest.mark.parametrize("name", ["stocks-v0", "forex-v0"])
def test_gym_anytrading(name):
    assert_exact(
        pool_of(f"gym_anytrading:{name}", num_workers=0, vector_kwargs={"opaque_info": "copy"})
    )


def test_cooperative_pong():
    from pettingzoo.butterfly.cooperative_pong.cooperative_pong import parallel_env

    space = gym.spaces.Dict({f"paddle_{at}": gym.spaces.MultiDiscrete([3]) for at in range(2)})
    assert_exact(functools.partial(ParallelVectorEnv, [parallel_env]), space=space, steps=30)


def test_miniworlds_maze_is_refused(monkeypatch):
    monkeypatch.setenv("PYGLET_HEADLESS", "True")
    with pool_of("miniworld:MiniWorld-MazeS2-v0")() as envs:
        envs.reset(seed=0)
        with pytest.raises(TypeError, match=naming("miniworld.miniworld", "ringstep.Replay")):
            envs.snapshot()
    assert_exact(
        pool_of("miniworld:MiniWorld-MazeS2-v0", wrappers=[ringstep.Replay]),
        lambda result: result[:-1],
        steps=3,
    )


def test_meta_world_is_exact_and_small(tmp_path):
    printed = python_with("meta-world", tmp_path)(Path(__file__), "reach-v3")
    assert int(printed.split()[-1]) < 1_000_000


if __name__ == "__main__":
    print(assert_exact(pool_of("metaworld:Meta-World/MT1", env_name=sys.argv[1], seed=0)))
