"""Files of version 1 open for good, and go on as the envs that saved them did."""

from pathlib import Path

import numpy as np
import pytest

from ringstep import Snapshot
from stored_snapshots import CASES, go_on

STORED = Path(__file__).parent / "version-1"
POOLS = [
    pytest.param(name, num_workers, marks=pytest.mark.heavy if case.heavy else ())
    for name, case in CASES.items()
    for num_workers in case.workers
]


@pytest.mark.parametrize(("name", "num_workers"), POOLS)
def test_a_file_goes_on_as_recorded(name, num_workers, tmp_path):
    with CASES[name].open(tmp_path, num_workers) as envs:
        start, _ = envs.restore(Snapshot.load(STORED / f"{name}.snapshot"))
        results = go_on(CASES[name], envs, start)
    with np.load(STORED / f"{name}.npz", allow_pickle=False) as recording:
        for key, expected in recording.items():  # A later release may give more infos.
            actual = results[key]
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), key
            if expected.dtype.kind == "f":  # Another machine's sine may differ in its last bit.
                np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-7, err_msg=key)
            else:
                np.testing.assert_array_equal(actual, expected, key)


def test_each_file_has_version_1_a_recording_and_a_test():
    expected = {name + suffix for name in CASES for suffix in (".snapshot", ".npz")}
    assert {path.name for path in STORED.iterdir()} == expected
    for path in STORED.glob("*.snapshot"):
        assert path.read_bytes()[:12] == b"\x89RSNAP\r\n\1\0\0\0", path.name
