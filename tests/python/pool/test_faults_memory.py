"""Memory or descriptors run out, values are huge, or a worker scribbles over a segment."""

import contextlib
import ctypes
import gc
import os
import re

import gymnasium as gym
import numpy as np
import psutil
import pytest

import ringstep
from facts import in_order, mentions, naming
from faulty import STATE, arm, assert_works, intact, kill, make, wait_until
from on_system import WINDOWS

ACTIONS = np.zeros(4, np.int64)
LARGE = 100_000_000
NOISE = 256
UP_WRITTEN, CHANNELS, CHANNEL_BYTES = 4228, 5376, 128 * 1024  # see shm/layout.hpp


def holdings():
    gc.collect()  # Earlier tests may have left a pool to the collector.
    process = psutil.Process()
    return process.num_handles() if WINDOWS else process.num_fds(), process.children()


def test_a_ring_too_large_for_memory_is_refused_with_the_figures():
    before = holdings()
    with pytest.raises(
        ringstep.Error,
        match=naming(
            "64 envs", in_order(re.compile(r"\d{8,} MiB"), re.compile(r"\d+ MiB"), "free")
        ),
    ) as raised:
        make("native", 64, words=2**36)
    assert isinstance(raised.value, OSError) and holdings() == before


@contextlib.contextmanager
def descriptors_left(count):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    limit = max(map(int, os.listdir("/proc/self/fd"))) + 32
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
    taken = []
    with contextlib.suppress(OSError):
        while True:
            taken.append(os.open(os.devnull, os.O_RDONLY))
    for _ in range(count):
        os.close(taken.pop())
    try:
        yield limit
    finally:
        for descriptor in taken:
            os.close(descriptor)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("left", range(8))
def test_running_out_of_descriptors_names_the_limit_and_leaks_nothing(left):
    before = holdings()
    with pytest.raises(ringstep.Error) as raised, descriptors_left(left) as limit:
        make("native", num_workers=4)
    assert mentions(str(raised.value), "limit", limit, "ulimit -n") and holdings() == before


def test_a_restart_without_descriptors_gives_both_reasons():
    with make("native", max_restarts=1) as envs:
        kill(envs.worker_pids[0])
        with (
            pytest.raises(ringstep.WorkerDied, match=naming("SIGKILL", "limit", "ulimit -n")),
            descriptors_left(0),
        ):
            envs.reset()


class Echo(gym.Env):
    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.MultiBinary(1)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.int8), options


def test_100_megabytes_travel_as_options_and_back_as_an_info():
    data = np.random.default_rng(0).bytes(LARGE)
    with ringstep.ShmVectorEnv([Echo]) as envs:
        assert envs.reset(options={"data": data})[1]["data"][0] == data


def test_an_observation_of_100_megabytes_arrives():
    with make("native", 1, words=LARGE // 8) as envs:
        [row] = envs.reset(seed=1)[0]
        assert row[-1] == ~row[:-1].sum() and row[-2] == row[STATE] + np.uint64(len(row) - 2)


def scribble(plan, segment, offset, count, byte):
    return arm(plan, "step", 1, f"scribble ringstep-{segment} {offset} {count} {byte}")


@pytest.mark.parametrize("segment", ["control", "data", "bell"])
@pytest.mark.parametrize("byte", [0, 255, NOISE])
def test_an_overwritten_segment_gives_an_error_that_no_restart_hides(segment, byte, tmp_path):
    with make("native", plan=tmp_path, max_restarts=3) as envs:
        envs.reset()
        scribble(tmp_path, segment, 0, 2**30, byte)
        # Damaged control words that spoil no result are found only by the next look at the header.
        with pytest.raises(ringstep.Error, match=naming("damaged", "shared memory")):
            wait_until(lambda: not intact(envs.step(ACTIONS)[0]).all())
        with pytest.raises(ringstep.Error, match=naming("damaged", "shared memory")):
            envs.reset()
        assert envs.stats()["restarts"] == 0


def test_a_worker_that_fails_in_a_damaged_segment_is_not_replaced(tmp_path):
    with make("native", plan=tmp_path, max_restarts=3) as envs:
        envs.reset()
        arm(tmp_path, "construction", 0, "scribble ringstep-control 0 8 0")
        arm(tmp_path, "construction", 1, "raise")
        kill(envs.worker_pids[0])
        with pytest.raises(ringstep.Error, match=naming("damaged", "shared memory")):
            envs.step(ACTIONS)
        assert envs.stats()["restarts"] == 1


@pytest.mark.parametrize("byte", [0, NOISE])
def test_damage_to_any_line_of_control_words_gives_an_error_or_does_no_harm(byte, tmp_path):
    """Which of the two is a race: the word's owner may write it again before anyone reads it."""
    for offset in range(0, CHANNELS, 128):
        with make("native", plan=tmp_path, num_workers=1) as envs:
            envs.reset()
            armed = scribble(tmp_path, "control", offset, 128, byte)
            try:
                assert intact(envs.step(ACTIONS)[0]).all()
                assert_works(envs)
            except ringstep.Error as error:
                assert "damaged" in str(error) or isinstance(error, ringstep.WorkerDied)
            assert not armed.exists()


@pytest.mark.parametrize("offset", [0, 8, 12, 16, 17])
def test_damage_to_a_record_on_its_way_gives_an_error(offset, tmp_path):
    """The offsets are those of its length, row and kind, and of its info's tag and count."""
    with make("native", plan=tmp_path, num_workers=1) as envs:
        envs.reset()
        # Env 0's info lies in the channel, unread, when env 1 steps.
        with open("/proc/self/maps") as maps:
            [line] = [line for line in maps if "ringstep-control" in line]
        written = ctypes.c_uint32.from_address(int(line.split("-")[0], 16) + UP_WRITTEN).value
        record = CHANNELS + CHANNEL_BYTES + written % CHANNEL_BYTES
        scribble(tmp_path, "control", record + offset, 2, 255)
        later = arm(tmp_path, "step", 3, "nothing")
        envs.send(ACTIONS)
        wait_until(lambda: not later.exists())
        with pytest.raises(ringstep.Error, match="damaged"):
            envs.recv(4)
