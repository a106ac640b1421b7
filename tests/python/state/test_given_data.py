"""Large data that an env was given is named by a digest, unless the env has written to it."""

import pickle

import numpy as np
import pytest

from compare import assert_same
from facts import naming
from ringstep._sharing.captured_arrays import CapturedArrays, private_buffers
from ringstep._state import buffers
from ringstep._state.snapshotter import Snapshotter
from state_envs import NOTHING, Holder, transfer

TABLE = np.random.default_rng(0).random((500, 100))


def captured(value):
    """A copy, as a worker would get it."""
    arrays = CapturedArrays()
    data = pickle.dumps(value, 5, buffer_callback=lambda each: arrays.add(each) is None)
    arrays.store()
    return pickle.loads(data, buffers=private_buffers(arrays.handle, arrays.size, arrays.places))


def env_with(table):
    return Holder(table=table, row=table[7])


@pytest.mark.parametrize("give", [captured, np.copy, lambda table: np.tile(table, (2, 1))[500:]])
def test_unchanged_data_is_found_in_the_target(give):
    state = Snapshotter(env_with(captured(TABLE))).save(NOTHING)
    assert len(state) < 5000
    target = Holder(table=(table := give(TABLE)))
    Snapshotter(target).prepare(state)()
    assert np.shares_memory(target.row, table)
    assert_same((target.table, target.row), (TABLE, TABLE[7]))


def test_an_ordinary_array_loads_where_the_data_was_captured():
    assert_same(transfer(env_with(TABLE + 1), env_with(captured(TABLE))).table, TABLE + 1)


def test_other_data_is_refused():
    with pytest.raises(ValueError, match=naming("array", "400000 bytes", "same data")):
        transfer(env_with(captured(TABLE)), env_with(captured(TABLE + 1)))


@pytest.mark.parametrize("system_tells_of_writes", [True, False])
def test_writes_are_saved_and_undone(monkeypatch, system_tells_of_writes):
    if not system_tells_of_writes:
        monkeypatch.setattr(buffers, "_written_pages", lambda _: None)
    snapshotter = Snapshotter(env := env_with(captured(TABLE)))
    clean = snapshotter.save(NOTHING)
    env.table[-1, -1] = 9
    written = snapshotter.save(NOTHING)
    for state, last in (written, 9), (clean, TABLE[-1, -1]), (written, 9), (clean, TABLE[-1, -1]):
        snapshotter.prepare(state)()
        assert env.table[-1, -1] == last
        env.table[-1, -1] = 5


def test_equal_buffers_stay_apart():
    env, target = (Holder(both=captured([TABLE.copy(), TABLE.copy()])) for _ in "ab")
    assert not np.shares_memory(*transfer(env, target).both)


def test_a_read_only_file_is_not_saved(tmp_path):
    np.save(tmp_path / "table.npy", TABLE)
    env, target = (env_with(np.load(tmp_path / "table.npy", mmap_mode="r")) for _ in "ab")
    assert len(Snapshotter(env).save(NOTHING)) < 5000
    assert_same(np.array(transfer(env, target).row), TABLE[7])


def test_frames_and_tensors():
    import pandas as pd
    import torch

    def make():
        tensor = torch.from_numpy(captured(TABLE + 1))
        small = torch.rand(4)
        frame = captured(pd.DataFrame(TABLE))
        return Holder(
            frame=frame, tensor=tensor, small=small, end=small[2:], net=torch.nn.Linear(4, 1)
        )

    env, target = make(), make()
    assert len(Snapshotter(env).save(NOTHING)) < 9000
    transfer(env, target)
    assert target.frame.equals(env.frame)
    assert target.tensor.equal(env.tensor)
    assert target.net(target.small) == env.net(env.small)
    target.small += 1
    assert target.end.equal(env.end + 1)
