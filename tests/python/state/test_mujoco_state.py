"""MuJoCo's data and edited models are loaded in place."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest

from compare import assert_same
from facts import naming
from state_envs import Holder, assert_restores, play, transfer

pytestmark = pytest.mark.filterwarnings("ignore:.*is out of date")

TASKS = [
    each.id
    for each in gym.registry.values()
    if "envs.mujoco" in str(each.entry_point) and each.version >= 4 and each.id != "Pusher-v4"
]
BALL = """<mujoco><asset><hfield name="h" nrow="128" ncol="128" size="1 1 1 1"/></asset><worldbody>
<geom type="plane" size="1 1 1"/><body name="ball" pos="0 0 .09"><freejoint/><geom size=".1"/>{}
</body></worldbody></mujoco>"""


def ball(act=None, more=""):
    model = mujoco.MjModel.from_xml_string(BALL.format(more))
    return Holder(act, model=model, data=mujoco.MjData(model))


@pytest.mark.parametrize(
    "name",
    [each if "v5" in each else pytest.param(each, marks=pytest.mark.heavy) for each in TASKS],
)
def test_every_task(name):
    assert_restores(lambda: gym.make(name), before=24, after=6)


def test_edits_of_the_model_are_loaded_and_the_targets_own_undone():
    env, target = ball(), ball()
    model, masses = target.model, target.model.body_mass
    env.model.body_mass[1], env.model.opt.timestep, env.model.opt.gravity[2] = 7, 0.01, -1
    env.model.hfield_data[5000] = 0.5
    model.geom_friction[:] = 9
    transfer(env, target)
    assert target.model is model
    assert (masses[1], model.opt.timestep, model.opt.gravity[2]) == (7, 0.01, -1)
    assert model.hfield_data[5000] == 0.5
    assert_same(model.geom_friction, env.model.geom_friction)


def test_contacts_and_constraints_of_the_last_step_are_there():
    def second_half_first(env):  # as dm_control steps
        seen = env.data.contact.dist.copy(), env.data.efc_J.copy()
        if env.data.ncon:
            mujoco.mj_step2(env.model, env.data)
        mujoco.mj_step1(env.model, env.data)
        assert env.data.ncon
        return seen, env.data.qpos.copy(), env.data.time

    assert_restores(lambda: ball(second_half_first))


def test_views_of_the_data_stay_views():
    def make():
        env = ball(lambda env: mujoco.mj_step(env.model, env.data))
        env.height, env.gravity = env.data.qpos[2:3], env.model.opt.gravity
        env.body = env.data.body("ball")
        return env

    play(env := make(), [0] * 3)
    target = transfer(transfer(env, make()), make())
    play(target, [0])
    assert target.height[0] == target.data.qpos[2] != env.height[0]
    assert np.shares_memory(target.gravity, target.model.opt.gravity)
    assert np.shares_memory(target.body.xpos, target.data.xpos)


def test_another_structure_is_refused():
    with pytest.raises(ValueError, match=naming("Holder.model", "bodies")):
        transfer(ball(), ball(more='<geom size=".2"/>'))
