"""A worker dies or hangs, and may not be replaced."""

import os
import signal
import sys
import threading
import time

import gymnasium as gym
import numpy as np
import psutil
import pytest

import ringstep
from facts import mentions, naming
from faulty import KINDS, TIME, arm, assert_works, intact, kill, make, release, wait_until
from on_system import ABORTED, CRASHED, KILLED, SIGKILL, WINDOWS, is_gone

ACTIONS = np.zeros(4, np.int64)
FATES = {
    "segfault": CRASHED,
    "abort": ABORTED,
    "exit": "code 0",
    "sys.exit": "code 3",
    "kill": KILLED,
}


def run_up_to(operation, kind, plan, **options):
    envs = make(kind, plan=plan, **options)
    try:
        envs.reset()
        envs.step(ACTIONS)
        envs.get_attr("gain")
    finally:
        envs.close(terminate=True)
    pytest.fail(f"the fault in {operation} went unseen")


@pytest.mark.parametrize(
    ("kind", "fault"),
    [(kind, name) for kind in KINDS for name in FATES if (kind, name) != ("native", "sys.exit")],
)
def test_a_crash_names_the_env_and_the_cause_and_only_close_is_left(kind, fault, tmp_path):
    with make(kind, plan=tmp_path, num_workers=1) as envs:
        envs.reset()
        arm(tmp_path, "step", 2, fault)
        facts = naming("env 2:", "envs 0-3", FATES[fault], "during step")
        with pytest.raises(ringstep.WorkerDied, match=facts) as raised:
            envs.step(ACTIONS)
        assert raised.value.env_index == 2
        if kind == "python" and fault in ("segfault", "abort"):
            assert "in misbehave" in str(raised.value)
        with pytest.raises(ringstep.WorkerDied, match=naming(FATES[fault])):
            envs.reset()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("operation", ["construction", "reset", "get"])
def test_a_crash_in_any_other_operation_is_seen(kind, operation, tmp_path):
    arm(tmp_path, operation, 2, "segfault")
    name = operation.replace("get", "a call")
    with pytest.raises(ringstep.WorkerDied, match=naming("env 2:", CRASHED, f"during {name}")):
        run_up_to(operation, kind, tmp_path, num_workers=1)


def test_a_crash_in_close_is_logged(tmp_path, caplog):
    arm(tmp_path, "close", 2, "abort")
    make("native", plan=tmp_path).close()
    assert mentions(caplog.text, "env 2", ABORTED, "during close")


def test_a_program_that_ends_before_it_serves_is_reported():
    with pytest.raises(ringstep.WorkerDied, match=naming("code 1", "before", "serve")):
        ringstep.make_vec([sys.executable, "-c", "raise SystemExit(1)"], 2)


def test_a_worker_killed_while_idle_is_seen_at_the_next_step():
    with make("native") as envs:
        envs.reset()
        kill(envs.worker_pids[0])
        with pytest.raises(ringstep.WorkerDied, match=naming("envs 0-1:", KILLED)):
            envs.step(ACTIONS)


def test_a_death_is_seen_while_another_worker_is_still_busy(tmp_path):
    envs = make("native", plan=tmp_path)
    envs.reset()
    arm(tmp_path, "step", 3, "hang")
    arm(tmp_path, "step", 0, "kill")
    with pytest.raises(ringstep.WorkerDied, match="env 0"):
        envs.step(ACTIONS)
    envs.close(terminate=True)


@pytest.mark.parametrize("seed", range(10))
def test_a_kill_at_any_moment_gives_whole_rows_and_then_an_error(seed):
    with make("native", words=20_000) as envs:
        envs.reset()
        victim = envs.worker_pids[seed % 2]
        threading.Timer(0.003 * seed, os.kill, (victim, SIGKILL)).start()
        with pytest.raises(ringstep.WorkerDied, match=naming(f"pid {victim}", KILLED)):
            while True:
                assert intact(envs.step(ACTIONS)[0]).all()


def test_rows_finished_before_a_death_are_whole_and_the_torn_one_never_comes(tmp_path):
    with make("native", plan=tmp_path, num_workers=1) as envs:
        envs.reset()
        arm(tmp_path, "observe", 2, "kill")
        envs.send(ACTIONS)
        batch = envs.recv(2)
        assert batch.env_ids.tolist() == [0, 1] and intact(batch.obs).all()
        with pytest.raises(ringstep.WorkerDied, match="env 2"):
            envs.recv()


class TornEnv(gym.Env):
    """Its worker dies between the two halves of a step's observation."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Tuple([gym.spaces.Box(0, 1, (4,))] * 2)

    def __array__(self, dtype=None, copy=None):
        os.kill(os.getpid(), SIGKILL)

    def reset(self, *, seed=None, options=None):
        return (np.zeros(4), np.zeros(4)), {}

    def step(self, action):
        return (np.ones(4), self), 1.0, False, False, {}


def test_half_of_a_python_observation_is_never_delivered():
    with ringstep.ShmVectorEnv([TornEnv], max_restarts=1) as envs:
        envs.reset()
        observation, rewards, *_ = envs.step([0])
        assert not np.any(observation) and not rewards.any()
        assert envs.stats()["restarts"] == 1


def test_a_death_is_seen_though_the_caller_ignores_sigchld(tmp_path):
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        arm(tmp_path, "step", 2, "kill")
        with pytest.raises(ringstep.WorkerDied, match=naming("env 2:", "ended")):
            run_up_to("step", "native", tmp_path)
    finally:
        signal.signal(signal.SIGCHLD, before)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("operation", ["construction", "reset", "step", "get"])
def test_a_hang_names_the_env_and_shows_its_python_stack(kind, operation, tmp_path):
    arm(tmp_path, operation, 2, "hang")
    name = operation.replace("get", "a call")
    facts = naming("env 2:", "0.5 s", f"during {name}")
    with pytest.raises(ringstep.WorkerTimeout, match=facts) as raised:
        run_up_to(operation, kind, tmp_path, num_workers=1, worker_timeout=0.5)
    assert raised.value.env_index == 2 and isinstance(raised.value, TimeoutError)
    assert ("in hang_holding_the_gil" in str(raised.value)) == (kind == "python")


def test_a_stopped_worker_is_overdue_and_its_step_can_be_resumed():
    with make("native", worker_timeout=0.5) as envs:
        envs.reset()
        worker = psutil.Process(envs.worker_pids[1])
        worker.suspend()
        wait_until(lambda: WINDOWS or worker.status() == psutil.STATUS_STOPPED)
        with pytest.raises(ringstep.WorkerTimeout, match="envs 2-3"):
            envs.step(ACTIONS)
        worker.resume()
        assert envs.step_wait()[0][:, TIME].tolist() == [1] * 4


def test_the_time_limit_is_for_each_env_and_not_for_their_sum():
    with make("python", 30, num_workers=1, worker_timeout=1) as envs:
        assert envs.apply(lambda env: time.sleep(0.05)) == [None] * 30


def test_a_wait_that_timed_out_is_drained_by_a_reset(tmp_path):
    with make("native", plan=tmp_path) as envs:
        envs.reset()
        armed = arm(tmp_path, "step", 2, "wait")
        envs.step_async(ACTIONS)
        wait_until(lambda: not armed.exists())
        with pytest.raises(ringstep.WorkerTimeout, match="still pending"):
            envs.step_wait(timeout=0.05)
        release(tmp_path)
        assert_works(envs)


@pytest.mark.parametrize("kind", KINDS)
def test_close_kills_an_env_whose_close_hangs_at_its_timeout(kind, tmp_path, caplog):
    envs = make(kind, plan=tmp_path, num_workers=1)
    pids = envs.worker_pids
    arm(tmp_path, "close", 2, "hang")
    envs.close(timeout=0.2)
    assert all(map(is_gone, pids)) and mentions(caplog.text, "envs 0-3", "closing", "killing")
