"""A simulator with a huge info, a scalar action and a default for `options`. Needs PyBaMM."""

import functools
from typing import Any
from unittest import mock

import numpy as np
from battery_env import DISCHARGED, Battery, observation_of, pybamm
from gymnasium.vector import SyncVectorEnv
from stable_baselines3 import TD3
from stable_baselines3.common.vec_env import DummyVecEnv

import ringstep
from ringstep.sb3 import ShmVecEnv, as_sb3

CAPACITIES = [0.11, 0.21, 0.41, 0.41]
TWO_AMPERES = np.full(4, 2.0, np.float32)


def watch_pickling(env: Battery) -> None:
    """From now on, this worker counts the solutions that it pickles."""
    pybamm.Solution.__reduce_ex__ = mock.create_autospec(
        lambda self, protocol: None, side_effect=object.__reduce_ex__
    )


def solutions_pickled(env: Battery) -> int:
    return int(pybamm.Solution.__reduce_ex__.call_count)


def fetch_from_an_info(venv: ShmVecEnv) -> None:
    venv.apply(watch_pickling)
    venv.reset()
    for _ in range(10):
        observations, _, _, infos = venv.step(TWO_AMPERES)
    assert venv.apply(solutions_pickled) == [0] * 4

    print(infos[3]["solutions"])
    solutions = infos[3]["solutions"].fetch()
    assert len(solutions) == 11 <= venv.apply(solutions_pickled)[3]
    for key, value in observation_of(solutions[-1]).items():
        assert observations[key][3] == np.float32(value)


def train(venv: ShmVecEnv) -> TD3:
    model = TD3(
        "MultiInputPolicy",
        venv,
        buffer_size=1000,
        learning_starts=40,
        batch_size=32,
        policy_kwargs={"net_arch": [32]},
        seed=0,
    )
    before = model.policy.parameters_to_vector()
    assert not np.array_equal(model.learn(160).policy.parameters_to_vector(), before)
    return model


def collect_episodes(venv: ShmVecEnv, model: TD3) -> None:
    def policy(observations: dict[str, Any]) -> Any:
        return model.predict(observations, deterministic=True)[0]

    episodes = ringstep.run_episodes(venv, policy, episodes=8)
    print("lengths of the episodes:", [len(episode) for episode in episodes])
    # Env 0 ends several episodes while env 3 runs one, and still gives only two.
    assert [episode.env_id for episode in episodes] == [0, 0, 1, 1, 2, 2, 3, 3]
    assert len(episodes[0]) < len(episodes[-1])
    for episode in episodes:
        drawn = episode.observations[DISCHARGED][:, 0]
        assert episode.terminated and len(drawn) == len(episode) + 1
        assert abs(drawn[0]) < 1e-6 and drawn[-2] < CAPACITIES[episode.env_id] <= drawn[-1]


def convert(venv: ShmVecEnv) -> None:
    """SB3 leaves `options` out of a reset and Gymnasium passes None, so their cells differ."""
    dummy = DummyVecEnv([Battery])
    dummy.reset()
    _, from_gymnasium = SyncVectorEnv([Battery]).reset()

    # `obs, info = venv.reset()` would unpack keys. Convert, to have what Gymnasium returns.
    envs = venv.as_gymnasium()
    observations, infos = envs.reset()
    assert observations in envs.observation_space
    assert infos["thermal"][0] == from_gymnasium["thermal"][0] == "isothermal"

    again = as_sb3(envs)
    assert list(again.reset()) == list(again.observation_space)
    assert again.reset_infos[0] == dummy.reset_infos[0] == {"thermal": "lumped"}

    env = venv.as_single(2)
    observation, info = env.reset(options=Battery.WITH_HEAT)
    assert observation in env.observation_space and info == {"thermal": "lumped"}
    _, _, terminated, truncated, info = env.step(np.float32(3))
    assert not terminated and not truncated and len(info["solutions"].fetch()) == 2
    print("each class resets the env as the one that it replaces")


if __name__ == "__main__":
    with ShmVecEnv([functools.partial(Battery, each) for each in CAPACITIES]) as batteries:
        fetch_from_an_info(batteries)
        collect_episodes(batteries, train(batteries))
        convert(batteries)
