"""Envs that write files."""

import csv
import gzip
import logging
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym


class Writer(gym.Env):
    """Writes each action down in its own way."""

    observation_space = action_space = gym.spaces.Discrete(100)

    def __init__(self, folder):
        self.folder, self.steps = Path(folder), 0
        self.log = self.folder / "log.csv"
        self.begin()

    def begin(self):
        pass

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.write(int(action))
        self.steps += 1
        return 0, 0.0, False, False, {}


class OpenLog(Writer):
    def begin(self):
        self.file = self.log.open("w", newline="")
        self.rows = csv.writer(self.file)
        self.rows.writerow(["action"])

    def write(self, action):
        self.rows.writerow([action])
        self.file.flush()


class ReopenedLog(Writer):
    def begin(self):
        self.log.write_text("action\n")

    def write(self, action):
        with self.log.open("a") as file:
            print(action, file=file)


class RemovedLog(ReopenedLog):
    def begin(self):
        self.log.unlink(missing_ok=True)
        self.write("action")


class ClearedFolder(ReopenedLog):
    def begin(self):
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        super().begin()


class Logged(Writer):
    def begin(self):
        self.logger = logging.Logger("own")
        self.logger.addHandler(logging.FileHandler(self.log, "w"))
        self.write("action")

    def write(self, action):
        self.logger.error(action)


class DatedLog(OpenLog):
    def begin(self):
        super().begin()
        self.write(f"# began at {time.time_ns()}")


class Numbered(Writer):
    def write(self, action):
        (self.folder / f"{self.steps}.txt").write_text(str(action))


class Renamed(Writer):
    def write(self, action):
        (self.folder / "part").write_text(str(action))
        os.replace(self.folder / "part", self.folder / f"{self.steps}.txt")


class ByAProgram(Writer):
    def write(self, action):
        code = f"import sys; open(sys.argv[1], 'w').write('{action}')"
        command = [sys.executable, "-IS", "-c", code, f"{self.steps}.txt"]
        subprocess.run(command, cwd=self.folder, check=True)


class Compressed(Writer):
    def begin(self):
        self.file = gzip.open(self.folder / "log.gz", "wt")  # noqa: SIM115

    def write(self, action):
        print(action, file=self.file, flush=True)


class ReadsBack(ReopenedLog):
    def begin(self):
        super().begin()
        (self.folder / "model.xml").write_text("<model/>")
        (self.folder / "pid").write_text(str(os.getpid()))

    def read(self, name):
        return (self.folder / name).read_text()
