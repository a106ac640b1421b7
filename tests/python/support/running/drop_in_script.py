"""A script, run as `drop_in_script.py PACKAGE START_METHOD FOLDER DAEMON`, with no close."""

import dataclasses
import enum
import importlib
import sys
from pathlib import Path

import gymnasium as gym

SETTINGS = {"level": "imported"}


class Phase(enum.Enum):
    EARLY = 1


@dataclasses.dataclass
class Report:
    level: str


class Scripted(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.used = True
        return 0, {"report": Report(SETTINGS["level"]), "phase": Phase.EARLY}

    def is_early(self, phase):
        return phase is Phase.EARLY

    def close(self):
        if hasattr(self, "used"):
            Path(sys.argv[3], "closed").touch()


if __name__ == "__main__":
    package, method, _, daemon = sys.argv[1:]
    SETTINGS["level"] = "changed"
    cls = importlib.import_module(package).AsyncVectorEnv
    envs = cls([Scripted], context=method, daemon=daemon == "True")
    infos = envs.reset()[1]
    assert type(infos["report"][0]) is Report and infos["phase"][0] is Phase.EARLY
    assert envs.call("is_early", Phase.EARLY) == (True,)
    print(infos["report"][0].level, envs.processes[0].pid)
