"""Envs of the old `gym` package get shimmy's wrappers in their workers, as under SB3's classes."""

import sys

import numpy as np
import pytest

import tensortrade_environment
from compare import assert_same
from ringstep.sb3 import ShmVecEnv

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(900)]


@pytest.fixture(autouse=True)
def workers_find_old_gym(monkeypatch):
    tensortrade_environment.install()
    monkeypatch.setattr(sys, "path", [*sys.path, str(tensortrade_environment.PACKAGES)])


def factory_of(version, shimmy=True):
    def make():
        import gym

        class V21(gym.Env):
            observation_space = gym.spaces.Box(0, 99, (1,))
            action_space = gym.spaces.Discrete(2)

            def seed(self, seed=None):
                self.start = seed

            def reset(self):
                return np.float32([self.start])

            def step(self, action):
                return np.float32([50]), 1.0, True, {"TimeLimit.truncated": bool(action)}

        class V26(V21):
            render_mode = None

            def reset(self, seed=None, options=None):
                self.start = self.start if seed is None else seed
                return super().reset(), {}

            def step(self, action):
                return np.float32([50]), 1.0, not action, bool(action), {}

        if not shimmy:
            sys.modules["shimmy"] = None
        return V21() if version == 21 else V26()

    return make


def test_both_old_interfaces_are_converted_with_a_warning(capfd):
    with ShmVecEnv([factory_of(21), factory_of(26)], num_workers=1) as venv:
        assert "You provided an OpenAI Gym environment" in capfd.readouterr().err
        names = venv.apply(lambda env: type(env).__name__)
        assert names == ["GymV21CompatibilityV0", "GymV26CompatibilityV0"]
        venv.seed(7)
        assert_same(venv.reset(), np.float32([[7], [8]]))
        for action in (0, 1):
            observations, rewards, dones, infos = venv.step(np.full(2, action))
            assert observations.tolist() == [[7], [8]] and rewards.all() and dones.all()
            ending = {"TimeLimit.truncated": bool(action), "terminal_observation": np.float32([50])}
            assert_same(infos, [ending, ending])


def test_without_shimmy_it_is_an_import_error():
    with pytest.raises(ImportError, match="Missing shimmy"):
        ShmVecEnv([factory_of(21, shimmy=False)])


def test_one_old_env_is_refused_twice_although_each_gets_its_own_adapter():
    make = factory_of(21)

    def cached():
        return vars(sys).setdefault("the_only_env", make())

    with pytest.raises(ValueError, match=r"env 1.*very object"):
        ShmVecEnv([cached, cached], num_workers=1)
