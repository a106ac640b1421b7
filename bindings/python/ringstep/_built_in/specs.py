"""The built-in native envs, and their ids in Gymnasium's registry."""

from typing import Any, NamedTuple

from gymnasium.envs.registration import EnvSpec, registry

ENTRY_POINT = "ringstep:NativeEnv"


class Task(NamedTuple):
    """The defaults describe an env that is not built in."""

    time_limit: int | None = None
    reward_threshold: float | None = None
    drawn_by: str | None = None  # the Gymnasium env, under gymnasium.envs, that draws its frames
    fps: int | None = None  # None for one frame in each `dt`
    shown: tuple[str, ...] = ()  # the parameters that a frame shows, besides `state`
    model: str | None = None  # if it uses MuJoCo: its file, among Gymnasium's assets


_LINKS = ("LINK_LENGTH_1", "LINK_LENGTH_2")
_POLE = ("length", "x_threshold")
_HILL = ("min_position", "max_position", "goal_position")
BUILT_IN = {
    "ringstep/Acrobot-v1": Task(500, -100.0, "classic_control:AcrobotEnv", 15, _LINKS),
    "ringstep/CartPole-v1": Task(500, 475.0, "classic_control:CartPoleEnv", 50, _POLE),
    "ringstep/MountainCar-v0": Task(200, -110.0, "classic_control:MountainCarEnv", 30, _HILL),
    "ringstep/MountainCarContinuous-v0": Task(
        999, 90.0, "classic_control:Continuous_MountainCarEnv", 30, _HILL
    ),
    "ringstep/Pendulum-v1": Task(200, None, "classic_control:PendulumEnv", 30),
    "ringstep/Ant-v5": Task(1000, 6000.0, "mujoco.ant_v5:AntEnv", model="ant.xml"),
    "ringstep/HalfCheetah-v5": Task(
        1000, 4800.0, "mujoco.half_cheetah_v5:HalfCheetahEnv", model="half_cheetah.xml"
    ),
    "ringstep/Hopper-v5": Task(1000, 3800.0, "mujoco.hopper_v5:HopperEnv", model="hopper.xml"),
    "ringstep/Humanoid-v5": Task(
        1000, None, "mujoco.humanoid_v5:HumanoidEnv", model="humanoid.xml"
    ),
    "ringstep/Walker2d-v5": Task(
        1000, None, "mujoco.walker2d_v5:Walker2dEnv", model="walker2d_v5.xml"
    ),
    "ringstep/Quadrotor-v0": Task(10_000, shown=("arm_length",)),
    "ringstep/Probe-v0": Task(),
}

# Gymnasium's keywords for rendering a MuJoCo env.
CAMERA = (
    "default_camera_config",
    "width",
    "height",
    "camera_id",
    "camera_name",
    "max_geom",
    "visual_options",
)


def effective(keywords: dict[str, Any]) -> dict[str, Any]:
    """A MuJoCo env's keywords, without those of Gymnasium's that change no episode."""
    return {
        name: keywords[name] for name in keywords if name not in (*CAMERA, "disable_env_checker")
    }


def task_of(env: object) -> Task:
    return BUILT_IN[env] if isinstance(env, str) and env in BUILT_IN else Task()


def spec_of(env_id: str) -> EnvSpec:
    """Users store specs, so the two entry points and the keyword `env` never change."""
    return EnvSpec(
        env_id,
        entry_point=ENTRY_POINT,
        vector_entry_point="ringstep:make_vec",
        max_episode_steps=BUILT_IN[env_id].time_limit,
        reward_threshold=BUILT_IN[env_id].reward_threshold,
        kwargs={"env": env_id},
    )


def register() -> None:
    """gym.register would rename the ids if ringstep were imported inside gym.namespace()."""
    for env_id in BUILT_IN:
        registry.setdefault(env_id, spec_of(env_id))
