"""stats(). Its times are compared with the clocks of the test and the envs, never with a limit."""

import json
import time

import numpy as np
import pytest

import ringstep
from gated_envs import Sleepy


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("env", ["CartPole-v1", "ringstep/CartPole-v1"])
def test_steps_count_each_env_in_every_way_of_stepping_and_no_reset(env, workers):
    with ringstep.make_vec(env, 3, num_workers=workers) as envs:
        envs.reset(seed=0)
        fresh = envs.stats()
        for _ in range(500):
            envs.step([0, 1, 0])
        envs.send([0, 1], [0, 2])
        envs.recv(2)
        single = envs.as_single(1)
        single.reset()
        single.step(0)
        stats = envs.stats()
    assert (fresh["steps"], fresh["env_time"], fresh["slowest_env"]) == (0, 0, None)
    assert fresh["wait_time"] == fresh["latency_p999"] == 0
    assert stats["steps"] == 3 * 500 + 2 + 1
    assert stats["env_time"] > 0
    assert 0 < stats["latency_p50"] <= stats["latency_p99"] <= stats["latency_p999"]
    assert len(stats["worker_load"]) == max(workers, 1)
    assert all(0 < load <= 1 for load in stats["worker_load"])
    assert json.loads(json.dumps(stats)) == stats


def test_times_lie_between_the_envs_own_clocks_and_the_callers():
    before = time.perf_counter()
    with ringstep.make_vec(Sleepy, 4, num_workers=2) as envs:
        envs.reset()
        start = time.perf_counter()
        for _ in range(5):
            envs.step(np.array([0.001, 0.001, 0.001, 0.05]))
        stepping = time.perf_counter() - start
        slept = np.array(envs.get_attr("slept"))
        stats = envs.stats()
    assert stepping < stats["elapsed"] < time.perf_counter() - before
    busy = np.array(stats["worker_load"]) * stats["elapsed"]
    assert np.all(busy >= slept.reshape(2, 2).sum(axis=1))
    assert np.all(busy <= stepping)
    assert stats["env_time"] == pytest.approx(busy.sum())
    assert 0 < stats["wait_time"] <= stepping
    assert slept.max() <= 5 * stats["slowest_env_time"] <= stepping


def test_the_slowest_env_is_named_and_can_change():
    with ringstep.make_vec(Sleepy, 4, num_workers=2) as envs:
        envs.reset()
        for slow in (3, 0, 1):
            # Twice all the time so far, which a busy machine can only have made longer.
            for _ in range(2):
                seconds = max(2 * envs.stats()["env_time"], 0.01)
                envs.step(np.eye(4)[slow] * seconds)
                if envs.stats()["slowest_env"] == slow:
                    break
            assert envs.stats()["slowest_env"] == slow


def test_a_native_env_is_named_as_the_slowest_unless_its_envs_step_as_a_group():
    for env, names in (("ringstep/Quadrotor-v0", {0, 1}), ("ringstep/CartPole-v1", {None})):
        with ringstep.make_vec(env, 2, num_workers=1) as envs:
            envs.reset()
            envs.step(envs.action_space.sample())
            assert envs.stats()["slowest_env"] in names


def test_time_that_the_caller_spends_elsewhere_is_not_waiting():
    with ringstep.make_vec(Sleepy, 1) as envs:
        envs.reset()
        envs.send(np.array([0.05]))
        envs.get_attr("slept")  # It is answered after the step.
        start = time.perf_counter()
        envs.recv()
        receiving = time.perf_counter() - start
        stats = envs.stats()
    assert stats["wait_time"] <= receiving
    assert stats["env_time"] >= 0.05


def test_latency_percentiles_tell_the_rare_slow_step_from_the_usual_one():
    waits = []
    with ringstep.make_vec(Sleepy, 1, num_workers=0) as envs:
        envs.reset()
        for seconds in [0.001] * 97 + [0.03] * 2 + [0.1]:
            start = time.perf_counter()
            envs.step(np.array([seconds]))
            waits.append(time.perf_counter() - start)
        stats = envs.stats()
    waits.sort()
    for name, rank, least in (("p50", 49, 0.001), ("p99", 98, 0.03), ("p999", 99, 0.1)):
        assert 0.96 * least <= stats[f"latency_{name}"] <= 1.04 * waits[rank]


def test_batches_are_leased_until_the_caller_holds_every_slot():
    def batches():
        stats = envs.stats()
        return stats["leased_batches"], stats["copied_batches"]

    with ringstep.make_vec("ringstep/Probe-v0", 2, size=100_000) as envs:
        envs.reset()
        for _ in range(99):
            envs.step([0, 0])
        assert batches() == (100, 0)

        held = [envs.step([0, 0])[0] for _ in range(100)]
        leased, copied = batches()
        assert leased > 100 and copied > 0 and leased + copied == 200

        held.clear()
        envs.step([0, 0])
        assert batches() == (leased + 1, copied)

        envs.send([0], [1])
        envs.recv()
        assert batches() == (leased + 1, copied + 1)


def test_stats_stay_as_they_were_after_close():
    with ringstep.make_vec("ringstep/Probe-v0", 2) as envs:
        envs.reset()
        envs.step([0, 0])
    assert envs.stats()["steps"] == 2
    assert envs.stats() == envs.stats()
