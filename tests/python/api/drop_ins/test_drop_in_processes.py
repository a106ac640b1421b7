"""An env under AsyncVectorEnv may assume of its process what it may under Gymnasium's class."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import drop_in_envs
import drop_in_script
import ringstep
from compare import assert_same
from drop_in_envs import (
    ACTIONS,
    PATIENCE,
    Host,
    count_company,
    describe_process,
    draw,
    hosts,
    leave_mark,
    misbehave,
    opened,
    pid,
    process_name,
    step_inner_envs,
    use_sent_objects,
    use_shared_objects,
)
from faulty import wait_until_gone
from on_system import KILLED, QUICKEST, SHORT_LIMIT, START_METHODS, WINDOWS, is_gone

BOTH = ringstep.AsyncVectorEnv, gym.vector.AsyncVectorEnv
each_start_method = pytest.mark.parametrize("method", START_METHODS)
each_class = pytest.mark.parametrize("cls", BOTH, ids=["ringstep", "gymnasium"])


@pytest.fixture(scope="module")
def manager():
    with multiprocessing.get_context(QUICKEST).Manager() as manager:
        yield manager


@each_start_method
def test_workers_are_the_originals_kind_of_process(method, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMPI_COMM_WORLD_RANK", "0")
    with opened(BOTH, hosts(1), context=method) as pair:
        for function in (describe_process, process_name):
            assert_same(*(envs.call("run", function) for envs in pair))
        ours, theirs = (envs.processes[0] for envs in pair)
        assert type(ours) is type(theirs) and pair[0].call("run", pid) == (ours.pid,)
    assert ours.exitcode == theirs.exitcode == 0


@pytest.mark.parametrize(
    ("cls", "method"), [(BOTH[1], "fork"), *((BOTH[0], each) for each in START_METHODS)]
)
def test_multiprocessings_objects_stay_shared_and_envs_can_wait_for_each_other(
    cls, method, manager
):
    context = multiprocessing.get_context(method)
    (reader, writer), (sent_reader, sent_writer) = context.Pipe(), context.Pipe()
    held = {
        "barrier": context.Barrier(2),
        "lock": context.Lock(),
        "value": context.RawValue("i"),
        "array": context.Array("i", 2),
        "queue": context.Queue(),
        "managed": manager.dict(),
        "pipe": writer,
    }
    sent = manager.dict()
    with opened([cls], hosts(on_step=use_shared_objects, **held), context=method) as (envs,):
        envs.reset()
        envs.step(ACTIONS)
        envs.set_attr("sent_managed", sent)
        envs.set_attr("sent_pipe", sent_writer)
        envs.call("run", use_sent_objects)
    assert held["value"].value == 2 and held["array"][:] == [1, 2]
    assert (held["managed"].values(), sent.values()) == (["captured"] * 2, ["sent"] * 2)
    for receive in (lambda: held["queue"].get(timeout=PATIENCE), reader.recv, sent_reader.recv):
        assert {receive(), receive()} == {0, 1}


def test_a_fork_inherits_the_callers_state_and_pickles_nothing(monkeypatch):
    monkeypatch.setattr(drop_in_envs, "ONES", np.full(2, 7, np.float32))
    with opened(BOTH, hosts(lock=threading.Lock()), context="fork") as pair:
        assert [envs.reset()[0].tolist() for envs in pair] == [[[7, 7]] * 2] * 2


def test_a_seeded_reset_leaves_the_global_generators():
    np.random.seed(1)
    with opened(BOTH, hosts(), context="fork") as pair:
        draws = []
        for envs in (*pair, pair[0]):
            envs.reset(seed=5)
            draws.append(envs.call("run", draw)[0])
    assert draws[0][0] == draws[1][0] == np.random.random()
    assert draws[2][0] != draws[0][0] and draws[2][1] != draws[0][1]


@each_class
def test_one_env_is_built_and_closed_in_the_caller(cls):
    events = []

    class Noted(Host):
        def close(self):
            events.append("closed")

    with opened([cls], [lambda: events.append("built") or Noted()] * 2):
        assert events == ["built", "closed"]


@pytest.mark.parametrize(
    ("package", "method", "daemon"),
    [
        ("gymnasium.vector", "fork", True),
        ("ringstep", "fork", False),
        ("ringstep", "forkserver", True),
        ("ringstep", "spawn", False),
    ],
)
def test_a_script_shares_its_classes_and_may_exit_without_close(package, method, daemon, tmp_path):
    command = [sys.executable, drop_in_script.__file__, package, method, tmp_path, str(daemon)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
    level, worker = done.stdout.split()
    assert level == "changed" and is_gone(int(worker))
    assert (tmp_path / "closed").exists() == (package == "ringstep")


@pytest.mark.parametrize("inner", [*BOTH, ringstep.ShmVectorEnv], ids=["ours", "theirs", "fast"])
def test_an_env_that_is_no_daemon_may_open_a_pool(inner):
    with ringstep.AsyncVectorEnv(
        hosts(1, on_step=step_inner_envs, inner_class=inner), daemon=False
    ) as envs:
        envs.reset()
        assert envs.step([0])[4]["rewards"].tolist() == [[1 / 3] * 2]
        assert not envs.processes[0].daemon


def test_max_concurrency_limits_the_envs_that_step_at_once():
    held = {"inside": multiprocessing.Value("i"), "on_step": count_company}
    with opened(BOTH, hosts(4, **held), max_concurrency=2, context=QUICKEST) as pair:
        for envs in pair:
            envs.reset()
            for _ in range(3):
                assert envs.step([0] * 4)[4]["company"].max() <= 2


def test_a_free_permit_goes_to_any_env_that_waits():
    def wait_for_the_rest(env, action):
        if env.index == 0:
            return {"all came": all(env.done.acquire(timeout=10) for _ in range(5))}
        env.done.release()
        time.sleep(0.05)

    held = {"on_step": wait_for_the_rest, "done": multiprocessing.Semaphore(0)}
    with opened(BOTH[::-1], hosts(6, **held), max_concurrency=2) as pair:
        for envs in pair:
            envs.reset()
            assert envs.step([0] * 6)[4]["all came"][0], type(envs)


@each_start_method
def test_a_dead_worker_is_replaced_and_then_reported_with_its_signal(method):
    factories = hosts(1, on_step=misbehave, lock=multiprocessing.get_context(method).Lock())
    with ringstep.AsyncVectorEnv(factories, context=method, max_restarts=1) as envs:
        envs.reset()
        [first] = envs.processes
        *_, truncated, infos = envs.step([1])
        assert truncated.all() and infos["restarted"].all()
        [second] = envs.processes
        assert (first.exitcode, second.name) == (9 if WINDOWS else -9, first.name)
        assert envs.worker_pids == [second.pid] != [first.pid]
        envs.reset()
        with pytest.raises(ringstep.WorkerDied, match=KILLED):
            envs.step([1])


@each_start_method
def test_a_wait_times_out_and_terminate_ends_the_stuck_worker(method):
    envs = ringstep.AsyncVectorEnv(hosts(1, on_step=misbehave), context=method)
    envs.reset()
    envs.step_async([2])
    with pytest.raises(multiprocessing.TimeoutError):
        envs.step_wait(0.01)
    envs.close(terminate=True)
    assert envs.closed and envs.processes[0].exitcode == -signal.SIGTERM


def test_an_overdue_worker_is_replaced():
    with ringstep.AsyncVectorEnv(
        hosts(on_step=misbehave), worker_timeout=SHORT_LIMIT, max_restarts=1
    ) as envs:
        envs.reset()
        assert envs.step([0, 2])[4]["restarted"].tolist() == [False, True]


@each_class
@pytest.mark.parametrize(
    ("action", "keywords", "exit_code"),
    [(0, {}, 0), (0, {"timeout": PATIENCE}, 0), (2, {"timeout": 0.01}, -signal.SIGTERM)],
)
def test_close_waits_for_a_pending_step_until_its_timeout(
    cls, action, keywords, exit_code, tmp_path
):
    envs = cls(hosts(1, on_step=misbehave, on_close=leave_mark, folder=tmp_path))
    envs.reset()
    envs.step_async([action])
    with pytest.warns(UserWarning, match="pending"):
        envs.close(**keywords)
    envs.close()
    assert envs.closed and envs.processes[0].exitcode == exit_code
    assert (tmp_path / "0").exists() == (exit_code == 0)


def test_close_lets_a_pending_step_finish_and_then_closes_the_env(tmp_path):
    held = {"on_step": lambda *_: time.sleep(0.3), "on_close": leave_mark, "folder": tmp_path}
    with ringstep.AsyncVectorEnv(hosts(1, **held)) as envs:
        envs.reset()
        envs.step_async([0])
        with pytest.warns(UserWarning, match="pending"):
            envs.close()
    assert envs.processes[0].exitcode == 0 and (tmp_path / "0").exists()


@each_class
def test_an_error_in_an_envs_close_does_not_fail_the_caller(cls):
    envs = cls(hosts(1, on_close=lambda env: 1 / 0))
    envs.close()
    assert envs.closed


def test_workers_end_when_their_pool_is_collected():
    envs = ringstep.AsyncVectorEnv(hosts())
    pids = envs.worker_pids
    del envs
    gc.collect()
    wait_until_gone(pids)


def shared_things(process):
    """The inodes of the process's sockets and shared segments, as descriptors or mappings."""
    found = set()
    for link in Path(f"/proc/{process}/fd").iterdir():
        if link.exists() and os.readlink(link).startswith(("socket:", "/memfd:")):
            found.add(link.stat().st_ino)
    maps = Path(f"/proc/{process}/maps").read_text().splitlines()
    return found | {int(line.split()[4]) for line in maps if "/memfd:" in line}


def test_a_forked_worker_holds_nothing_of_other_pools_and_workers():
    before = shared_things("self")
    with ringstep.AsyncVectorEnv(hosts()) as other:
        other.reset()
        others = shared_things("self") - before
        with ringstep.AsyncVectorEnv(hosts()) as envs:
            envs.reset()
            first, second = (shared_things(each) - before for each in envs.worker_pids)
            assert others and first and not others & (first | second)
            assert len(first) == len(second)
        other.step(ACTIONS)


def test_num_workers_packs_envs_or_keeps_them_in_the_caller():
    with ringstep.AsyncVectorEnv(hosts(4), num_workers=2) as envs:
        assert envs.call("run", pid) == tuple(np.repeat(envs.worker_pids, 2))
    with ringstep.AsyncVectorEnv(hosts(), num_workers=0) as envs:
        assert envs.call("run", pid) == (os.getpid(),) * 2 and envs.processes == []


def test_a_pool_is_collected_with_an_owner_that_its_factories_refer_to():
    class Trainer:
        def __init__(self):
            self.name = "CartPole-v1"
            self.envs = ringstep.AsyncVectorEnv([lambda: gym.make(self.name)])

    [process] = Trainer().envs.processes
    gc.collect()
    assert process.exitcode == 0


def test_a_call_that_is_given_a_connection_runs_before_it_is_awaited():
    ours, theirs = multiprocessing.Pipe()
    with ringstep.AsyncVectorEnv(hosts(1)) as envs:
        envs.set_attr("greet", lambda connection: connection.send("hello"))
        envs.call_async("greet", theirs)
        assert ours.poll(60) and ours.recv() == "hello"
        envs.call_wait()
