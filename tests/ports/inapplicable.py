"""Reads inapplicable.toml, which lists the tests that a system leaves out, and why."""

import fnmatch
import tomllib
from pathlib import Path

_LIST = Path(__file__).with_name("inapplicable.toml")


def reasons(system, language):
    """Each pattern's reason. Only `*` is special in a pattern."""
    entries = tomllib.loads(_LIST.read_text(encoding="utf-8"))["left_out"]
    return {
        pattern: " ".join(entry["reason"].split())
        for entry in entries
        if system in entry["on"]
        for pattern in entry.get(language, [])
    }


def matches(name, pattern):
    return fnmatch.fnmatchcase(name, pattern.replace("[", "[[]"))


def summary(left_out):
    """From the reason of each test that was left out."""
    counts = {reason: left_out.count(reason) for reason in left_out}
    return [f"{count:4} left out: {reason}" for reason, count in counts.items()]
