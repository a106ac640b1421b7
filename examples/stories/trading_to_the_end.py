"""Sixteen episodes of unequal length, each run to its end and then plotted.

Needs gym-anytrading and sb3-contrib. The argument, if any, is a directory for the plots.
"""

import functools
import sys
from typing import Any

import gym_anytrading
import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C

from ringstep.sb3 import ShmVecEnv

gym.register_envs(gym_anytrading)

make_stocks = functools.partial(gym.make, "stocks-v0", window_size=10, disable_env_checker=True)
LENGTHS = [20 + 3 * index for index in range(16)]
ENV_FNS = [
    functools.partial(make_stocks, frame_bound=(start, start + length + 1))
    for start, length in zip(range(50, 1650, 100), LENGTHS, strict=True)
]


def train(venv: ShmVecEnv) -> RecurrentPPO:
    a2c = A2C("MlpPolicy", venv, seed=0)
    recurrent = RecurrentPPO(
        "MlpLstmPolicy",
        venv,
        n_steps=40,
        n_epochs=1,
        policy_kwargs={"lstm_hidden_size": 16},
        seed=0,
    )
    for model in (a2c, recurrent):
        before = model.policy.parameters_to_vector()
        assert not np.array_equal(model.learn(1280).policy.parameters_to_vector(), before)
    return recurrent


def trade(venv: ShmVecEnv, model: RecurrentPPO) -> list[Any]:
    """Runs one episode in each env. Returns each step's actions, rewards and infos."""
    observations, state = venv.reset(), None
    done = np.zeros(venv.num_envs, bool)
    steps = []
    while not done.all():
        actions, state = model.predict(observations, state)
        observations, rewards, done, infos = venv.step(actions)
        steps.append((actions, rewards, infos))
    assert len(steps) == max(LENGTHS)
    return steps


def compare_with_plain_envs(venv: ShmVecEnv, steps: list[Any]) -> None:
    reward_types = set()
    for index, history in enumerate(venv.get_attr("history")):
        env = ENV_FNS[index]()
        env.reset()
        for actions, rewards, infos in steps[: LENGTHS[index]]:
            _, reward, _, _, info = env.step(actions[index])
            reward_types.add(type(reward))
            assert rewards[index] == reward
            for key, value in info.items():
                assert infos[index][key] == value and type(infos[index][key]) is type(value)
        assert history == env.get_wrapper_attr("history")
        assert not any(rewards[index] for _, rewards, _ in steps[LENGTHS[index] :])
    assert reward_types == {int, np.float32}


def draw(env: gym.Env[Any, Any]) -> Figure:
    """Runs in a worker, where the env and its history are."""
    plt.switch_backend("Agg")
    figure = plt.figure()
    env.get_wrapper_attr("render_all")()
    plt.close(figure)
    return figure


def plot(venv: ShmVecEnv) -> list[Figure]:
    figures = venv.apply(draw)
    for figure, length in zip(figures, LENGTHS, strict=True):
        _prices, short, long = figure.axes[0].lines
        assert len(short.get_xdata()) + len(long.get_xdata()) == length + 1
    return figures


def batch_infos(venv: ShmVecEnv, steps: list[Any]) -> None:
    """Gymnasium's infos have one array for each key, which must hold every env's type."""
    envs = venv.as_gymnasium("Disabled")
    envs.reset()
    for actions, _, expected in steps[: min(LENGTHS)]:
        infos = envs.step(actions)[4]
        for key in ("total_reward", "total_profit", "position"):
            assert list(infos[key]) == [info[key] for info in expected]


if __name__ == "__main__":
    with ShmVecEnv(ENV_FNS) as training:
        trader = train(training)
    with ShmVecEnv(ENV_FNS, autoreset_mode="Disabled") as testing:
        record = trade(testing, trader)
        compare_with_plain_envs(testing, record)
        plots = plot(testing)
        batch_infos(testing, record)
    for directory in sys.argv[1:]:
        for number, each in enumerate(plots):
            each.savefig(f"{directory}/env-{number}.png", dpi=60)
    print(f"{len(plots)} whole episodes were drawn")
