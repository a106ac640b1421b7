"""A signal's handler closes the pool in the middle of a call, as one for pre-emption does."""

import contextlib
import signal
import sys

import gymnasium as gym
import pytest

import ringstep
from facts import naming
from faulty import arm, factories, make, release, signalled_once_gone
from on_system import QUICKEST, USER_SIGNAL, is_gone

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
CALLS = {
    "step": lambda envs: envs.step([0] * 4),
    "reset": lambda envs: envs.reset(),
    "get": lambda envs: envs.get_attr("gain"),
}
POOLS = {
    "python": lambda plan: make("python", plan=plan),
    "native": lambda plan: make("native", plan=plan),
    "drop-in": lambda plan: ringstep.AsyncVectorEnv(factories(4, plan), context=QUICKEST),
}


@pytest.mark.parametrize(
    ("kind", "operation"),
    [("python", "step"), ("drop-in", "step"), *(("native", each) for each in CALLS)],
)
def test_the_envs_are_closed_when_close_returns(kind, operation, tmp_path):
    envs = POOLS[kind](tmp_path)
    envs.reset()
    pids, closing = envs.worker_pids, arm(tmp_path, "close", 3, "wait")
    seen = []

    def handler(*_):
        seen.append(envs.stats()["restarts"])
        release(tmp_path)
        envs.close()
        seen.extend([closing.exists(), all(map(is_gone, pids))])
        sys.exit(0)

    armed = arm(tmp_path, operation, 2, "wait")
    with pytest.raises(SystemExit), signalled_once_gone(armed, handler):
        CALLS[operation](envs)
    assert seen == [0, False, True] and envs.closed and envs.worker_pids == []


def test_a_call_that_can_never_finish_raises_once_the_handler_returns(tmp_path):
    envs = make("native", plan=tmp_path)
    envs.reset()
    with (
        pytest.raises(gym.error.ClosedEnvironmentError, match=naming("closed", "this call")),
        signalled_once_gone(arm(tmp_path, "step", 2, "hang"), lambda *_: envs.close(0)),
    ):
        envs.step([0] * 4)


def test_a_second_close_inside_the_first_does_nothing(tmp_path):
    envs = make("native", plan=tmp_path)
    pids = envs.worker_pids
    armed = arm(tmp_path, "close", 0, "wait")
    with signalled_once_gone(armed, lambda *_: (envs.close(), release(tmp_path))):
        envs.close()
    assert all(map(is_gone, pids))


def test_envs_in_the_caller_are_closed_once_their_step_has_ended():
    events = []

    class Signalled(gym.Wrapper):
        def step(self, action):
            signal.raise_signal(USER_SIGNAL)
            events.append("step")
            return super().step(action)

        def close(self):
            events.append("close")

    envs = ringstep.make_vec("CartPole-v1", 2, num_workers=0, wrappers=[Signalled])
    envs.reset()
    before = signal.signal(USER_SIGNAL, lambda *_: envs.close())
    with contextlib.ExitStack() as stack:
        stack.callback(signal.signal, USER_SIGNAL, before)
        envs.step([0, 0])
    assert events == ["step", "step", "close", "close"] and envs.closed
