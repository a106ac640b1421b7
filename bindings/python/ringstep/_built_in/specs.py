"""The built-in native envs, and their ids in Gymnasium's registry."""

from gymnasium.envs.registration import EnvSpec, registry

ENTRY_POINT = "ringstep:NativeEnv"

# Each env's max_episode_steps and reward_threshold.
BUILT_IN: dict[str, tuple[int | None, float | None]] = {
    "ringstep/Acrobot-v1": (500, -100.0),
    "ringstep/CartPole-v1": (500, 475.0),
    "ringstep/MountainCar-v0": (200, -110.0),
    "ringstep/MountainCarContinuous-v0": (999, 90.0),
    "ringstep/Pendulum-v1": (200, None),
    "ringstep/Ant-v5": (1000, 6000.0),
    "ringstep/HalfCheetah-v5": (1000, 4800.0),
    "ringstep/Hopper-v5": (1000, 3800.0),
    "ringstep/Humanoid-v5": (1000, None),
    "ringstep/Walker2d-v5": (1000, None),
    "ringstep/Quadrotor-v0": (10_000, None),
    "ringstep/Probe-v0": (None, None),
}


def time_limit(env: object) -> int | None:
    """None for an env that has no limit, or is not built in."""
    return spec_of(env).max_episode_steps if isinstance(env, str) and env in BUILT_IN else None


def spec_of(env_id: str) -> EnvSpec:
    """Users store specs, so the two entry points and the keyword `env` never change."""
    max_episode_steps, reward_threshold = BUILT_IN[env_id]
    return EnvSpec(
        env_id,
        entry_point=ENTRY_POINT,
        vector_entry_point="ringstep:make_vec",
        max_episode_steps=max_episode_steps,
        reward_threshold=reward_threshold,
        kwargs={"env": env_id},
    )


def register() -> None:
    """gym.register would rename the ids if ringstep were imported inside gym.namespace()."""
    for env_id in BUILT_IN:
        registry.setdefault(env_id, spec_of(env_id))
