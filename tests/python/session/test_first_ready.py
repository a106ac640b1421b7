"""send, send_reset and recv."""

import contextlib
import os
import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

import ringstep
from facts import in_order, naming
from gated_envs import Gated, wait_until
from on_system import KILLED, SIGKILL, WINDOWS

PROBE = "ringstep/Probe-v0"
EXAMPLE = Path(__file__).parents[3] / "examples" / "half_batches.py"


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


@pytest.fixture
def one_worker(gate):
    with ringstep.make_vec(Gated, 3, gate=str(gate), num_workers=1) as envs:
        envs.reset()
        yield envs
        gate.touch()


@pytest.fixture(params=["python", "native"])
def counters(request, gate):
    """Four envs on two workers, which observe their count of steps."""
    env, keywords = (PROBE, {}) if request.param == "native" else (Gated, {"gate": str(gate)})
    with ringstep.make_vec(env, 4, num_workers=2, **keywords) as envs:
        envs.reset()
        yield envs


@contextlib.contextmanager
def stopped(pid):
    psutil.Process(pid).suspend()
    try:
        wait_until(lambda: WINDOWS or psutil.Process(pid).status() == psutil.STATUS_STOPPED)
        yield
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(pid).resume()


def counts(batch):
    return dict(zip(batch.env_ids.tolist(), batch.obs[:, 0].tolist(), strict=True))


def test_a_finished_env_arrives_while_the_next_on_its_worker_is_still_stepping(one_worker, gate):
    one_worker.send([0, 0, 1])
    batch = one_worker.recv(min_envs=2)
    assert counts(batch) == {0: 1, 1: 1}
    assert batch.infos["steps"].tolist() == [1, 1]
    gate.touch()
    assert counts(one_worker.recv()) == {2: 1}


def test_a_worker_steps_its_envs_in_the_order_of_env_ids(one_worker):
    one_worker.send([0, 1], [2, 0])
    assert counts(one_worker.recv()) == {2: 1}


def test_send_reset_returns_before_the_env_has_reset(one_worker, gate):
    one_worker.step([0, 0, 0])
    one_worker.send_reset([1], options={"wait": True})
    wait_until(gate.with_suffix(".reached").exists)
    assert counts(one_worker.recv(timeout=0)) == {}
    gate.touch()
    batch = one_worker.recv()
    assert counts(batch) == {1: 0}
    assert (batch.rewards[0], batch.terminated[0], batch.truncated[0]) == (0, False, False)


def test_envs_go_on_while_another_worker_is_held_up(counters):
    with stopped(counters.worker_pids[0]):
        counters.send_reset([0])
        counters.send([0], [1])
        for step in range(1, 20):
            counters.send([0, 0], [3, 2])
            assert counts(counters.recv(min_envs=2)) == {2: step, 3: step}
    assert counts(counters.recv(min_envs=2)) == {0: 0, 1: 1}


def test_at_its_timeout_recv_gives_what_is_ready(one_worker, gate):
    one_worker.send([0, 1, 0])
    wait_until(gate.with_suffix(".reached").exists)
    assert counts(one_worker.recv(min_envs=3, timeout=0.01)) == {0: 1}
    gate.touch()
    assert counts(one_worker.recv(min_envs=2)) == {1: 1, 2: 1}


@pytest.mark.parametrize("timeout", [0, 0.01])
def test_a_recv_that_finds_nothing_gives_empty_arrays_and_loses_nothing(counters, timeout):
    with stopped(counters.worker_pids[0]):
        counters.send([0], [1])
        batch = counters.recv(timeout=timeout)
    assert [part.shape for part in batch[:5]] == [(0,), (0, 1), (0,), (0,), (0,)]
    assert batch.infos == {}
    counters.send(np.zeros(0, np.int64), batch.env_ids)
    assert counts(counters.recv()) == {1: 1}


def test_max_envs_leaves_the_rest_for_later(counters):
    counters.send([0] * 4)
    first, second = counters.recv(3, 3), counters.recv()
    assert len(first.env_ids) == 3
    assert counts(first) | counts(second) == dict.fromkeys(range(4), 1)


def test_no_ready_env_is_overtaken_by_one_that_is_sent_again(counters):
    counters.send([0] * 4)
    order = []
    for _ in range(40):
        # A worker answers a call after the steps before it, so now all four are ready.
        with contextlib.suppress(AttributeError):
            counters.get_attr("steps")
        batch = counters.recv(1, 1)
        order += batch.env_ids.tolist()
        counters.send([0], batch.env_ids)
    assert order == order[:4] * 10
    assert sorted(order[:4]) == [0, 1, 2, 3]


def test_a_recv_that_could_never_return_raises(counters):
    with pytest.raises(gym.error.NoAsyncCallError, match=naming(in_order(0, "sent"))):
        counters.recv()
    counters.send([0, 0], [0, 3])
    for timeout in (None, 1):
        with pytest.raises(ringstep.Error, match=naming("3 envs", "never", in_order(2, "sent"))):
            counters.recv(min_envs=3, timeout=timeout)
    assert counts(counters.recv(min_envs=2)) == {0: 1, 3: 1}


def test_a_refused_call_starts_nothing(counters):
    counters.send([0], [1])
    for error, facts, call in [
        (gym.error.AlreadyPendingCallError, ["env 1"], lambda: counters.send([0, 0], [0, 1])),
        (gym.error.AlreadyPendingCallError, ["env 1"], lambda: counters.send_reset([0, 1])),
        (gym.error.AlreadyPendingCallError, ["env 1"], lambda: counters.step([0] * 4)),
        (ValueError, ["env 0", "twice"], lambda: counters.send([0, 0], [0, 0])),
        (IndexError, ["no env 4"], lambda: counters.send([0, 0], [0, 4])),
        (TypeError, ["integers", 0.5], lambda: counters.send([0], [0.5])),
        (ValueError, ["action", "3 items", "2 envs"], lambda: counters.send([0, 0, 0], [0, 2])),
        (ValueError, ["max_envs"], lambda: counters.recv(1, 0)),
        (ValueError, ["timeout", "nan"], lambda: counters.recv(timeout=float("nan"))),
    ]:
        with pytest.raises(error, match=naming(*facts)):
            call()
    assert counts(counters.recv()) == {1: 1}
    assert counters.step([0] * 4)[0][:, 0].tolist() == [1, 2, 1, 1]


def test_reset_drops_what_was_sent(counters):
    counters.send([0, 0], [1, 2])
    assert not counters.reset()[0].any()
    with pytest.raises(gym.error.NoAsyncCallError):
        counters.recv()


def test_an_env_that_raises_costs_no_other_env_its_result(one_worker):
    one_worker.send([0, 2, 0])
    with pytest.raises(KeyError, match="told to") as caught:
        one_worker.recv(min_envs=3)
    assert caught.value.__cause__.env_index == 1
    assert counts(one_worker.recv(min_envs=2)) == {0: 1, 2: 1}
    with pytest.raises(gym.error.ResetNeeded, match="env 1"):
        one_worker.send([0], [1])
    one_worker.send_reset([1])
    assert counts(one_worker.recv()) == {1: 0}


def test_recv_raises_when_the_worker_that_it_waits_for_dies(counters):
    pid = counters.worker_pids[1]
    with stopped(pid):
        counters.send([0], [3])
        os.kill(pid, SIGKILL)
    with pytest.raises(ringstep.WorkerDied, match=KILLED):
        counters.recv()


def row_of(results, index):
    obs, rewards, terminated, truncated, infos = results
    final = infos["final_obs"][index] if "final_obs" in infos else None
    final = np.zeros(4) if final is None else final
    return [*obs[index], rewards[index], terminated[index], truncated[index], *final]


@pytest.mark.parametrize(
    ("env", "workers"),
    [("CartPole-v1", 0), ("CartPole-v1", 2), *(("ringstep/CartPole-v1", n) for n in (0, 2, 5))],
)
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_each_envs_trajectory_equals_sync_vector_envs(env, workers, mode):
    count, steps, random = 5, 80, np.random.default_rng(0)
    actions = random.integers(2, size=(steps, count))
    sync = gym.make_vec("CartPole-v1", count, "sync", {"autoreset_mode": mode})
    flat = np.zeros(count)
    results = [(sync.reset(seed=7)[0], flat, flat, flat, {}), *map(sync.step, actions)]
    expected = [[row_of(each, index) for each in results] for index in range(count)]
    assert sum(each[2].sum() for each in results) > count

    seen, batches, idle = [[] for _ in range(count)], [], []
    with ringstep.make_vec(env, count, num_workers=workers, autoreset_mode=mode) as envs:
        envs.send_reset([4, 0, 2], seed=7)
        envs.send_reset([3, 1], seed=[10, 8])
        taken, in_flight = np.zeros(count, int), count
        while in_flight:
            least = random.integers(1, in_flight + 1)
            batches.append(batch := envs.recv(least, random.integers(least, count + 1)))
            taken[batch.env_ids] += 1
            in_flight -= len(batch.env_ids)
            # Some envs wait for a later send, and the order changes.
            idle += [index for index in batch.env_ids if taken[index] <= steps]
            random.shuffle(idle)
            sent = min(random.integers(0 if in_flight else 1, count + 1), len(idle))
            ids, idle = np.array(idle[:sent], int), idle[sent:]
            envs.send(actions[taken[ids] - 1, ids], ids)
            in_flight += sent
    for batch in batches:  # Only now, so that a result that changed afterwards shows.
        for position, index in enumerate(batch.env_ids):
            seen[index].append(row_of(batch[1:], position))
    np.testing.assert_allclose(seen, expected, rtol=0, atol=0 if env == "CartPole-v1" else 1e-6)


def test_the_half_batches_example_collects_the_episodes_of_a_plain_loop(capsys):
    example = runpy.run_path(str(EXAMPLE), run_name="__main__")
    sync = gym.make_vec("CartPole-v1", 16, "sync")
    sync = gym.wrappers.vector.RecordEpisodeStatistics(sync, buffer_length=10_000)
    obs, _ = sync.reset(seed=0)
    for _ in range(500):
        obs = sync.step(example["lean_into_the_fall"](obs))[0]
    assert sorted(example["episodes"]) == sorted(sync.return_queue)
    assert capsys.readouterr().out.startswith(f"{len(sync.return_queue)} episodes")
