"""The stored format: old files open, bad ones are refused by name, and a save is atomic."""

import copy
import ctypes
import os
import pickle
import signal
import struct
import subprocess
import sys
import zlib

import pytest

import faulty
import ringstep
from compare import assert_same
from facts import in_order, mentions, naming
from on_system import WINDOWS
from ringstep import Snapshot


@pytest.fixture(scope="module")
def pool():
    with ringstep.make_vec("ringstep/CartPole-v1", 2, num_workers=0) as envs:
        yield envs


@pytest.fixture
def path(pool, tmp_path):
    pool.reset(seed=0)
    pool.snapshot().save(tmp_path / "run.snapshot")
    return tmp_path / "run.snapshot"


def test_the_layout_is_as_documented(path):
    data = path.read_bytes()
    magic, version, checksum, size, _, head_checksum = struct.unpack_from("<8sIIQII", data)
    assert (magic, version, size) == (b"\x89RSNAP\r\n", 2, len(data) - 32)
    assert (checksum, head_checksum) == (zlib.crc32(data[32:]), zlib.crc32(data[:28]))
    # The pool; its seed and its one worker's restarts; no part of the caller's; the envs.
    assert struct.unpack_from("<II QQI Q IIIQ", data, 32) == (
        2,
        0,
        12,
        0,
        0,
        0,
        2,
        0,
        0,
        1 + 40 + 4 * 8,
    )
    kind = b"native ringstep/CartPole-v1()"
    assert data.endswith(struct.pack("<IQ", 0, len(kind)) + kind)


FOREIGN = in_order("not", "ringstep snapshot")


def refusal(path, data):
    path.write_bytes(data)
    with pytest.raises(ValueError, match=path.name) as caught:
        Snapshot.load(path)
    assert isinstance(caught.value, ringstep.Error)
    return str(caught.value)


def test_each_cut_and_each_changed_byte_is_refused(path):
    data = path.read_bytes()
    assert mentions(refusal(path, b""), "empty")
    assert mentions(refusal(path, data + b"\0"), "damaged")
    for at in range(len(data)):
        assert at == 0 or mentions(refusal(path, data[:at]), "cut short")
        changed = data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]
        assert mentions(refusal(path, changed), "damaged" if at >= 8 else FOREIGN)


def test_a_newer_or_foreign_file_is_refused_as_such(path):
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 8, 3)
    struct.pack_into("<I", data, 28, zlib.crc32(data[:28]))
    assert mentions(refusal(path, data), in_order("version 3", 2))
    assert mentions(refusal(path, pickle.dumps([1])), FOREIGN)
    # It has no blocks, and could never be read into memory. Windows would write them all.
    os.truncate(path, 2**24 if WINDOWS else 2**40)
    with pytest.raises(ValueError, match=naming(path.name, FOREIGN)):
        Snapshot.load(path)


def test_the_systems_failures_are_oserrors(path, tmp_path):
    saved = Snapshot.load(path)
    pipe = "NUL" if WINDOWS else tmp_path / "pipe"
    if not WINDOWS:
        os.mkfifo(pipe)
    for call in (Snapshot.load, saved.save):
        with pytest.raises(FileNotFoundError, match="nowhere"):
            call(tmp_path / "nowhere" / "file")
        with pytest.raises(IsADirectoryError):
            call(tmp_path)
        with pytest.raises(OSError, match=r"pipe|NUL"):
            call(pipe)
        with pytest.raises(TypeError, match="path"):
            call(3)


def test_a_save_keeps_a_link_and_the_files_mode(pool, path, tmp_path):
    path.chmod(0o600)
    (link := tmp_path / "dernier état").symlink_to(path.name)
    pool.snapshot([1]).save(str(link))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert Snapshot.load(os.fsencode(path)).env_ids == [1]
    assert sorted(os.listdir(tmp_path)) == [link.name, path.name]


def test_a_save_that_finds_no_room_leaves_the_old_file_alone(pool, path):
    import resource

    old, saved = path.read_bytes(), pool.snapshot([1])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            saved.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == old and os.listdir(path.parent) == [path.name]


SAVING = """if True:
    import resource, signal, sys, ringstep
    envs = ringstep.make_vec("ringstep/CartPole-v1", 1000, num_workers=0)
    envs.reset(seed=0)
    saved = envs.snapshot()
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # The write that passes the limit kills it.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    saved.save(sys.argv[1])
"""


def test_a_kill_in_the_middle_of_a_save_leaves_the_old_file_whole(path):
    old = path.read_bytes()
    done = subprocess.run([sys.executable, "-c", SAVING, path], timeout=faulty.PATIENCE)
    assert done.returncode == -signal.SIGXFSZ
    assert [each.stat().st_size for each in path.parent.glob("*.tmp")] == [20_000]
    assert path.read_bytes() == old


def test_it_can_be_pickled_and_copied(pool, path):
    saved = Snapshot.load(path)
    data = pickle.dumps(saved)
    assert b"ringstep._" not in data
    expected = pool.restore(saved)
    for again in (pickle.loads(data), copy.deepcopy(saved)):
        pool.reset(seed=9)
        assert_same(pool.restore(again), expected)


def test_the_c_api_restores_and_saves_python_envs(tmp_path):
    library = ctypes.CDLL(ringstep.get_library())
    library.ringstep_error_message.restype = ctypes.c_char_p

    def call(name, *arguments):
        status = getattr(library, f"ringstep_{name}")(*arguments)
        assert status == 0, library.ringstep_error_message()

    pool, vector, loaded, saved = (ctypes.c_void_p() for _ in range(4))
    batch, every_env = (ctypes.c_size_t * 9)(72), (None, ctypes.c_size_t(0))
    with ringstep.make_vec("Pendulum-v1", 2) as envs:
        first = envs.reset(seed=0)
        envs.snapshot().save(tmp_path / "from-python")
        expected = envs.step([[1.0], [-1.0]])

        call(
            "pool_open_gymnasium",
            b"Pendulum-v1",
            os.fsencode(sys.executable),
            2,
            None,
            ctypes.byref(pool),
        )
        call("vector_new", pool, 0, ctypes.byref(vector))
        call("snapshot_load", bytes(tmp_path / "from-python"), ctypes.byref(loaded))
        call("vector_restore", vector, loaded, *every_env, batch)
        call("vector_snapshot", vector, *every_env, ctypes.byref(saved))
        call("snapshot_save", saved, bytes(tmp_path / "from-c"))
        library.ringstep_batch_release(batch)
        library.ringstep_snapshot_free(loaded)
        library.ringstep_snapshot_free(saved)
        library.ringstep_vector_free(vector)
        library.ringstep_pool_free(pool)

        assert_same(envs.restore(Snapshot.load(tmp_path / "from-c")), first)
        assert_same(envs.step([[1.0], [-1.0]]), expected)
