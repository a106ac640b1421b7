"""Writes sound inputs for each fuzz target to start from: `seeds.py <directory>`."""

import re
import struct
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import ringstep
from ringstep import _core
from ringstep._codec import space_tree
from ringstep._codec.tensor_specs import tensor_specs
from ringstep._codec.values import Hooks


def encode(value):
    return _core.encode(value, Hooks())


def spec(space):
    tensors = tensor_specs(space_tree.tree_of(space, "observation"))
    shape = np.array([2])
    return encode(
        {
            "observations": tensors,
            "actions": tensors[:1],
            "reward_shape": shape,
            "uncast_actions": True,
        }
    )


def channel(*records):
    data = b"".join(struct.pack("QIHH", len(body), 1, kind, 0) + body for kind, body in records)
    return struct.pack("I", len(data)) + data


layout = Path(__file__).parents[2] / "shm/layout.hpp"


def present_snapshot():
    """It has an attachment, and a part of the caller's."""
    with ringstep.make_vec("InvertedPendulum-v5", 2, num_workers=0) as envs:
        envs.reset(seed=0)
        return envs.snapshot()._with(note=1).__getstate__()


stored = Path(__file__).parents[1] / "python/snapshots/version-1"
version = int(re.search(r"kLayoutVersion = (\d+)", layout.read_text())[1])
values = [None, True, -3, 0.5, "text", b"\0", np.float16(2), np.uint64(2**63), np.eye(2), 1j, int]
info, failure = 0, 4  # RecordKind
seeds = {
    "value": [*map(encode, values), encode({"all": values, 1: (), 2.5: {True: []}})],
    "spec": [
        spec(gym.spaces.Box(np.float32([0, 1]), np.float32([2, 3]))),
        spec(gym.spaces.Dict(a=gym.spaces.Discrete(3), b=gym.spaces.MultiBinary((2, 2)))),
    ],
    "header": [struct.pack("8sIIQ104x", b"ringstep", version, 0, 128)],
    "record": [channel((info, encode({"a": 1})), (failure, encode(["step", 0, "E", "", "", b""])))],
    "snapshot": [path.read_bytes() for path in sorted(stored.glob("native-*.snapshot"))]
    + [present_snapshot()],
}
for target, inputs in seeds.items():
    directory = Path(sys.argv[1], target)
    directory.mkdir(parents=True)
    for index, data in enumerate(inputs):
        (directory / str(index)).write_bytes(data)
