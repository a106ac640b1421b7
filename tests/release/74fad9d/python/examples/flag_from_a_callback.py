"""A callback sets a flag that the env, inside its Monitor, must see at its next reset."""

from typing import Any

import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

from ringstep.sb3 import ShmVecEnv


class ChangingCartPole(CartPoleEnv):
    """Unless it is frozen, each reset doubles the gravity."""

    def __init__(self) -> None:
        super().__init__()
        self.frozen = True

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if not self.frozen:
            self.gravity *= 2
        return super().reset(seed=seed, options=options)

    def weight(self, mass: float) -> float:
        return mass * self.gravity


class Thaw(BaseCallback):
    """Sets the flag at step 100, and counts each env's automatic resets from then on."""

    resets = 0

    def _on_step(self) -> bool:
        if self.n_calls == 100:
            assert self.training_env.get_attr("gravity") == [9.8, 9.8]
            self.training_env.set_attr("frozen", False)
        elif self.n_calls > 100:
            self.resets = self.resets + self.locals["dones"]
        return True


def train(venv: ShmVecEnv) -> None:
    thaw = Thaw()
    PPO("MlpPolicy", venv, n_steps=96, n_epochs=1, seed=0).learn(384, thaw)
    print("gravity after training:", venv.get_attr("gravity"))
    assert np.all(thaw.resets > 0)
    assert venv.get_attr("gravity") == list(9.8 * 2**thaw.resets)
    assert venv.apply(lambda monitor: "frozen" in vars(monitor)) == [False, False]


def use_proxies(venv: ShmVecEnv) -> None:
    venv.envs[1].unwrapped.frozen = True
    venv.envs[1].unwrapped.gravity = 3.0
    venv.reset()
    assert [env.unwrapped.frozen for env in venv.envs] == [False, True]
    assert venv.envs[1].unwrapped.weight(2.0) == 6.0
    assert venv.envs[1].get_total_steps() == 192  # the Monitor's own method


def mistype(venv: ShmVecEnv) -> None:
    workers = venv.worker_pids
    try:
        venv.get_attr("forzen")
    except AttributeError as error:
        print("AttributeError:", error)
    else:
        raise AssertionError("there is no such attribute")
    venv.step(np.array([0, 1]))
    assert venv.worker_pids == workers and venv.env_method("get_total_steps") == [193, 193]
    print("the pool steps on")


if __name__ == "__main__":
    with make_vec_env(ChangingCartPole, 2, vec_env_cls=ShmVecEnv) as cartpoles:
        train(cartpoles)
        use_proxies(cartpoles)
        mistype(cartpoles)
