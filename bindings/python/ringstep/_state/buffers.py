"""The memory behind arrays. It is saved once for all its views, or only named by a digest."""

import collections
import mmap
import sys
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringstep._codec import digests, objects
from ringstep._sharing.captured_arrays import Captured, captured, has_captured
from ringstep._sharing.shared_arrays import address, array_of_storage, map_file, owners
from ringstep._state import paths

Bytes = NDArray[np.uint8]

# The bits of an entry in /proc/self/pagemap.
_PRESENT, _SWAPPED, _OF_FILE = (np.uint64(1 << bit) for bit in (63, 62, 61))
_CHUNK = 1 << 20

_digests: dict[tuple[int, ...], bytes] = {}  # of data that cannot change


class Block(NamedTuple):
    """One piece of memory, which any number of arrays may be views of."""

    data: Bytes
    source: Any = None  # if the env was given it: a Captured, or the read-only mmap of a file
    file: tuple[Any, int] | None = None  # that file's path if it has one, and the offset in it

    @property
    def place(self) -> tuple[int, int]:
        """The address and the size."""
        return address(self.data), self.data.nbytes

    @property
    def as_given(self) -> Bytes:
        """The data without what the env has written to a captured buffer."""
        return self.source.original if type(self.source) is Captured else self.data


def dtype_of(array: Any) -> Any:
    return array.dtype.str if array.dtype.isbuiltin == 1 else array.dtype


def layout(array: Any) -> tuple[Any, ...]:
    cls = None if type(array) is np.ndarray else type(array)
    return dtype_of(array), array.shape, array.strides, array.flags.writeable, cls


def as_bytes(array: NDArray[Any]) -> Bytes:
    """A contiguous array's memory."""
    return np.asarray(array).ravel("K").view(np.uint8)


def _written_pages(data: Bytes) -> NDArray[np.intp] | None:
    """The pages of a private mapping that have been written to. None if the system won't say."""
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


def is_tensor(obj: object) -> bool:
    return ("torch", "Tensor") in objects.lineage(type(obj))


def has_pointers(array: NDArray[Any]) -> bool:
    return bool(array.dtype.hasobject or array.dtype.kind == "T")


def block_of(array: NDArray[Any]) -> Block | None:
    """All the memory that the array is a part of; None if that is not in one piece."""
    chain = list(owners(array))
    root = next(each for each in reversed(chain) if isinstance(each, np.ndarray))
    if not root.flags.owndata and (buffer := captured(array)) is not None:
        return Block(buffer.current, buffer)
    # Each tensor of a storage has an array of its own.
    if is_tensor(chain[-1]) and (storage := array_of_storage(chain[-1])) is not None:
        return Block(storage)
    if root.dtype.hasobject or not (root.flags.owndata or root.flags.forc):
        return None
    if isinstance(chain[-1], mmap.mmap) and getattr(root, "mode", None) == "r":
        file = getattr(root, "filename", None), getattr(root, "offset", 0)
        return Block(as_bytes(root), chain[-1], file)
    return Block(as_bytes(root))


def is_unchanged(block: Block) -> bool:
    """Whether the env was given this block, and has not written to it."""
    if type(block.source) is not Captured:
        return block.source is not None
    current, original = block.source
    if (pages := _written_pages(current)) is None:
        starts, size = list(range(0, len(current), _CHUNK)), _CHUNK
    else:
        shift, size = address(current) % mmap.PAGESIZE, mmap.PAGESIZE
        starts = (pages * size - shift).tolist()
    parts = (slice(max(start, 0), start + size) for start in starts)
    return all(np.array_equal(current[part], original[part]) for part in parts)


def digest(block: Block) -> bytes:
    """Of a block with a source as it was given, or of another as it is now."""
    if block.source is None:
        return digests.of_bytes(block.data.data)
    data = block.as_given
    key = address(data), len(data)
    if key not in _digests:
        _digests[key] = digests.of_bytes(data.data)
        owner = data.base if type(block.source) is Captured else block.source
        weakref.finalize(owner, _digests.pop, key, None)
    return _digests[key]


def plain_array_of(obj: Any) -> NDArray[Any] | None:
    """An array, or a tensor's storage, unless it is empty or holds pointers."""
    array: Any = array_of_storage(obj) if is_tensor(obj) else obj
    is_plain = issubclass(type(array), np.ndarray) and array.nbytes and not has_pointers(array)
    return array if is_plain else None


def _arrays(layers: Sequence[Any]) -> Iterator[NDArray[Any]]:
    return (each for each in map(plain_array_of, paths.reachable(layers)) if each is not None)


def captured_by(layers: Sequence[Any]) -> list[Block]:
    """The buffers that the env's factory captured. Call it before the env's first restore, which
    may replace them with edited copies, and hold the result: a later restore may need them."""
    blocks = map(block_of, _arrays(layers)) if has_captured() else ()
    found = {address(each.data): each for each in blocks if each and each.source is not None}
    return list(found.values())


def _candidates(layers: Sequence[Any]) -> Iterator[Block]:
    for each in _arrays(layers):
        if (block := block_of(each)) is not None:
            yield block
        if block is None or len(block.data) != each.nbytes:
            yield Block(each)  # A worker is sent only the part that its factory captured.


class GivenBytes:
    """Finds data by its digest among an env's arrays, for one restore."""

    def __init__(self, layers: Sequence[Any], captured_before: list[Block]) -> None:
        # The second source walks the whole env, so it is read only if the first is not enough.
        self._sources = [captured_before, _candidates(layers)]
        self._seen: set[tuple[int, int]] = set()
        self._unread: dict[int, list[Block]] = {}  # by size
        self._read: dict[bytes, collections.deque[tuple[int, Block]]] = {}  # by digest
        self._spares: dict[bytes, Bytes] = {}  # by digest: data to copy once all of it is taken
        self._taken: set[int] = set()

    def _take(self, size: int, wanted: bytes) -> Bytes | None:
        """Digests only the blocks of this size, and each of them once."""
        for block in self._unread.pop(size, ()):
            start, data = address(block.data), block.data
            whole = block._replace(data=as_bytes(data if data.flags.forc else data.copy()))
            self._read.setdefault(digest(whole), collections.deque()).append((start, whole))
        while self._read.get(wanted):
            start, block = self._read[wanted].popleft()
            self._spares[wanted] = block.as_given
            if start not in self._taken and (block.source is None or is_unchanged(block)):
                self._taken.add(start)
                return block.data
        return None

    def find(self, size: int, wanted: bytes) -> Bytes | None:
        """Memory of the env's own that no earlier call has given, or else a copy."""
        while (found := self._take(size, wanted)) is None and self._sources:
            for block in self._sources.pop(0):
                if (place := block.place) not in self._seen:
                    self._seen.add(place)
                    self._unread.setdefault(block.data.nbytes, []).append(block)
        if found is None and wanted in self._spares:
            return self._spares[wanted].copy()
        return found


def open_file(path: str, offset: int, size: int, wanted: bytes) -> Bytes | None:
    """A read-only mapping, if the file is there and has the bytes of this digest."""
    try:
        block = block_of(map_file(path, offset, size))
    except (OSError, ValueError):
        return None
    return block.data if block is not None and digest(block) == wanted else None
