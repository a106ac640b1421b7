"""Starts CartPoles as a training script does, and prints the cost. story_bench.py runs this."""

import json
import sys
import time

import psutil
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from ringstep.sb3 import ShmVecEnv

if __name__ == "__main__":
    vec_env_cls = {"ShmVecEnv": ShmVecEnv, "SubprocVecEnv": SubprocVecEnv}[sys.argv[1]]
    start = time.perf_counter()
    venv = make_vec_env("CartPole-v1", int(sys.argv[2]), vec_env_cls=vec_env_cls)
    venv.reset()
    seconds = time.perf_counter() - start
    # The proportional set size divides a shared page among its users; the resident size would count
    # PyTorch's libraries once for each worker.
    memory = [child.memory_full_info() for child in psutil.Process().children(recursive=True)]
    venv.close()
    figures = {
        "seconds": seconds,
        "processes": len(memory),
        "pss_bytes": sum(each.pss for each in memory),
        "rss_bytes": sum(each.rss for each in memory),
    }
    print(json.dumps(figures))
