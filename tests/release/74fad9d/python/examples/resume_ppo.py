"""Kills a PPO run, resumes it in a new process, and gets the weights of a run that never stopped.

Without arguments it shows all of that. With --checkpoint it is one run, which goes on from that
file if there is one.
"""

import argparse
import hashlib
import io
import os
import pickle
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE, Popen

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor

from ringstep.sb3 import ShmVecEnv


def save(model, path):
    """One file, renamed into place: a kill at any moment leaves a whole checkpoint, old or new."""
    archive = io.BytesIO()
    model.save(archive)  # with the optimizer, the step count and the last observations
    # PPO samples actions with PyTorch's global generator, and minibatches with NumPy's.
    generators = torch.get_rng_state(), np.random.get_state()
    with open(f"{path}.partial", "wb") as file:
        pickle.dump((archive.getvalue(), generators, model.env.snapshot()), file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)
    weights = hashlib.sha256(model.policy.parameters_to_vector()).hexdigest()
    print(f"step {model.num_timesteps} weights {weights}", flush=True)


def load(path, venv):
    archive, generators, snapshot = pickle.loads(path.read_bytes())
    model = PPO.load(io.BytesIO(archive), venv, device="cpu", force_reset=False)
    venv.restore(snapshot)  # Every env is back in the middle of its episode.
    torch.set_rng_state(generators[0])  # PPO.load seeds the generators, so these come after it.
    np.random.set_state(generators[1])
    return model


class SaveBetweenUpdates(BaseCallback):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def _on_rollout_start(self):
        # At any other callback in the loop, PPO holds steps that it has not yet trained on.
        save(self.model, self.path)

    def _on_step(self):
        return True


def train(path, steps, workers):
    torch.set_num_threads(1)  # The rounding of PyTorch's sums depends on the number of threads.
    with ShmVecEnv([lambda: Monitor(gym.make("CartPole-v1"))] * 8, num_workers=workers) as venv:
        if path.exists():
            model = load(path, venv)
        else:
            model = PPO("MlpPolicy", venv, n_steps=64, batch_size=128, seed=0, device="cpu")
        # Told not to reset, learn keeps the envs as they are, and takes the steps that are left.
        left = steps - model.num_timesteps
        model.learn(left, SaveBetweenUpdates(path), reset_num_timesteps=False)
        save(model, path)


def run(path, steps, workers, kill_at=None):
    """Trains in a new process, and returns the hash of the last weights that it saved."""
    command = [sys.executable, __file__, f"--checkpoint={path}", f"--steps={steps}"]
    saved, killed = [], False
    with Popen([*command, f"--workers={workers}"], stdout=PIPE, text=True) as child:
        for line in child.stdout:
            _, step, _, weights = line.split()
            saved.append(int(step))
            if kill_at is not None and saved[-1] >= kill_at:
                child.kill()  # The child has no chance to tidy up.
                killed = True
    end = "finished" if child.returncode == 0 else "killed" if killed else None
    if end is None or not saved:
        sys.exit(f"the {path.name} run failed, with status {child.returncode}")
    print(f"{path.name} run, num_workers={workers}: steps {saved[0]} to {saved[-1]}, {end}")
    return weights


def demonstrate(steps):
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as meanwhile:
        unbroken = meanwhile.submit(run, Path(folder, "unbroken"), steps, workers=1)
        run(Path(folder, "broken"), steps, workers=1, kill_at=steps // 3)
        resumed = run(Path(folder, "broken"), steps, workers=2)
    print(f"unbroken weights: {unbroken.result()}\nresumed weights:  {resumed}")
    if resumed != unbroken.result():
        sys.exit("the weights differ")
    print("the weights are the same, bit for bit")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20480, help="of all envs together")
    parser.add_argument("--checkpoint", type=Path, help="a pickle: give only a file that you trust")
    parser.add_argument("--workers", type=int, default=2, help="of a run with --checkpoint")
    args = parser.parse_args()
    if args.checkpoint:
        train(args.checkpoint, args.steps, args.workers)
    else:
        demonstrate(args.steps)
