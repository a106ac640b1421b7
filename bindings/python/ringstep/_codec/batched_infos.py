"""Takes the infos of a vector env apart, into a dict for each env."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def _items(value: Any, count: int) -> Any:
    if isinstance(value, Mapping):
        return infos_by_env(value, count)
    if hasattr(value, "__array__") and getattr(value, "shape", ())[:1] == (count,):
        value = np.asarray(value)
        # Batched again, NumPy's own bools would give an array of objects.
        return value.tolist() if value.dtype == bool and value.ndim == 1 else value
    if isinstance(value, list | tuple) and len(value) == count:
        return value
    return [value] * count


def infos_by_env(infos: Mapping[Any, Any], count: int) -> list[dict[Any, Any]]:
    """An item `_key` says which envs have `key`. A value that is no batch goes to each of them."""
    rows: list[dict[Any, Any]] = [{} for _ in range(count)]
    masks = {f"_{key}" for key in infos}
    for key, value in infos.items():
        if key in masks:
            continue
        items, mask = _items(value, count), infos.get(f"_{key}")
        for env in range(count) if mask is None else np.flatnonzero(mask).tolist():
            rows[env][key] = items[env]
    return rows
