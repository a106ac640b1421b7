"""The helper that other tests match messages with must fail when a fact is missing."""

import re

import pytest

from facts import in_order, mentions

MESSAGE = 'env 12: observation["depth"] has shape (84, 64), not (64, 84)\nin envs 2-3 after 0.5 s'


def test_facts_may_come_in_any_order_and_on_any_line():
    assert mentions(MESSAGE, "0.5 s", "envs 2-3", '["depth"]', 12, re.compile("size|shape"))
    assert mentions(MESSAGE, in_order("(84, 64)", "(64, 84)"), "env 12:")


@pytest.mark.parametrize(
    "fact", ["env 1", "envs 2", 3, 0, "5 s", "dept", "serv", "s.ape", in_order("not", "shape")]
)
def test_one_missing_fact_fails(fact):
    assert not mentions(MESSAGE, "env 12", fact)
