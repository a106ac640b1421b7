"""A handler's exception arrives once: in messages, restarts, and results that are dropped."""

import contextlib
import io
import logging
import multiprocessing
import signal
import sys

import pytest

import ringstep
from faulty import kill
from on_system import QUICKEST, USER_SIGNAL
from ringstep._system.interruptions import unless_it_fails
from script_pools import Holder, open_pool, step

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


class Once:
    """Raises the first time that it is called."""

    def __init__(self, kind, then=lambda *_: None):
        self.errors, self._then = [kind("interrupted")], then

    def __call__(self, *arguments):
        if self.errors:
            raise self.errors.pop()
        return self._then(*arguments)


@pytest.fixture
def signalled(request):
    """Wraps a function, so that a signal comes in each call. Its handler raises the first time."""

    def wrap(kind, function):
        before = signal.signal(USER_SIGNAL, Once(kind))
        request.addfinalizer(lambda: signal.signal(USER_SIGNAL, before))
        return lambda *arguments: signal.raise_signal(USER_SIGNAL) or function(*arguments)

    return wrap


def deletes_its_arguments(number, frame):
    del number, frame
    raise TimeoutError


@pytest.mark.parametrize(
    "handler",
    [Once(TimeoutError), lambda *_: Once(TimeoutError)(), deletes_its_arguments],
    ids=["object", "any arguments", "deleted arguments"],
)
def test_work_that_may_fail_lets_it_through(handler, request):
    before = signal.signal(USER_SIGNAL, handler)
    request.addfinalizer(lambda: signal.signal(USER_SIGNAL, before))
    with pytest.raises(TimeoutError):
        unless_it_fails(lambda: signal.raise_signal(USER_SIGNAL), "failed")


def test_work_that_fails_by_itself_is_run_once():
    assert unless_it_fails(Once(TimeoutError, lambda: "second try"), "failed") == "failed"


@pytest.mark.parametrize("kind", [TimeoutError, ValueError, AttributeError])
def test_in_a_workers_print(kind, monkeypatch, signalled):
    monkeypatch.setattr(sys, "stdout", stream := type("Stream", (io.StringIO,), {})())
    with open_pool("fast", [lambda: Holder(on_step=lambda env: print("said") or 3)]) as envs:
        envs.reset()
        stream.write = signalled(kind, stream.write)
        with pytest.raises(kind, match="interrupted"):
            step(envs)
        assert envs.step_wait()[4]["value"] == 3 and stream.getvalue() == "said\n"


@pytest.mark.parametrize("wrap", [lambda once: once, lambda once: lambda number, frame: once()])
def test_in_a_workers_log_record(wrap, monkeypatch, request):
    before = signal.signal(USER_SIGNAL, wrap(Once(TimeoutError)))
    request.addfinalizer(lambda: signal.signal(USER_SIGNAL, before))
    heard, handler = [], logging.Handler()
    handler.emit = lambda record: signal.raise_signal(USER_SIGNAL) or heard.append(record.msg)
    monkeypatch.setattr(logging.getLogger("sim"), "handlers", [handler])

    def log(env):
        return logging.getLogger("sim").error("said") or 3

    with open_pool("fast", [lambda: Holder(on_step=log)]) as envs:
        envs.reset()
        with pytest.raises(TimeoutError, match="interrupted"):
            step(envs)
        assert envs.step_wait()[4]["value"] == 3 and heard == ["said"]


@pytest.mark.parametrize("kind", [TimeoutError, KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize("place", ["start", "exitcode"])
def test_in_the_restart_of_a_drop_in(kind, place, monkeypatch, signalled):
    with open_pool(QUICKEST, [Holder], max_restarts=1) as envs:
        envs.reset()
        kill(envs.worker_pids[0])
        process = multiprocessing.process.BaseProcess
        original = getattr(process, place)
        once = signalled(kind, getattr(original, "fget", original))
        raising = property(once) if place == "exitcode" else once
        monkeypatch.setattr(process, place, raising)
        with pytest.raises(kind, match="interrupted"):
            step(envs)
        assert envs.step_wait()[4]["restarted"] == [True]


@pytest.mark.parametrize(
    "call",
    [
        lambda envs: envs.reset(),
        lambda envs: envs.get_attr("used"),
        lambda envs: envs.as_single(1).reset(),
        lambda envs: envs.close(),
    ],
    ids=["reset", "get_attr", "single", "close"],
)
def test_in_the_callers_own_env_whose_step_was_sent_earlier(call):
    factories = [lambda: Holder(on_step=Once(KeyboardInterrupt)), Holder]
    with ringstep.ShmVectorEnv(factories, num_workers=0) as envs:
        envs.reset()
        envs.send([0], [0])
        with pytest.raises(KeyboardInterrupt):
            call(envs)
        if not envs.closed:
            with pytest.raises(ringstep.Error):  # The row has failed, or was dropped.
                envs.recv()
            assert envs.get_attr("used") == (True, True)


@pytest.mark.parametrize("kind", [SystemExit, TimeoutError])
def test_after_the_handler_has_closed_the_callers_own_envs(kind):
    def handler(*_):
        envs.close()
        raise kind(0)

    def signalled():
        return Holder(on_step=lambda env: signal.raise_signal(USER_SIGNAL))

    envs = ringstep.ShmVectorEnv([signalled, Holder], num_workers=0)
    envs.reset()
    with contextlib.ExitStack() as stack:
        stack.callback(signal.signal, USER_SIGNAL, signal.signal(USER_SIGNAL, handler))
        with pytest.raises(kind):
            step(envs)
    assert envs.closed
