"""A restored iterator of itertools gives what the saved one would have, on every Python."""

import itertools
import operator
import zlib
from pathlib import Path

import pytest

from ringstep._state.snapshotter import Snapshotter
from state_envs import NOTHING, Holder, transfer

# It has the pickles that these iterators had in Python 3.11. Do not write it anew. It was
# zlib.compress(Snapshotter(Holder(values=stored_values())).save(NOTHING)).
STORED = Path(__file__).with_name("itertools_of_python_3_11.zlib")
STORED_SAMPLES = [
    "accumulate([1, 2, 3])",
    "accumulate([1, 9, 3], max, initial=7)",
    "accumulate([None, 0, 3], operator.is_)",
    "chain('a', '', 'bcd')",
    "chain.from_iterable(cycle(['ab', 'c']))",
    "combinations('aabc', 2)",
    "combinations('ab', 3)",
    "count(2)",
    "count(0.1, 0.1)",
    "count(2**70)",
    "count(5, -2)",
    "cycle('aab')",
    "cycle('')",
    "cycle(islice(count(), 4))",
    "islice('abcdefgh', 3)",
    "islice('abcdefgh', 1, 6, 2)",
    "islice('abcdefgh', 5, 2)",
    "islice(count(), 2, None, 3)",
    "permutations('aab')",
    "permutations('abc', 2)",
    "product('aa', 'bc', [0, 1])",
    "product('ab', '')",
    "product()",
    "repeat('a')",
    "repeat('a', 3)",
    "starmap(pow, [(2, 3), (3, 2), (4, 2)])",
    "zip_longest('abcd', 'e', fillvalue=0)",
    "zip_longest('a', 'bcd')",
]
TAKEN = [0, 1, 2, 3, 4, 5, 7, 12]


def take(iterator, count=20):
    return list(itertools.islice(iterator, count))


def started(sample, count):
    take(iterator := eval(sample, vars(itertools) | {"operator": operator}), count)
    return iterator


def stored_values():
    return [started(sample, count) for sample in STORED_SAMPLES for count in TAKEN]


@pytest.mark.parametrize("sample", [*STORED_SAMPLES, "combinations('ab', 0)"])
def test_it_goes_on_from_any_point_and_the_saved_one_too(sample):
    for count in TAKEN:
        env = Holder(value=started(sample, count))
        restored = transfer(env, Holder()).value
        assert type(restored) is type(env.value)
        assert take(restored) == take(env.value) == take(started(sample, count))


@pytest.mark.parametrize("sample", STORED_SAMPLES)
def test_a_restore_before_each_item_changes_nothing(sample):
    env, items = Holder(value=started(sample, 0)), []
    for _ in range(12):
        env = transfer(transfer(env, Holder()), Holder())
        items += take(env.value, 1)
    assert items == take(started(sample, 0), 12)


@pytest.mark.parametrize("sample", ["accumulate(count())", "chain(count())", "islice(count(), 99)"])
def test_restores_do_not_make_it_larger(sample):
    env, sizes = Holder(value=started(sample, 1)), []
    for _ in range(4):
        sizes.append(len(Snapshotter(env := transfer(env, Holder())).save(NOTHING)))
    assert len(set(sizes)) == 1


@pytest.mark.parametrize("taken", [1, 3])
@pytest.mark.parametrize("order", [1, -1])
def test_it_still_shares_its_source_and_its_items_with_the_env(taken, order):
    source, players = iter(range(9)), [Holder(), Holder()]
    turns, pairs = itertools.cycle(players), itertools.islice(source, 0, None, 2)
    for player in players:
        player.turns = turns
    take(turns, taken)
    next(pairs)
    own = [("turns", turns), ("players", players), ("source", source), ("pairs", pairs)]
    env = transfer(Holder(**dict(own[::order])), Holder())
    assert next(env.turns) is env.players[1] and env.players[0].turns is env.turns
    assert (next(env.source), next(env.pairs)) == (1, 3)


def test_the_class_itself_stays_the_same():
    assert transfer(Holder(kind=itertools.cycle), Holder()).kind is itertools.cycle


def test_a_state_that_an_older_python_wrote_opens_and_can_be_saved_again():
    env = Holder()
    Snapshotter(env).prepare(zlib.decompress(STORED.read_bytes()))()
    again = transfer(env, Holder())
    expected = list(map(take, stored_values()))
    assert list(map(take, env.values)) == expected
    assert list(map(take, again.values)) == expected
