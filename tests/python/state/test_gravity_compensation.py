"""A restore brings back whether MuJoCo compensates gravity, which a read-only count may decide."""

import mujoco
import pytest

from other_releases import python_with
from state_envs import Holder, transfer

XML = """
<mujoco><worldbody><body gravcomp="{}"><freejoint/><geom size="1"/></body></worldbody></mujoco>
"""


def make(gravcomp):
    model = mujoco.MjModel.from_xml_string(XML.format(gravcomp))
    return Holder(model=model, data=mujoco.MjData(model))


@pytest.mark.parametrize("built", [0, 1])
@pytest.mark.parametrize("recomputed", ["saved", "target"])
def test_an_edit_acts_as_in_the_saved_env(built, recomputed):
    envs = {"saved": make(built), "target": make(built)}
    for env in envs.values():
        env.model.body_gravcomp[1] = 1 - built
    mujoco.mj_setConst(envs[recomputed].model, envs[recomputed].data)
    envs["saved"].model.body_mass[1] *= 2  # What follows from it must stay as it was.
    transfer(*envs.values())
    found = []
    for env in envs.values():
        mujoco.mj_step(env.model, env.data)
        found.append((env.data.qvel.tolist(), env.model.body_subtreemass.tolist()))
    assert found[0] == found[1]


@pytest.mark.heavy
def test_the_same_under_a_mujoco_without_the_flag(tmp_path):
    python = python_with("mujoco-gravcomp", tmp_path)
    python("-c", "import mujoco; assert not hasattr(mujoco.MjModel, 'flg_gravcomp')")
    assert " passed" in python(
        "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "edit"
    )
