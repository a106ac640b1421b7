"""Python values cross the codec exactly."""

import collections
import enum

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import ringstep
from compare import assert_same
from ringstep import _core
from ringstep._codec.values import Hooks
from sample_envs import Opaque, Phase

Point = collections.namedtuple("Point", "x y")


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class NeverPickles(Hooks):
    def dumps(self, obj):
        raise AssertionError(f"{obj!r} was pickled")


def round_trip(value, hooks=None):
    hooks = hooks or NeverPickles()
    return _core.decode(_core.encode(value, hooks), hooks)


dtypes = arrays.scalar_dtypes() | arrays.unicode_string_dtypes() | arrays.byte_string_dtypes()
numpy_values = arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, min_side=0, max_side=3))
keys = st.none() | st.booleans() | st.integers() | st.text(st.characters(), max_size=5)
leaves = st.one_of(
    keys,
    st.floats(),
    st.complex_numbers(allow_nan=False),
    st.binary(max_size=200),
    numpy_values,
    numpy_values.map(np.transpose),
    dtypes.flatmap(arrays.from_dtype),
    st.sampled_from([*Phase, Access.READ | Access.WRITE, np.longlong(3), {1, 2}]),
)
values = st.recursive(
    leaves,
    lambda parts: st.one_of(
        st.lists(parts, max_size=4),
        st.lists(parts, max_size=4).map(tuple),
        st.dictionaries(keys, parts, max_size=4),
        st.dictionaries(keys, parts, max_size=2).map(collections.OrderedDict),
        st.builds(Point, parts, parts),
    ),
    max_leaves=10,
)
seeded = settings(max_examples=400, derandomize=True, database=None, deadline=None)


@seeded
@given(values)
def test_plain_values_round_trip_without_pickle(value):
    assert_same(round_trip(value), value)


@seeded
@given(values, st.data())
def test_a_truncated_message_is_an_error(value, data):
    encoded = _core.encode(value, Hooks())
    cut = data.draw(st.integers(0, len(encoded) - 1))
    with pytest.raises(ringstep.Error, match="damaged"):
        _core.decode(encoded[:cut], Hooks())


@pytest.mark.parametrize(
    "value",
    [
        np.array([1, "a", None], object),
        collections.Counter("abb"),
        collections.defaultdict(list, a=[1]),
        np.arange(12).reshape(3, 4)[::2, ::-1],
    ],
)
def test_less_common_containers_round_trip(value):
    assert_same(round_trip(value), value)


def test_other_objects_are_pickled_for_calls():
    [copy] = round_trip([Opaque(5)], Hooks())
    assert copy.payload == 5


def test_a_cyclic_argument_is_pickled_whole():
    cycle = []
    cycle += [cycle, cycle]
    copy = round_trip(cycle, Hooks())
    assert copy[0] is copy
