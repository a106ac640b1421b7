"""The set in which a repr notes that it is running is no state of the env's."""

import dataclasses
import reprlib

import pytest

from state_envs import Holder, transfer


@dataclasses.dataclass
class Made:
    text: str


class Guarded:
    def __init__(self, text):
        self.text = text

    @reprlib.recursive_repr()
    def __repr__(self):
        return self.text


@pytest.mark.parametrize("cls", [Made, Guarded])
def test_an_object_whose_repr_guards_against_recursion_is_saved(cls):
    assert transfer(Holder(note=cls("a")), Holder(note=cls("b"))).note.text == "a"
