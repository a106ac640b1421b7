"""`worker_timeout` counts only an env's own running time in one operation."""

import os
import signal
import subprocess
import sys
import time

import gymnasium as gym
import pytest

import ringstep
from facts import naming
from faulty import PATIENCE, kill
from on_system import QUICKEST

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
LIMIT = 1.5


class Slow(gym.Env):
    """Each operation takes as long as `seconds` says."""

    observation_space = action_space = gym.spaces.Discrete(2)
    seconds = 0

    def pause(self):
        time.sleep(self.seconds)

    def reset(self, *, seed=None, options=None):
        self.pause()
        return 0, {}

    def step(self, action):
        self.pause()
        return 0, 0.0, False, False, {}


def test_an_operation_that_is_repeated_has_the_whole_limit_each_time():
    options = {"autoreset_mode": "SameStep", "worker_timeout": LIMIT, "max_restarts": 5}
    with ringstep.ShmVectorEnv([Slow], **options) as envs:
        envs.reset()
        envs.set_attr("seconds", 0.55 * LIMIT)
        kill(envs.worker_pids[0])
        envs.step([0])  # The replacement resets twice.
        envs.apply(Slow.pause, env_ids=[0, 0])
        assert envs.stats()["restarts"] == 1


def test_the_wait_for_a_permit_does_not_count():
    options = {"context": QUICKEST, "max_concurrency": 1, "worker_timeout": LIMIT}
    with ringstep.AsyncVectorEnv([Slow] * 6, **options) as envs:
        envs.set_attr("seconds", LIMIT / 4)
        assert envs.reset()[0].tolist() == [0] * 6
        envs.set_attr("seconds", [0] * 5 + [PATIENCE])
        with pytest.raises(ringstep.WorkerTimeout, match=naming("env 5:", "during step")):
            envs.step([0] * 6)
        envs.close(terminate=True)


def test_the_wait_for_a_core_does_not_count():
    def compute(env):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(os.getppid()))])
        end = time.process_time() + LIMIT / 4
        while time.process_time() < end:
            pass
        return True

    options = {"context": QUICKEST, "worker_timeout": LIMIT}
    with ringstep.AsyncVectorEnv([Slow] * 6, **options) as envs:
        assert envs.apply(compute) == [True] * 6


SUSPENDING = """
import os, signal, time, ringstep

def suspend_the_job(env):
    time.sleep(0.1)  # By now the caller has seen this operation.
    print(os.getpid(), flush=True)
    os.kill(os.getppid(), signal.SIGSTOP), os.kill(os.getpid(), signal.SIGSTOP)
    time.sleep(0.1)

ringstep.make_vec("CartPole-v1", 1, worker_timeout={}).apply(suspend_the_job)
"""


def test_the_time_for_which_the_job_is_suspended_does_not_count():
    command = [sys.executable, "-c", SUSPENDING.format(LIMIT)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as caller:
        worker = int(caller.stdout.readline())
        time.sleep(1.5 * LIMIT)
        for pid in (caller.pid, worker):
            os.kill(pid, signal.SIGCONT)
        assert caller.wait(PATIENCE) == 0
