"""The files in _state/libraries/ are found by their names, and share one table of tags."""

import collections
from pathlib import Path

import pytest

from ringstep._state import libraries
from ringstep._state.libraries.library import all_libraries
from ringstep._state.reader import Reader


def test_every_file_for_a_package_is_found():
    files = list(Path(libraries.__file__).parent.glob("*_state.py"))
    assert len(all_libraries()) == len(files) >= 6


@pytest.mark.parametrize("table", ["makers", "fillers"])
def test_no_two_packages_share_a_tag(table):
    tags = collections.Counter(tag for each in all_libraries() for tag in getattr(each, table))
    assert set(tags.values()) == {1}
    assert tags.keys() <= getattr(Reader, table).keys()
