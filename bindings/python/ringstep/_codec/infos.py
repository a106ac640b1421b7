"""Batching of an info key whose values differ in type or shape between envs."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _is_number(value: object) -> bool:
    return type(value) in (int, float, bool) or isinstance(value, np.number)


def _fill(dtype: np.dtype[Any], column: NDArray[Any], rows: list[int]) -> NDArray[Any] | None:
    """The values as one array of this type, or None if that would change one."""
    array = np.zeros((len(column), *np.shape(column[rows[0]])), dtype)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        for row in rows:
            given = np.asarray(column[row])
            try:
                array[row] = given
            except (TypeError, ValueError, OverflowError):
                return None
            # Python's numbers compare exactly, where NumPy would round a large int to a float.
            stored = np.asarray(array[row])
            same = (stored.astype(object) == given.astype(object)) | (
                (stored != stored) & (given != given)
            )
            if not np.all(same):
                return None
    return array


def _merge_dicts(column: NDArray[Any], rows: list[int], loosely: bool) -> dict[Any, Any]:
    """The dicts in `rows` as Gymnasium batches infos."""
    merged: dict[Any, Any] = {}
    rows_by_key: dict[Any, list[int]] = {}
    for row in rows:
        for key in column[row]:
            rows_by_key.setdefault(key, []).append(row)
    for key, holders in rows_by_key.items():
        values = np.full(len(column), None, object)
        for row in holders:
            values[row] = column[row][key]
        merged[key] = values if key == "final_obs" else merge_column(values, holders, loosely)
        mask = merged[f"_{key}"] = np.zeros(len(column), bool)
        mask[holders] = True
    return merged


def _fill_loosely(column: NDArray[Any], rows: list[int]) -> NDArray[Any] | None:
    first = np.asarray(column[rows[0]])
    if first.dtype.kind not in "fc":
        return _fill(first.dtype, column, rows) if first.dtype.kind in "biu" else None
    array = np.zeros((len(column), *first.shape), first.dtype)
    try:
        with np.errstate(over="raise"):
            for row in rows:
                array[row] = column[row]
    except (TypeError, ValueError, ArithmeticError):
        return None
    return array


def merge_column(column: NDArray[Any], rows: list[int], loosely: bool = False) -> Any:
    """Gymnasium's array for the objects in `rows` if no value changes in it; else a wider one.

    `loosely`: it is no change to round a float, to broadcast, or to make None a NaN.
    """
    values = [column[row] for row in rows]
    if all(isinstance(value, dict) for value in values):
        return _merge_dicts(column, rows, loosely)
    if not (_is_number(values[0]) or isinstance(values[0], np.ndarray)):
        return column
    if loosely and (array := _fill_loosely(column, rows)) is not None:
        return array
    try:
        arrays = [np.asarray(value) for value in values]
    except ValueError:
        return column
    first = arrays[0]
    if all(array.dtype == first.dtype and array.shape == first.shape for array in arrays):
        alike = np.zeros((len(column), *first.shape), first.dtype)
        alike[rows] = np.stack(arrays) if first.dtype == object else arrays
        return alike
    kinds = "biufc" if first.dtype.kind in "biufc" else first.dtype.kind
    if any(array.shape != first.shape or array.dtype.kind not in kinds for array in arrays):
        return column
    for dtype in (first.dtype, np.result_type(*{array.dtype for array in arrays})):
        if (array := _fill(dtype, column, rows)) is not None:
            return array
    return column
