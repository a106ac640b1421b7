"""A worker survives what its caller survives, and an env has time to close."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from facts import mentions
from on_system import QUICKEST
from script_pools import KINDS, Holder, listening, open_pool, run_script

SIGNALS = """
    import os, signal, sys, time
    import psutil, ringstep
    from script_pools import Holder, open_pool, play

    if __name__ == "__main__":
        signal.signal(signal.SIGTERM, lambda *_: None)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        envs, doomed = (open_pool(sys.argv[1], [Holder]) for _ in range(2))
        os.kill(doomed.worker_pids[0], signal.SIGUSR2)
        try:
            play(doomed, 1000)
        except ringstep.WorkerDied as error:
            print(error)
        doomed.close()
        signal.signal(signal.SIGUSR1, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
            for process in psutil.Process().children(recursive=True):  # the whole job
                process.send_signal(number)
            time.sleep(0.1)
            play(envs, 1)
        print("survived")  # The pool is left open: at exit, multiprocessing sends a SIGTERM.
"""


@pytest.mark.parametrize("kind", KINDS)
def test_a_worker_survives_only_the_signals_that_its_caller_handles(kind, tmp_path):
    death, *_, survived = run_script(tmp_path, SIGNALS, kind)[0].splitlines()
    assert survived == "survived"
    assert "SIGUSR2" in death


def test_a_slow_close_is_announced_and_awaited_but_a_stuck_step_is_not(tmp_path):
    def saving(kind):
        return lambda: Holder(on_close=lambda env: time.sleep(6) or (tmp_path / kind).touch())

    kinds = sorted({"fast", QUICKEST, "spawn"})
    pools = [open_pool(kind, [saving(kind)]) for kind in kinds]
    pools.append(open_pool("fast", [lambda: Holder(on_step=lambda env: time.sleep(1000))]))
    for envs in pools:
        envs.reset()
    pools[-1].step_async([0])
    with listening() as heard, ThreadPoolExecutor(len(pools)) as threads:  # to wait only once
        list(threads.map(lambda envs: envs.close(), pools))
    assert sorted(path.name for path in tmp_path.iterdir()) == kinds
    waiting = [text for text in heard if mentions(text, "waiting", "close()", "env 0", "300 s")]
    assert len(waiting) == len(kinds)
    assert sum(mentions(text, "limit", "5 s", "during step") for text in heard) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_an_env_that_outlasts_close_timeout_is_killed_with_a_warning(kind):
    factory = lambda: Holder(on_close=lambda env: time.sleep(1000))  # noqa: E731
    envs = open_pool(kind, [factory], close_timeout=0.2)
    envs.reset()
    with listening() as heard:
        envs.close()
    [text] = heard
    assert "env 0" in text and "close_timeout" in text


def test_close_timeout_is_for_each_env_and_not_for_its_worker(tmp_path):
    def saving(rank):
        return lambda: Holder(on_close=lambda env: time.sleep(0.2) or (tmp_path / rank).touch())

    with listening() as heard, open_pool("fast", map(saving, "abcdefg"), close_timeout=1) as envs:
        envs.reset()
    assert (len(list(tmp_path.iterdir())), heard) == (7, [])


@pytest.mark.parametrize(("value", "error"), [(0, ValueError), ("5", TypeError)])
def test_a_bad_close_timeout_is_refused(value, error):
    with pytest.raises(error, match="close_timeout"):
        open_pool("fast", [Holder], close_timeout=value)
