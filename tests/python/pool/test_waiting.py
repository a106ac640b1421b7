"""`wait=`, and the default number of workers."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import ringstep
from compare import assert_same
from facts import naming
from on_system import SIGKILL
from ringstep import _core
from snapshot_support import random_actions

WAITS = ["adaptive", "spin", "sleep"]


def pool(wait, env="ringstep/CartPole-v1", **keywords):
    return ringstep.make_vec(env, 4, vector_kwargs={"wait": wait}, **keywords)


def sleeps_of(pid):
    return psutil.Process(pid).num_ctx_switches().voluntary


@pytest.mark.parametrize("env", ["CartPole-v1", "ringstep/CartPole-v1"])
@pytest.mark.parametrize("workers", [0, 1, 4])
def test_the_results_do_not_depend_on_it(env, workers):
    results = []
    for wait in WAITS:
        with pool(wait, env, num_workers=workers) as envs:
            actions = random_actions(envs.action_space, 50)
            results.append([envs.reset(seed=0), *map(envs.step, actions)])
            results[-1] += [envs.rollout(actions).observations, envs.get_attr("gravity")]
            envs.send(actions[0])
            results[-1].append(np.sort(envs.recv(4).obs, axis=0))
    assert_same(results[1], results[0])
    assert_same(results[2], results[0])


@pytest.mark.parametrize("wait", ["spin", "sleep"])
def test_a_spinning_worker_never_sleeps_and_a_sleeping_one_does_after_each_step(wait):
    with pool(wait, num_workers=1) as envs:
        envs.reset()
        [worker] = envs.worker_pids
        before = sleeps_of(worker)
        for _ in range(20):
            envs.step([0] * 4)
            time.sleep(0.02)
            while wait == "sleep" and psutil.Process(worker).status() != psutil.STATUS_SLEEPING:
                time.sleep(0.001)
        sleeps = sleeps_of(worker) - before
    # Moving to another core counts as a sleep too.
    assert sleeps < 10 if wait == "spin" else sleeps >= 15


@pytest.mark.parametrize("wait", ["spin", "sleep"])
def test_a_timeout_a_hang_and_a_death_still_end_a_wait(wait):
    with pool(wait, num_workers=1, worker_timeout=0.5, max_restarts=1) as envs:
        envs.reset()
        psutil.Process(envs.worker_pids[0]).suspend()
        envs.step_async([0] * 4)
        with pytest.raises(TimeoutError):
            envs.step_wait(0.01)
        assert envs.step_wait()[4]["restarted"].all()
        os.kill(envs.worker_pids[0], SIGKILL)
        with pytest.raises(ringstep.WorkerDied):
            envs.step([0] * 4)


def test_ctrl_c_ends_a_spin():
    def interrupt(*_):
        raise KeyboardInterrupt

    with pool("spin", num_workers=1) as envs:
        envs.reset()
        os.kill(envs.worker_pids[0], signal.SIGSTOP)
        earlier = signal.signal(signal.SIGVTALRM, interrupt)
        try:
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
                envs.step([0] * 4)
        finally:
            signal.signal(signal.SIGVTALRM, earlier)
            os.kill(envs.worker_pids[0], signal.SIGCONT)
        assert envs.step_wait()[1].tolist() == [1] * 4


def test_a_spinning_worker_closes_its_envs_when_its_caller_is_killed(tmp_path):
    code = f"""if True:
        import os, pathlib, gymnasium as gym, ringstep
        class Closing(gym.Wrapper):
            def close(self):
                pathlib.Path({str(tmp_path / "closed")!r}).touch()
        envs = ringstep.ShmVectorEnv([lambda: Closing(gym.make("CartPole-v1"))], wait="spin")
        os.kill(os.getpid(), 9)
    """
    # The worker has the pipe too, so this returns only once it has ended.
    assert subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE).returncode in (
        -9,
        9,
    )
    assert (tmp_path / "closed").exists()


@pytest.mark.parametrize("wait", ["busy", None, 1, ["spin"]])
def test_another_value_is_refused(wait):
    facts = naming("wait", '"adaptive"', '"spin"', '"sleep"', repr(wait))
    with pytest.raises(ValueError, match=facts):
        pool(wait)


def test_an_env_with_a_keyword_of_that_name_still_gets_it():
    def make(wait):
        env = ringstep.make_vec("ringstep/Probe-v0", num_workers=0).as_single(0)
        env.patience = wait
        return env

    with ringstep.make_vec(make, 1, num_workers=0, wait=3) as envs:
        assert envs.get_attr("patience") == (3,)


@pytest.mark.parametrize(
    ("env", "count", "keywords", "fills_cores"),
    [
        ("ringstep/CartPole-v1", 16, {}, False),
        ("ringstep/Probe-v0", 8, {}, False),
        ("ringstep/Probe-v0", 2, {"size": 10**7}, True),
        ("ringstep/Hopper-v5", 2, {}, True),
        ("CartPole-v1", 2, {}, True),
    ],
)
def test_a_built_in_env_with_little_work_gets_one_worker(env, count, keywords, fills_cores):
    with ringstep.make_vec(env, count, **keywords) as envs:
        assert envs.num_workers == (min(_core.core_budget(), count) if fills_cores else 1)


def test_a_spinning_pool_leaves_the_caller_a_core():
    with pool("spin", "CartPole-v1") as envs:
        free = min(max(_core.core_budget() - 1, 1), 4)
        assert envs.num_workers == (2 if free == 3 else free)  # Of four envs, one worker has two.
