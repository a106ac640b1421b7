"""The stored format. Saved states name this module and its two functions, so never rename them.

A state is MAGIC, the version in two bytes (little-endian), and a pickle of protocol 5. The pickle
holds `make(tag, ...)` for each object that it cannot build alone, and `fill(obj, (tag, ...))` for
contents that may refer back to their object. reader.py and libraries/ give the tags their meaning,
and version_1/ those that are no longer written. A tag that has been released never changes.
"""

from typing import Any

from ringstep._errors import BadValue

MAGIC = b"RSPY"
VERSION = 2
HEADER = MAGIC + VERSION.to_bytes(2, "little")


def make(tag: str, *arguments: Any) -> Any:
    raise BadValue("only ringstep's restore can load an env's state")


def fill(obj: Any, contents: tuple[Any, ...]) -> None:
    raise BadValue("only ringstep's restore can load an env's state")


def filled(arguments: tuple[Any, ...], *contents: Any) -> tuple[Any, ...]:
    """For a pickler: `make(*arguments)`, and then `fill` with the contents."""
    return make, arguments, contents, None, None, fill


class Call:
    """Is saved as `make(*arguments)`. The pickle does not name this class."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments


def version_of(state: bytes) -> int:
    if len(state) < len(HEADER) or state[: len(MAGIC)] != MAGIC:
        raise BadValue("the saved state is not that of a Python env")
    if (version := int.from_bytes(state[len(MAGIC) : len(HEADER)], "little")) > VERSION:
        raise BadValue(
            f"the saved state has version {version}, and this release of ringstep reads up to "
            f"version {VERSION}; upgrade ringstep"
        )
    return version
