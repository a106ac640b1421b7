"""Bad requests are refused before anything is sent, and change nothing."""

import re
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import ringstep
from facts import naming
from faulty import KINDS, TIME, arm, assert_works, factories, make, release, wait_until

ACTIONS = np.arange(4)
MISTAKES = {
    "too few": (lambda envs: envs.step([0, 0, 0]), ["3 items", "4 envs"]),
    "too many": (lambda envs: envs.step(np.zeros(5, int)), ["5 items", "4 envs"]),
    "a scalar": (lambda envs: envs.step(0), ["action", "each", "4 envs"]),
    "None": (lambda envs: envs.step(None), ["action", "None"]),
    "shape": (lambda envs: envs.step(np.zeros((4, 2), int)), ["env 0:", "shape", "(2,)"]),
    "last shape": (lambda envs: envs.step([0, 0, 0, [1, 2]]), ["env 3:", "shape", "(2,)"]),
    "last type": (lambda envs: envs.step([0, 0, 0, "left"]), ["env 3:", "'left'"]),
    "id too large": (lambda envs: envs.send([0, 0], [0, 4]), ["no env 4"]),
    "id negative": (lambda envs: envs.send([0, 0], [0, -1]), ["no env -1"]),
    "id twice": (lambda envs: envs.send([0, 0], [1, 1]), ["env 1", "twice"]),
    "id type": (lambda envs: envs.send([0], [0.5]), ["integers", 0.5]),
    "ids and actions": (lambda envs: envs.send([0], [0, 1]), ["1 items", "2 envs"]),
    "id in apply": (lambda envs: envs.apply(print, env_ids=[9]), ["no env 9"]),
    "seeds": (lambda envs: envs.reset(seed=[1, 2]), ["2 seeds", "4 envs"]),
    "values": (lambda envs: envs.set_attr("gain", [1, 2]), ["2 values", "4 envs"]),
    "nothing to wait for": (lambda envs: envs.step_wait(), ["step_async"]),
    "nothing to receive": (lambda envs: envs.recv(), ["never", re.compile(r"\b0\b.*sent")]),
}


@pytest.fixture(scope="module", params=KINDS)
def envs(request):
    with make(request.param) as pool:
        yield pool


def assert_refused_and_harmless(envs, mistake, facts):
    reference = gym.vector.SyncVectorEnv(factories(4))
    for each in (envs, reference):
        each.reset(seed=3)
    with pytest.raises(ringstep.Error, match=naming(*facts)):
        mistake(envs)
    assert (envs.step(ACTIONS)[0] == reference.step(ACTIONS)[0]).all()


@pytest.mark.parametrize("case", MISTAKES)
def test_a_bad_request_is_refused_and_changes_nothing(envs, case):
    assert_refused_and_harmless(envs, *MISTAKES[case])


@pytest.mark.parametrize("last", [256, -1, 0.5, np.nan])
def test_a_native_env_never_gets_an_action_outside_its_space(last):
    with make("native") as envs:
        assert_refused_and_harmless(envs, lambda envs: envs.step([0, 0, 0, last]), ["env 3:"])


def test_a_step_before_a_reset_is_refused():
    with make("native") as envs:
        for start in (envs.step, envs.send):
            with pytest.raises(gym.error.ResetNeeded, match=naming("env 0", "needs a reset")):
                start(ACTIONS)
        assert_works(envs)


def test_use_after_close_is_refused_and_results_stay_readable():
    with make("native", words=4096) as envs:
        observations, _ = envs.reset()
    for use in (
        envs.reset,
        envs.step_wait,
        envs.recv,
        lambda: envs.step(ACTIONS),
        lambda: envs.send(ACTIONS),
        lambda: envs.get_attr("gain"),
        lambda: envs.set_attr("gain", 1),
    ):
        with pytest.raises(gym.error.ClosedEnvironmentError):
            use()
    envs.close()
    assert observations[:, 0].tolist() == [0, 1, 2, 3]


def test_a_second_thread_is_refused_and_does_not_disturb_the_first(tmp_path):
    with make("native", plan=tmp_path) as envs, ThreadPoolExecutor() as threads:
        envs.reset()
        armed = arm(tmp_path, "step", 2, "wait")
        first = threads.submit(envs.step, ACTIONS)
        wait_until(lambda: not armed.exists())
        try:
            waits = envs.step_wait, envs.reset_wait, envs.call_wait
            for use in (lambda: envs.step(ACTIONS), envs.reset, *waits, envs.close):
                with pytest.raises(ringstep.Error, match=naming("another call", "thread")):
                    use()
        finally:
            release(tmp_path)
        assert first.result()[0][:, TIME].tolist() == [1] * 4
        assert_works(envs)
