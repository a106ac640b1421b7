"""The peers that have settings. Each function opens one and returns its sampler.

Some run in a Python that has no ringstep, so this loads ringstep's timing code by its path.
"""

import importlib.util
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space

from reporting.results import ROOT

_spec = importlib.util.spec_from_file_location(
    "measure", ROOT / "bindings" / "python" / "ringstep" / "_cli" / "measure.py"
)
measure: Any = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(measure)


def narrow_actions(space: Any, batch_size: int) -> Iterator[Any]:
    batched = batch_space(space, batch_size)
    if batched.dtype == np.int64:
        batched.dtype = np.dtype(np.int32)  # EnvPool and PufferLib would convert anything else.
    actions: Iterator[Any] = measure.random_actions(batched, batch_size)
    return actions
