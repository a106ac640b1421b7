"""pandas' frames and series. A lazy copy shares memory with its source until either is written to.

pandas has no public way to see or to set that link. This was tested with pandas 2.3 and 3.1.
"""

import functools
import sys
from typing import Any

from ringstep._errors import BadType
from ringstep._state.frozen import fill
from ringstep._state.libraries.library import Library, for_subclasses

_TESTED = ("2", "3")


def _reduce(writer: Any, frame: Any) -> Any:
    if (release := sys.modules["pandas"].__version__).partition(".")[0] not in _TESTED:
        raise BadType(f"ringstep has not been tested with pandas {release}")
    build, arguments, state = frame.__reduce_ex__(5)[:3]
    shared = [block.refs.has_reference() for block in frame._mgr.blocks]
    return build, arguments, ("frame", state, shared), None, None, fill


@functools.cache
def _lasting_block() -> Any:
    return sys.modules["pandas"].Series([0])._mgr.blocks[0]


def copy_before_writing(frame: Any, shared: list[bool] | None = None) -> None:
    """Marks the blocks that `shared` selects, or all, as shared, so that a write first copies."""
    for at, block in enumerate(frame._mgr.blocks):
        if shared is None or shared[at]:
            block.refs.add_reference(_lasting_block())


def _fill(reader: Any, frame: Any, state: Any, shared: list[bool]) -> None:
    frame.__setstate__(state)
    copy_before_writing(frame, shared)


LIBRARY = Library(for_subclasses("pandas", "NDFrame", _reduce), fillers={"frame": _fill})
