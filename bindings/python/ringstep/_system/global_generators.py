"""The random generators that a process has one of: those of `random`, NumPy and PyTorch."""

import random
import sys
from typing import Any

import numpy as np

SEEDERS = {"random": "seed", "numpy.random": "seed", "torch": "manual_seed"}
"""Each generator's module, and the name of the function there that seeds it."""


def instances() -> dict[str, Any]:
    """By the names that snapshots store. PyTorch's is here only once it has been imported."""
    numpys = np.random.mtrand._rand
    found = {"random": random._inst, "numpy": numpys, "numpy bits": numpys._bit_generator}
    torchs = getattr(sys.modules.get("torch"), "default_generator", None)
    return found if torchs is None else found | {"torch": torchs}


def name_of(obj: object) -> str | None:
    """None unless the object is a global generator."""
    return next((name for name, each in instances().items() if each is obj), None)


def named(name: str) -> Any:
    return instances()[name]


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(divmod(seed, 2**32))
    if (torch := sys.modules.get("torch")) is not None:
        torch.manual_seed(seed)


def get_state(module: str) -> Any:
    """As plain data, which snapshots store. It bypasses any wrapper of the module's function."""
    if module == "random":
        version, words, normal = random._inst.getstate()
        return version, np.array(words, "<u4").tobytes(), normal
    if module == "numpy.random":
        state: Any = np.random.mtrand._rand.get_state(legacy=True)
        return state[0], state[1].astype("<u4").tobytes(), *state[2:]
    return sys.modules["torch"].get_rng_state().numpy().tobytes()


def set_state(module: str, state: Any) -> None:
    if module == "random":
        random.setstate((state[0], tuple(np.frombuffer(state[1], "<u4").tolist()), state[2]))
    elif module == "numpy.random":
        np.random.set_state((state[0], np.frombuffer(state[1], "<u4").tolist(), *state[2:]))
    else:
        torch = sys.modules["torch"]
        torch.set_rng_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))
