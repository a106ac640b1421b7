"""Infos: batching without loss, objects that stay in their worker, and no pickle or pipe."""

import copy
import functools
import gc
import pickle
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import ringstep
from compare import assert_same
from facts import naming
from sample_envs import Counting, Opaque, Phase

expects_remote = pytest.mark.filterwarnings("ignore:.*is not plain data")


def batched(*values):
    factories = [functools.partial(Counting, info={"x": value}) for value in values]
    with ringstep.ShmVectorEnv(factories, num_workers=0) as envs:
        envs.reset()
        return envs.step([0] * len(values))[4]["x"]


def objects(*values):
    return np.fromiter(values, object)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((0, 0.7), np.array([0, 0.7])),
        ((0, 2.0), np.array([0, 2])),
        ((0.5, 2), np.array([0.5, 2])),
        ((True, 3), np.array([1, 3])),
        ((np.float32(1), 0.5), np.array([1, 0.5], np.float32)),
        ((np.float32(1), 0.1), np.array([1, 0.1])),
        ((np.float32(1), float("nan")), np.array([1, np.nan], np.float32)),
        ((np.uint8(1), 300), np.array([1, 300])),
        ((0.5, 2**53 + 1), objects(0.5, 2**53 + 1)),
        ((1, 2**70), objects(1, 2**70)),
        ((1, None), objects(1, None)),
        ((0.5, None), objects(0.5, None)),
        ((1, "2"), objects(1, "2")),
        (({"a": 1}, 2), objects({"a": 1}, 2)),
        ((np.zeros(2), np.ones(3)), objects(np.zeros(2), np.ones(3))),
        ((np.zeros(2, int), np.full(2, 0.5)), np.array([[0, 0], [0.5, 0.5]])),
        ((np.array(["a"]), np.array(["abc"])), np.array([["a"], ["abc"]])),
        ((Phase.EARLY, Phase.LATE), objects(Phase.EARLY, Phase.LATE)),
    ],
)
def test_a_key_widens_only_when_a_value_would_change(values, expected):
    assert_same(batched(*values), expected)


def test_an_info_far_larger_than_the_channel_arrives():
    with ringstep.make_vec(Counting, 3, info=lambda env: {"big": np.arange(10**6)}) as envs:
        envs.reset()
        assert (envs.step([0, 0, 0])[4]["big"] == np.arange(10**6)).all()


def opaque_pool(info, **options):
    envs = ringstep.make_vec(Counting, 2, length=10**6, info=info, num_workers=1, **options)
    envs.reset()
    return envs


def in_worker(envs, name):
    return envs.apply(lambda env: getattr(Opaque, name), env_ids=0)[0]


def test_an_opaque_object_arrives_as_a_live_reference():
    def info(env):
        env.__dict__.setdefault("history", []).append(Opaque(len(env.actions)))
        return {"history": env.history, "nested": {"n": 1, "model": Opaque("m")}}

    with opaque_pool(info) as envs:
        before = in_worker(envs, "pickled")  # A worker starts with this process's count.
        with pytest.warns(UserWarning, match=r"'history'.*opaque_info=\"copy\"") as caught:
            first, _ = [envs.step([0, 0])[4] for _ in range(2)]
        assert len(caught) == 1
        assert in_worker(envs, "pickled") == before
        remote = first["history"][1]
        assert isinstance(remote, ringstep.Remote)
        assert [item.payload for item in remote.fetch()] == [1, 2]
        assert first["nested"]["n"].tolist() == [1, 1]
        assert first["nested"]["model"][0].fetch().payload == "m"
        assert copy.deepcopy(first)["history"][1] is remote
        with pytest.raises(TypeError, match="fetch"):
            pickle.dumps(remote)
    with pytest.raises(ringstep.Error, match="closed"):
        remote.fetch()


@expects_remote
def test_a_worker_keeps_only_the_objects_that_the_caller_holds():
    with opaque_pool(lambda env: {"x": Opaque()}) as envs:
        held = envs.step([0, 0])[4]["x"][0]
        for _ in range(50):
            envs.step([0, 0])
        gc.collect()
        assert in_worker(envs, "alive") == 1
        del held
        assert in_worker(envs, "alive") == 0


@expects_remote
def test_a_large_dict_of_opaque_objects_is_one_reference():
    with opaque_pool(lambda env: {"x": {i: Opaque(i) for i in range(100)}}) as envs:
        remote = envs.step([0, 0])[4]["x"][0]
        assert remote.fetch()[99].payload == 99
        del remote
        assert in_worker(envs, "alive") == 0


@expects_remote
def test_a_pile_of_references_warns():
    with (
        opaque_pool(lambda env: {"x": Opaque()}) as envs,
        pytest.warns(match=naming("are held", "ringstep.Remote", "'x'")),
    ):
        pile = [envs.step([0, 0])[4] for _ in range(5100)]
    assert len(pile) == 5100


def test_opaque_values_can_be_copied_instead():
    with opaque_pool(lambda env: {"x": Opaque(4), "y": 1}, opaque_info="copy") as envs:
        infos = envs.step([0, 0])[4]
    assert [item.payload for item in infos["x"]] == [4, 4]
    assert infos["y"].dtype == np.int64


STEPPING = """
    import os, numpy as np, ringstep
    from ringstep._codec import pickling
    from sample_envs import Counting, Phase

    def forbid_pickle(env=None):
        def fail(*args, **kwargs):
            raise AssertionError("a step used pickle")
        pickling.Pickler.dumps = pickling.loads = fail

    info = {"n": 1, "a": np.ones(3), "s": "x", "e": Phase.LATE, "d": {"t": (np.float32(1), None)}}
    envs = ringstep.make_vec(Counting, 4, info=info, num_workers=2, autoreset_mode="SameStep")
    envs.reset(seed=0)
    envs.apply(forbid_pickle, env_ids=[0, 2])
    forbid_pickle()
    os.write(1, b"BEGIN")
    for _ in range(300):
        infos = envs.step(np.zeros(4, int))[4]
    os.write(1, b"END")
    assert infos["final_info"]["e"][3] is Phase.LATE
"""


def test_steps_with_ordinary_infos_pickle_nothing_and_write_to_no_descriptor(tmp_path):
    trace = tmp_path / "trace"
    calls = "trace=write,writev,pwrite64,pwritev,sendto,sendmsg,sendmmsg,vmsplice,splice,execve"
    script = f"import sys; sys.path[:] = {sys.path}\n{textwrap.dedent(STEPPING)}"
    command = ["strace", "-f", "-qq", "-o", trace, "-e", calls, sys.executable, "-c", script]
    subprocess.run(command, check=True)
    lines = [line for line in trace.read_text().splitlines() if "resumed>" not in line]
    assert len([line for line in lines if re.search(r"\bexecve\(", line)]) >= 3
    [begin] = [index for index, line in enumerate(lines) if 'write(1, "BEGIN"' in line]
    assert 'write(1, "END"' in lines[begin + 1]
