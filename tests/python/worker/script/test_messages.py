"""What workers send in the middle of a command."""

import io
import logging
import sys
import time

import numpy as np
import pytest

import ringstep
from sample_envs import Counting
from script_pools import run_script


def test_the_script_is_asked_for_a_name_behind_a_full_channel(monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "LEVEL", 3, raising=False)

    def work(env):
        main = sys.modules["__main__"]
        first, main.begun = "begun" not in vars(main), True
        return np.ones(10**5) if first else main.LEVEL

    with ringstep.make_vec(Counting, 2, num_workers=1) as envs:
        assert envs.apply(work)[1] == 3


def test_a_slow_or_failing_handler_in_the_caller_is_no_fault_of_the_env(capsys):
    class Slow(logging.Handler):
        def emit(self, record):
            time.sleep(0.01)
            heard.append(record.getMessage())
            assert len(heard) != 7, "the handler's own"

    def chatter(env):
        for _ in range(250):
            logging.getLogger("chatter").warning("x" * 4000)

    heard, logger = [], logging.getLogger("chatter")
    logger.addHandler(handler := Slow())
    try:
        with ringstep.make_vec(Counting, worker_timeout=1.5) as envs:
            envs.apply(chatter)
    finally:
        logger.removeHandler(handler)
    assert len(heard) == 250 and "the handler's own" in capsys.readouterr().err


def test_a_forks_records_reach_a_stream_like_a_notebooks():
    class Cell(io.StringIO):
        def fileno(self):
            return 2

    cell, logger = Cell(), logging.getLogger("cell")
    logger.addHandler(handler := logging.StreamHandler(cell))
    try:
        with ringstep.AsyncVectorEnv([Counting], context="fork") as envs:
            envs.apply(lambda env: logging.getLogger("cell").warning("hello"))
    finally:
        logger.removeHandler(handler)
    assert cell.getvalue() == "hello\n"


LOOKUP = """
    import sys, threading
    from script_pools import Holder, open_pool

    with open_pool(sys.argv[1], [Holder] * 2, num_workers=2) as envs:
        envs.reset()
        print(threading.active_count())
        LEVEL = 3
        print(envs.apply(lambda env: sys.modules["__main__"].LEVEL), threading.active_count())
"""


@pytest.mark.parametrize("kind", ["fast", "fork"])
def test_the_caller_gets_one_thread_only_when_a_worker_asks_for_a_name(kind, tmp_path):
    assert run_script(tmp_path, LOOKUP, kind)[0] == "1\n[3, 3] 2\n"
