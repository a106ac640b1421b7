"""The MuJoCo envs draw from the NumPy that ringstep was built with, not from the installed one."""

import ctypes

import numpy as np

from ringstep import _core


def test_they_are_the_installed_numpys_to_the_bit_also_in_the_tails():
    draw = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(_core.STANDARD_NORMAL_ADDRESS)
    bits = np.random.PCG64(0)
    address = bits.ctypes.bit_generator
    expected = np.random.default_rng(0).standard_normal(500_000)
    # Beyond 3.66 a draw calls log1p, which a cross compiler might take from another C library.
    assert np.count_nonzero(np.abs(expected) > 3.66) > 100
    np.testing.assert_array_equal([draw(address) for _ in expected], expected)
