"""A refused call has changed nothing, a failed one leaks nothing, and every failure is told."""

import functools
import gc
import logging
import os
import re
import signal
import traceback
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import NoAsyncCallError, ResetNeeded

import ringstep
from facts import in_order, mentions, naming
from faulty import arm, kill, make, release, signalled_once_gone, wait_until
from interrupting import Busy, Solver
from script_pools import Holder, open_pool

pytestmark = pytest.mark.filterwarnings("ignore:.*not plain data")


def busy(count, env=Busy, **options):
    factories = [functools.partial(env, index) for index in range(count)]
    return ringstep.ShmVectorEnv(factories, **{"num_workers": 1} | options)


def mask(*flags):
    return {"reset_mask": np.array(flags, bool)}


def test_a_refused_reset_keeps_the_results_that_are_pending():
    with busy(3) as envs:
        envs.send_reset([0, 1])
        envs.recv(2)
        envs.send([9, 1], [0, 1])
        # Env 2 was never reset, and env 0 turns out to have failed.
        for refused in (mask(1, 1, 0), mask(0, 1, 1)):
            with pytest.raises(ResetNeeded):
                envs.reset(options=refused)
        with pytest.raises(TypeError, match="generator"):
            envs.reset(options={"unsendable": (each for each in ())})
        with pytest.raises(ValueError, match="env 0 is at"):
            envs.recv()
        assert envs.recv().env_ids.tolist() == [1]


def test_a_refused_call_or_wait_keeps_the_call_that_is_pending():
    with busy(1) as envs:
        envs.call_async("stir", 4)
        with pytest.raises(ValueError, match="timeout"):
            envs.call_wait(-1)
        with pytest.raises(gym.error.AlreadyPendingCallError):
            envs.reset()
        assert envs.call_wait() == (4,)


class Brittle(Busy):
    def fail(self):
        raise [KeyError("no key"), OSError("no disk")][self.index > 0]

    def reset(self, *, seed=None, options=None):
        return self.fail() if options else super().reset()

    def step(self, action):
        return self.fail() if action else super().step(action)

    close = fail


@pytest.mark.parametrize("num_workers", [0, 2])
def test_every_failure_of_a_call_is_told(num_workers):
    envs = busy(5, Brittle, num_workers=num_workers)
    for call in (
        lambda: envs.step([1] * 5),
        lambda: envs.reset(options={"fail": True}),
        lambda: envs.call("fail"),
        envs.close,
    ):
        envs.reset()
        with pytest.raises(KeyError, match=naming("4 more")) as raised:
            call()
        told = "".join(traceback.format_exception(raised.value))
        assert mentions(told, "env 1:", re.compile(r"OSError: no disk\n.*same.*envs 2-4"))
        assert raised.value.__cause__.env_index == 0


def test_every_failure_of_native_envs_is_told(tmp_path):
    with make("native", plan=tmp_path) as envs:
        envs.reset()
        arm(tmp_path, "step", 1, "raise"), arm(tmp_path, "step", 3, "raise")
        facts = naming(in_order("env 1:", "boom"), re.compile(r"\n.*same.*env 3$"))
        with pytest.raises(ringstep.EnvError, match=facts):
            envs.step([0] * 4)


def test_ctrl_c_in_the_caller_does_not_hide_behind_an_earlier_failure():
    class Stopped(Busy):
        def step(self, action):
            raise KeyboardInterrupt if self.index else ValueError

    with busy(2, Stopped, num_workers=0) as envs, pytest.raises(KeyboardInterrupt):
        envs.reset()
        envs.step([0, 0])


@pytest.mark.parametrize(
    ("name", "base", "comes_first"),
    [("Aborted", KeyboardInterrupt, True), ("KeyboardInterrupt", Exception, False)],
)
def test_a_workers_interrupt_is_known_by_its_class_and_not_its_name(name, base, comes_first):
    class Stopped(Busy):
        def step(self, action):
            raise type(name, (base,), {}) if self.index else ValueError

    with busy(2, Stopped) as envs:
        envs.reset()
        with pytest.raises(KeyboardInterrupt if comes_first else ValueError):
            envs.step([0, 0])


class Unloadable:
    def __reduce__(self):
        return int, ("no number",)


class Spoiled(Busy):
    """Its info has an opaque object, and the part of its result that the action names is bad."""

    def step(self, action):
        observation, *numbers, info = super().step(0)
        if action == 1:
            observation["image"] = "no image"
        if action == 2:
            observation["word"] = Unloadable()
        return observation, *numbers, info


def solvers_in(envs):
    gc.collect()
    return envs.apply(lambda env: sum(type(each) is Solver for each in gc.get_objects()))[0]


@pytest.mark.parametrize("action", [1, 2])
def test_a_step_that_fails_leaves_nothing_in_its_worker(action):
    with busy(2, Spoiled) as envs:
        for _ in range(3):
            envs.reset()
            with pytest.raises((TypeError, ValueError)):
                envs.step([0, action])
        envs.reset()
        assert solvers_in(envs) == 0


def test_a_result_that_can_never_be_read_does_not_stay_pending():
    with busy(2, Spoiled, autoreset_mode="SameStep") as envs:
        envs.reset()
        with pytest.raises(ValueError, match="no number"):
            envs.step([2, 0])
        envs.step([0, 0])
        envs.send([2], [0])
        with pytest.raises(ValueError, match="no number"):
            envs.recv()
        with pytest.raises(NoAsyncCallError):
            envs.recv()


def test_a_warning_that_is_made_an_error_does_not_leave_the_reset_pending():
    with busy(1) as envs:
        with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
            envs.reset()
        envs.step([0])


def test_a_setting_that_was_not_waited_for_outlasts_a_restart(tmp_path):
    with make("python", 1, plan=tmp_path, max_restarts=1) as envs:
        envs.reset()
        armed = arm(tmp_path, "set", 0, "wait")
        with (
            pytest.raises(KeyboardInterrupt),
            signalled_once_gone(armed, signal.default_int_handler),
        ):
            envs.set_attr("gain", 7)
        release(tmp_path)
        envs.step([0])
        kill(envs.worker_pids[0])
        envs.step([0])
        assert envs.get_attr("gain") == (7,)


@pytest.mark.parametrize("pending", ["call", "step"])
def test_a_reset_with_a_bad_seed_leaves_what_is_pending_alone(pending):
    with busy(1) as envs:
        envs.reset()
        envs.call_async("stir") if pending == "call" else envs.step_async([1])
        with pytest.raises(TypeError):
            envs.reset(seed=np.array(3))
        with pytest.raises(gym.error.AlreadyPendingCallError):
            envs.reset()
        getattr(envs, f"{pending}_wait")()


@pytest.mark.parametrize("then", [lambda envs: envs.reset(), lambda envs: envs.step([0] * 4)])
def test_a_call_that_was_dropped_cannot_be_waited_for(then, tmp_path):
    with make("python", plan=tmp_path) as envs:
        envs.reset()
        arm(tmp_path, "get", 0, "wait")
        envs.call_async("gain")
        with pytest.raises(ringstep.WorkerTimeout):
            envs.call_wait(0.01)
        release(tmp_path)
        then(envs)
        with pytest.raises(NoAsyncCallError):
            envs.call_wait()


def test_a_failure_is_told_though_its_worker_then_crashes(tmp_path, monkeypatch):
    monkeypatch.setattr(logging.getLogger("sim"), "filters", [lambda record: release(tmp_path)])

    def crash(env):
        logging.getLogger("sim").error("This takes the failure with it.")
        wait_until((tmp_path / "go").exists)
        os.abort()

    factories = [lambda: Holder(on_step=lambda env: 1 / 0), lambda: Holder(on_step=crash)]
    with open_pool("fast", factories, max_restarts=1) as envs:
        envs.reset()
        with pytest.raises(ZeroDivisionError):
            envs.step([0, 0])
        assert envs.stats()["restarts"] == 1
