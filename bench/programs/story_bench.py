"""Two costs that a step rate does not show: starting a pool, and an info with huge objects."""

import argparse
import functools
import json
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import ringstep

STORIES = Path(__file__).resolve().parents[2] / "examples" / "stories"

# SubprocVecEnv's workers run the caller's script again, and so import SB3 as the script does. That
# is what users have, so each start is measured in a script of that shape, in a fresh interpreter.
START_SCRIPT = Path(__file__).resolve().with_name("start_once.py")


def _start_once(vec_env: str, num_envs: int) -> dict[str, float]:
    command = [sys.executable, str(START_SCRIPT), vec_env, str(num_envs)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    figures: dict[str, float] = json.loads(output.splitlines()[-1])
    return figures


def start_up(num_envs: int = 16, repeats: int = 3) -> dict[str, Any]:
    """CartPoles through make_vec_env, up to the first reset. Medians of alternating runs."""
    runs: dict[str, list[dict[str, float]]] = {"ShmVecEnv": [], "SubprocVecEnv": []}
    for _ in range(repeats):
        for name, figures in runs.items():
            figures.append(_start_once(name, num_envs))
    medians = {
        name: {key: statistics.median(run[key] for run in figures) for key in figures[0]}
        for name, figures in runs.items()
    }
    ours, theirs = medians["ShmVecEnv"], medians["SubprocVecEnv"]
    return {
        "num_envs": num_envs,
        "repeats": repeats,
        **medians,
        "time_ratio": ours["seconds"] / theirs["seconds"],
        "memory_ratio": ours["pss_bytes"] / theirs["pss_bytes"],
    }


def opaque_info(num_envs: int = 4, repeats: int = 50) -> dict[str, Any]:
    """Step 10 of the PyBaMM env, with its info and with an empty one, by turns in one pool."""
    if str(STORIES) not in sys.path:
        sys.path.append(str(STORIES))
    from battery_env import Battery

    from ringstep.sb3 import ShmVecEnv

    seconds: dict[bool, list[float]] = {True: [], False: []}
    actions = np.full(num_envs, 2.0, np.float32)
    factory = functools.partial(Battery, capacity=5.0)
    with warnings.catch_warnings(), ShmVecEnv([factory] * num_envs) as venv:
        warnings.filterwarnings("ignore", ".*arrives as a ringstep.Remote")
        for full_info in [True, False] * (repeats + 1):
            venv.set_attr("full_info", full_info)
            venv.reset()
            for _ in range(10):
                start = time.perf_counter()
                infos = venv.step(actions)[3]
                elapsed = time.perf_counter() - start
            assert isinstance(infos[0].get("solutions"), ringstep.Remote) == full_info
            seconds[full_info].append(elapsed)
    # The first episode of each kind only warms up.
    full, empty = (statistics.median(seconds[kind][1:]) for kind in (True, False))
    return {
        "num_envs": num_envs,
        "repeats": repeats,
        "real_info_seconds": full,
        "empty_info_seconds": empty,
        "ratio": full / empty,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    sizes = {"num_envs": 1, "repeats": 1} if parser.parse_args().quick else {}
    print(
        json.dumps({"start_up": start_up(**sizes), "opaque_info": opaque_info(**sizes)}, indent=2)
    )
