"""Exact comparison of nested results."""

import numpy as np


def assert_same(actual, expected, where="result"):
    """Equal in type, dtype, shape, key order and value; NaN equals NaN."""
    assert type(actual) is type(expected), f"{where}: {actual!r} != {expected!r}"
    if isinstance(expected, dict):
        assert list(actual) == list(expected), f"{where}: {list(actual)} != {list(expected)}"
        for key in expected:
            assert_same(actual[key], expected[key], f"{where}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), where
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, f"{where}[{index}]")
    elif isinstance(expected, np.ndarray | np.generic):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
        if expected.dtype == object:
            assert_same(actual.tolist(), expected.tolist(), where)
        else:
            np.testing.assert_array_equal(actual, expected, where)
    else:
        both_nan = actual != actual and expected != expected
        assert both_nan or actual == expected, f"{where}: {actual!r} != {expected!r}"


def _in_space_types(value):
    if isinstance(value, dict):
        return {key: _in_space_types(value[key]) for key in sorted(value)}
    if type(value) is tuple:
        return tuple(map(_in_space_types, value))
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value[()]
    return np.int64(value) if type(value) is int else value


def assert_same_step(actual, expected):
    """Gymnasium leaves a final observation's scalars and key order as the env gave them."""
    for result in (actual, expected):
        finals = result[-1].get("final_obs", ())
        for index, final in enumerate(finals):
            finals[index] = _in_space_types(final)
    assert_same(actual, expected)
