"""The built-in native envs, and their ids in Gymnasium's registry."""

from typing import NamedTuple

from gymnasium.envs.registration import EnvSpec, registry

ENTRY_POINT = "ringstep:NativeEnv"


class BuiltIn(NamedTuple):
    max_episode_steps: int | None
    reward_threshold: float | None = None


BUILT_IN = {
    "ringstep/Acrobot-v1": BuiltIn(500, -100.0),
    "ringstep/CartPole-v1": BuiltIn(500, 475.0),
    "ringstep/MountainCar-v0": BuiltIn(200, -110.0),
    "ringstep/MountainCarContinuous-v0": BuiltIn(999, 90.0),
    "ringstep/Pendulum-v1": BuiltIn(200),
    "ringstep/Ant-v5": BuiltIn(1000, 6000.0),
    "ringstep/HalfCheetah-v5": BuiltIn(1000, 4800.0),
    "ringstep/Hopper-v5": BuiltIn(1000, 3800.0),
    "ringstep/Humanoid-v5": BuiltIn(1000),
    "ringstep/Walker2d-v5": BuiltIn(1000),
    "ringstep/Quadrotor-v0": BuiltIn(10_000),
    "ringstep/Probe-v0": BuiltIn(None),
}


def time_limit(env: object) -> int | None:
    """None for an env that has no limit, or is not built in."""
    return BUILT_IN[env].max_episode_steps if isinstance(env, str) and env in BUILT_IN else None


def spec_of(env_id: str) -> EnvSpec:
    """Users store specs, so the two entry points and the keyword `env` never change."""
    return EnvSpec(
        env_id,
        entry_point=ENTRY_POINT,
        vector_entry_point="ringstep:make_vec",
        max_episode_steps=BUILT_IN[env_id].max_episode_steps,
        reward_threshold=BUILT_IN[env_id].reward_threshold,
        kwargs={"env": env_id},
    )


def register() -> None:
    """gym.register would rename the ids if ringstep were imported inside gym.namespace()."""
    for env_id in BUILT_IN:
        registry.setdefault(env_id, spec_of(env_id))
