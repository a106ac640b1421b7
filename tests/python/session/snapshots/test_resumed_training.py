"""PPO under SB3's wrappers is killed and resumed, and a worker then crashes."""

import os
import subprocess
import sys

import pytest

from on_system import path_with_support

RUN = """
import hashlib, io, os, pickle, sys
import gymnasium as gym, numpy as np, torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecFrameStack, VecMonitor, VecNormalize
import faulty, ringstep
from ringstep.sb3 import ShmVecEnv

path, killed_at, crash_at = sys.argv[1], *map(int, sys.argv[2:])
torch.set_num_threads(1)


def make():  # Its statistics outlast episodes, so a replacement must start from the same ones.
    return gym.wrappers.NormalizeReward(gym.make("CartPole-v1"))


class Events(BaseCallback):
    def _on_rollout_start(self):
        if self.model.num_timesteps == 128:
            envs.env_method("set_wrapper_attr", "gravity", 4.0)  # a curriculum
        model.save(archive := io.BytesIO())
        generators = torch.get_rng_state(), np.random.get_state()
        with open(path, "wb") as file:
            pickle.dump((archive.getvalue(), generators, ringstep.snapshot(venv)), file)

    def _on_step(self):
        if self.num_timesteps == killed_at:
            faulty.kill(os.getpid())
        if self.num_timesteps == crash_at:
            faulty.kill(envs.worker_pids[1])
        return True


envs = ShmVecEnv([make] * 4, num_workers=2, max_restarts=1)
venv = VecNormalize(VecFrameStack(VecMonitor(envs), 2))
if os.path.exists(path):
    with open(path, "rb") as file:
        archive, generators, saved = pickle.load(file)
    model = PPO.load(io.BytesIO(archive), venv, device="cpu", force_reset=False)
    assert np.array_equal(ringstep.restore(venv, saved), model._last_obs)
    torch.set_rng_state(generators[0]), np.random.set_state(generators[1])
else:
    model = PPO("MlpPolicy", venv, n_steps=32, n_epochs=2, seed=0, device="cpu")
model.learn(640 - model.num_timesteps, Events(), reset_num_timesteps=False)
weights = hashlib.sha256(model.policy.parameters_to_vector()).hexdigest()
print(weights, envs.stats()["restarts"], envs.get_attr("gravity"))
"""


@pytest.mark.heavy
def test_it_ends_with_the_weights_of_a_run_with_the_same_crash_that_never_stopped(tmp_path):
    variables = os.environ | {"PYTHONPATH": path_with_support()}

    def run(name, killed_at, crash_at):
        command = [sys.executable, "-c", RUN, tmp_path / name, str(killed_at), str(crash_at)]
        return subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True).stdout

    unbroken = run("unbroken", -1, 340)
    assert unbroken.endswith(" 1 [4.0, 4.0, 4.0, 4.0]\n")
    assert run("broken", 300, 340) == ""
    assert run("broken", -1, 340) == unbroken
