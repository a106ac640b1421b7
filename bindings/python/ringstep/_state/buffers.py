"""The memory behind arrays. It is saved once for all its views, or only named by a digest."""

import hashlib
import mmap
import sys
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringstep._errors import BadValue
from ringstep._sharing.arrays import Captured, captured, has_captured, owners
from ringstep._state import objects, paths

Bytes = NDArray[np.uint8]

# The bits of an entry in /proc/self/pagemap.
_PRESENT, _SWAPPED, _OF_FILE = (np.uint64(1 << bit) for bit in (63, 62, 61))
_CHUNK = 1 << 20

_digests: dict[tuple[int, ...], bytes] = {}  # of data that cannot change


class Block(NamedTuple):
    """`constant`: the env was given these bytes, and has not changed them."""

    data: Bytes
    constant: bool = False
    source: Any = None  # a Captured, or the mmap of a file


def address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def as_bytes(array: NDArray[Any]) -> Bytes:
    """A contiguous array's memory."""
    return np.asarray(array).ravel("K").view(np.uint8)


def _written_pages(data: Bytes) -> NDArray[np.intp] | None:
    """The pages of a private mapping that have left their file. None if the system won't say."""
    if sys.platform != "linux":
        return None
    first = address(data) // mmap.PAGESIZE
    count = (address(data) + len(data) - 1) // mmap.PAGESIZE - first + 1
    try:
        with open("/proc/self/pagemap", "rb", buffering=0) as file:
            file.seek(8 * first)
            entries = np.frombuffer(file.read(8 * count), np.uint64)
    except OSError:
        return None
    if len(entries) != count:
        return None
    return np.flatnonzero((entries & (_PRESENT | _SWAPPED) != 0) & (entries & _OF_FILE == 0))


def _is_unchanged(buffer: Captured) -> bool:
    if (pages := _written_pages(buffer.current)) is None:
        starts, size = list(range(0, len(buffer.current), _CHUNK)), _CHUNK
    else:
        shift, size = address(buffer.current) % mmap.PAGESIZE, mmap.PAGESIZE
        starts = (pages * size - shift).tolist()
    parts = (slice(max(start, 0), start + size) for start in starts)
    return all(np.array_equal(buffer.current[part], buffer.original[part]) for part in parts)


def bases(array: NDArray[Any]) -> list[Any]:
    """The array, what it is a view of, and so on down to the memory's owner."""
    chain = list(owners(array))
    # np.lib.stride_tricks puts an object of its own between a view and its base.
    return chain + bases(chain[-1].base) if type(chain[-1]).__name__ == "DummyArray" else chain


def is_tensor(obj: object) -> bool:
    return type(obj).__name__ == "Tensor" and objects.package_of(type(obj)) == "torch"


def block_of(array: NDArray[Any]) -> Block | None:
    """All the memory that the array is a part of; None if that is not in one piece."""
    chain = bases(array)
    root = next(each for each in reversed(chain) if isinstance(each, np.ndarray))
    if not root.flags.owndata and (buffer := captured(array)) is not None:
        return Block(buffer.current, True, buffer)
    if is_tensor(tensor := chain[-1]):  # Each tensor of a storage has an array of its own.
        return Block(tensor.new_empty(0).byte().set_(tensor.untyped_storage()).numpy())
    if root.dtype.hasobject or not (root.flags.owndata or root.flags.forc):
        return None
    is_file = isinstance(chain[-1], mmap.mmap) and getattr(root, "mode", None) == "r"
    return Block(as_bytes(root), is_file, chain[-1] if is_file else None)


def is_unchanged(block: Block) -> bool:
    return block.constant and (type(block.source) is not Captured or _is_unchanged(block.source))


def digest(block: Block) -> bytes:
    """Of a constant block as it was given, or of another as it is."""
    if not block.constant:
        return hashlib.sha256(block.data.data).digest()
    is_captured = type(block.source) is Captured
    data = block.source.original if is_captured else block.data
    key = address(data), len(data)
    if key not in _digests:
        _digests[key] = hashlib.sha256(data.data).digest()
        weakref.finalize(data.base if is_captured else block.source, _digests.pop, key, None)
    return _digests[key]


def _arrays(layers: Sequence[Any]) -> Iterator[NDArray[Any]]:
    for each in paths.reachable(layers):
        array: Any = array_of_tensor(each) if is_tensor(each) else each
        if issubclass(type(array), np.ndarray) and array.nbytes and not array.dtype.hasobject:
            yield array


def given(layers: Sequence[Any]) -> list[Block]:
    """The env's captured buffers. They are kept from before its first restore, which may replace
    them with edited copies, since a later one may need them."""
    blocks = map(block_of, _arrays(layers)) if has_captured() else ()
    found = {address(each.data): each for each in blocks if each is not None and each.constant}
    return list(found.values())


def _candidates(layers: Sequence[Any], kept: list[Block], size: int) -> Iterator[tuple[int, Block]]:
    """The env's blocks of this size, each with its address."""
    yield from ((address(each.data), each) for each in kept if len(each.data) == size)
    for each in _arrays(layers):
        if (block := block_of(each)) is not None and len(block.data) == size:
            yield address(block.data), block
        elif each.nbytes == size:  # A worker is sent only the part that its factory captured.
            yield address(each), Block(as_bytes(each if each.flags.forc else each.copy()))


def find(
    layers: Sequence[Any], kept: list[Block], size: int, wanted: bytes, taken: set[int]
) -> Bytes:
    """The bytes with this digest, among the env's arrays. `taken` has those found before."""
    tried, spare = set(), None
    for start, block in _candidates(layers, kept, size):
        if start in tried:
            continue
        tried.add(start)
        if digest(block) != wanted:
            continue
        if start not in taken and (not block.constant or is_unchanged(block)):
            taken.add(start)
            return block.data
        spare = block.source.original if type(block.source) is Captured else block.data
    if spare is None:
        raise BadValue(
            f"the saved env was given an array of {size} bytes, which a snapshot does not store, "
            "and this env has none with the same data; give it the same"
        )
    return spare.copy()


def array_of_tensor(tensor: Any) -> NDArray[Any] | None:
    try:
        return None if vars(tensor) else tensor.numpy()
    except (TypeError, RuntimeError):  # It is on a GPU, has a gradient, or NumPy lacks its type.
        return None
