"""Large arrays that factories capture are stored once, and a write stays the env's own."""

import mmap

import numpy as np
import psutil
import pytest

from on_system import WINDOWS
from ringstep._sharing.shared_arrays import owners
from script_pools import KINDS, Holder, listening, open_pool


def arrays():
    table = np.arange(40_000.0).reshape(200, 200)
    frozen = table + 1
    frozen.flags.writeable = False
    records = np.zeros(4000, [("day", "M8[D]"), ("price", ">f4")])
    records["price"] = np.arange(4000)
    return {
        "whole": table,
        "overlapping": table[50:150],
        "strided": table[::-2, ::3],
        "fortran": table.T,
        "unaligned": np.arange(50_001).astype(np.uint8)[1:].view(np.uint16),
        "read_only": frozen,
        "dates": np.arange(8000).astype("M8[s]").reshape(40, 200).T,
        "records": np.rec.array(records),
        "text": np.arange(4000).astype("U5"),
        "objects": np.arange(4000).astype(object),
        "masked": np.ma.masked_less(table, 5),
        "small": np.arange(3),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_arrays_arrive_intact_and_a_write_stays_the_envs_own(kind):
    data = arrays()

    def overwrite(env):
        for array in env.data.values():
            if array.flags.writeable:
                array[...] = array[::-1].copy()

    with listening() as heard, open_pool(kind, [lambda: Holder(data=data)] * 2) as envs:
        envs.apply(overwrite, env_ids=[0])
        written, untouched = envs.get_attr("data")
        assert envs.apply(lambda env: env.data["read_only"].flags.writeable) == [False] * 2
    assert heard == []
    for name, expected in arrays().items():
        assert type(untouched[name]) is type(expected), name
        for array in (untouched[name], data[name]):
            assert array.dtype == expected.dtype and np.array_equal(array, expected), name
    assert np.array_equal(written["dates"], data["dates"][::-1])


def memory_of_copies(pid):
    """Its share of the memory that no file on disk backs."""
    with open(f"/proc/{pid}/smaps_rollup") as file:
        rows = [line.split() for line in file if line.startswith(("Pss_Anon", "Pss_Shmem"))]
    return 1024 * sum(int(row[1]) for row in rows)


@pytest.mark.parametrize("kind", ["fast", "spawn"])
def test_envs_over_one_table_hold_it_once(kind):
    def used(rows):
        table = np.ones((rows, 1024))
        dates = np.ones(table.size, "M8[s]")
        factories = [
            lambda part=table[rank:]: Holder(parts=[part, table[:, ::2], dates])
            for rank in range(6)
        ]
        with open_pool(kind, factories, num_workers=1) as envs:
            envs.apply(lambda env: [part.max() for part in env.parts])
            return memory_of_copies(envs.worker_pids[0]), 2.5 * table.nbytes

    (empty, _), (full, size) = used(8), used(2048)
    assert full - empty < 1.5 * size


def file_of(array):
    """That of the memmap which holds its memory."""
    *_, whole, memory = owners(array)
    return isinstance(memory, mmap.mmap) and str(whole.filename)


@pytest.mark.parametrize("kind", ["fast", "spawn"])
def test_a_read_only_memmap_travels_as_its_path(kind, tmp_path):
    for name in ("kept", "removed"):
        np.save(tmp_path / name, np.arange(20_000.0).reshape(100, 200))
    kept, removed = (np.load(tmp_path / f"{name}.npy", "r") for name in ("kept", "removed"))
    if not WINDOWS:  # It removes no file that is mapped.
        (tmp_path / "removed.npy").unlink()
    parts = [kept, kept[10:50:2, ::-1], np.asarray(kept[3]), removed]
    with listening() as heard, open_pool(kind, [lambda: Holder(parts=parts)]) as envs:
        assert envs.apply(lambda env: file_of(env.parts[0])) == [str(tmp_path / "kept.npy")]
        assert all(map(np.array_equal, envs.get_attr("parts")[0], parts))
        assert envs.apply(lambda env: [part.flags.writeable for part in env.parts]) == [[False] * 4]
    assert heard == []


def test_a_data_frame_is_each_envs_own_also_after_a_restart():
    import pandas as pd

    days = pd.date_range("2020-01-01", periods=5000, tz="UTC")
    frame = pd.DataFrame({"price": np.arange(5000.0), "name": "a", "day": days}, index=days)

    def overwrite(env):
        env.frame.iloc[0, 0] = -1.0

    with open_pool("fast", [lambda: Holder(frame=frame)] * 2, max_restarts=1) as envs:
        envs.apply(overwrite, env_ids=[0])
        written, untouched = envs.get_attr("frame")
        assert written.iloc[0, 0] == -1
        pd.testing.assert_frame_equal(untouched, frame)
        psutil.Process(envs.worker_pids[0]).kill()
        envs.reset()
        pd.testing.assert_frame_equal(envs.get_attr("frame")[0], written)  # A call's change lasts.
        pd.testing.assert_frame_equal(envs.get_attr("frame")[1], frame)


@pytest.mark.parametrize("views", [2, 20])
def test_a_write_does_not_reach_another_captured_view_of_the_array(views):
    table = np.zeros(10**5)
    parts = [table[:] for _ in range(views)]

    def write(env):
        for index, part in enumerate(env.parts):
            part[0] += index
        return [part[0] for part in env.parts]

    def factory():
        env = Holder()
        env.parts = parts
        return env

    with open_pool("fast", [factory]) as envs:
        assert envs.apply(write) == [list(range(views))]
