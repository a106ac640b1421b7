"""MuJoCo's models, through the fields that Python has for them.

Small fields are always stored. Large ones, such as meshes and textures, are attachments; in a large
model, those that are as they were built are only named by a checksum.
"""

import functools
import sys
import weakref
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ringstep._codec import digests, objects
from ringstep._errors import BadValue

T = TypeVar("T")

OTHER_MODEL = "the saved MuJoCo model has other bodies, joints, geoms or assets"
_LARGE_FIELD_BYTES, _LARGE_MODEL_BYTES = 32 * 1024, 2 * 1024 * 1024
_MOST_VERSIONS = 4  # of one field, that are kept with their compressed form


def is_model(obj: object) -> bool:
    return ("mujoco", "MjModel") in objects.lineage(type(obj))


@objects.per_class
def is_simulator(cls: type) -> bool:
    """Whether a restore loads into the instances that the env was built with."""
    kinds = {("mujoco", "MjModel"), ("mujoco", "MjData"), ("dm_control", "Physics")}
    return not kinds.isdisjoint(objects.lineage(cls))


@objects.per_class
def properties(cls: type) -> dict[str, bool]:
    """The public ones, and whether each can be set."""
    found = ((name, each) for base in cls.__mro__ for name, each in vars(base).items())
    return {
        name: bool(each.fset)
        for name, each in sorted(found, key=lambda each: each[0])
        if isinstance(each, property) and name[0] != "_"
    }


def per_struct(make: Callable[[Any], T]) -> Callable[[Any], T]:
    """Caches a result for each model or data, while that lives and stays at its address."""
    cache: weakref.WeakKeyDictionary[Any, tuple[int, T]] = weakref.WeakKeyDictionary()

    def cached(struct: Any) -> T:
        if (found := cache.get(struct)) is None or found[0] != struct._address:
            found = cache[struct] = struct._address, make(struct)
        return found[1]

    return cached


def scatter(data: bytes, pieces: list[memoryview]) -> None:
    """The reverse of `b"".join(pieces)`."""
    rest, start = memoryview(data), 0
    for memory in pieces:
        memory[:] = rest[start : (start := start + len(memory))]


class Fields:
    """The numbers and arrays of one of MuJoCo's structs, and of the structs in it."""

    def __init__(self, struct: Any) -> None:
        self.arrays: dict[str, memoryview] = {}
        self.numbers: dict[tuple[str, ...], list[str]] = {}  # names, by the path to their struct
        self.sizes: dict[str, Any] = {}
        self._add(struct, ())

    def _add(self, struct: Any, path: tuple[str, ...]) -> None:
        for name, settable in properties(type(struct)).items():
            value, label = getattr(struct, name), ".".join((*path, name))
            is_struct = objects.package_of(type(value)) == "mujoco" and name != "ptr"
            if type(value) is np.ndarray and value.size:
                self.arrays[label] = value.reshape(-1).view(np.uint8).data
            elif type(value) in (bool, int, float, bytes):
                if settable:
                    self.numbers.setdefault(path, []).append(name)
                elif name not in ("signature", "nbuffer", "ngravcomp", "npaths", "paths"):
                    self.sizes[label] = value
            elif is_struct and not hasattr(value, "__members__"):  # An enum has those.
                self._add(value, (*path, name))

    def _places(self, struct: Any) -> list[tuple[Any, str]]:
        owners = {path: functools.reduce(getattr, path, struct) for path in self.numbers}
        return [(owners[path], name) for path, names in self.numbers.items() for name in names]

    def read_numbers(self, struct: Any) -> list[Any]:
        return [getattr(owner, name) for owner, name in self._places(struct)]

    def write_numbers(self, struct: Any, values: list[Any]) -> None:
        for (owner, name), value in zip(self._places(struct), values, strict=True):
            setattr(owner, name, value)

    def save(self, struct: Any) -> tuple[list[Any], dict[str, bytes]]:
        return self.read_numbers(struct), {name: bytes(each) for name, each in self.arrays.items()}

    def load(self, struct: Any, numbers: list[Any], arrays: dict[str, bytes]) -> None:
        self.write_numbers(struct, numbers)
        for name, memory in self.arrays.items():
            memory[:] = arrays[name]


class _Layout(Fields):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        arrays = self.arrays.items()
        self.large = {name: each for name, each in arrays if len(each) >= _LARGE_FIELD_BYTES}
        self.small = [each for name, each in arrays if name not in self.large]
        self.format = digests.of_repr((list(properties(type(model))), self.numbers))
        self.structure = digests.of_repr((self.sizes, [len(each) for _, each in arrays]))


layout_of = per_struct(_Layout)


class _Version:
    """One content of a large field, which many envs usually have."""

    def __init__(self, raw: bytearray, packed: bytes | None = None) -> None:
        self.raw, self.checksum, self._packed = raw, zlib.crc32(raw), packed

    @functools.cached_property
    def attachment(self) -> tuple[bytes, bytes]:
        packed = self._packed or zlib.compress(self.raw, 1)
        return digests.of_bytes(packed), packed


_versions: dict[tuple[str, int], list[_Version]] = {}  # by the field's name and size


def _remember(name: str, version: _Version) -> _Version:
    versions = _versions.setdefault((name, len(version.raw)), [])
    versions[:] = [version, *versions[: _MOST_VERSIONS - 1]]
    return version


class Assets:
    """The contents of one model's large fields. If it is a large model, also as it was built."""

    def __init__(self, model: Any) -> None:
        self.checksums: dict[str, int] = {}
        self._built: dict[str, _Version] = {}  # from the first snapshot or restore on
        if model.nbuffer >= _LARGE_MODEL_BYTES:
            large = layout_of(model).large
            self.checksums = {name: zlib.crc32(each) for name, each in large.items()}

    def versions(self, name: str, size: int) -> list[_Version]:
        """The contents that this process has at hand for a field."""
        built = [self._built[name]] if name in self._built else []
        return built + _versions.get((name, size), [])

    def version_in(self, name: str, memory: memoryview) -> _Version:
        equal = (each for each in self.versions(name, len(memory)) if each.raw == memory)
        version = next(equal, None) or _remember(name, _Version(bytearray(memory)))
        if version.checksum == self.checksums.get(name):
            self._built[name] = version
        return version


def save(model: Any, assets: Assets, attach: Any) -> tuple[Any, ...]:
    layout, large = layout_of(model), {}
    for name, memory in layout.large.items():
        version = assets.version_in(name, memory)
        # A constructor often draws a terrain at random, so another env may have built another.
        is_built = version.checksum == assets.checksums.get(name) and name != "hfield_data"
        attachment = None if is_built else attach(*version.attachment)
        large[name] = len(memory), version.checksum, attachment
    release = sys.modules["mujoco"].__version__
    numbers, small = layout.read_numbers(model), b"".join(layout.small)
    return release, layout.format, layout.structure, numbers, small, large, model.ngravcomp


def _set_ngravcomp(model: Any, count: int) -> None:
    """Before MuJoCo 3.11 this switches gravity compensation on, and only mj_setConst sets it."""
    mujoco, layout = sys.modules["mujoco"], layout_of(model)
    before = layout.save(model)
    model.body_gravcomp[:] = np.arange(model.nbody) >= model.nbody - count
    mujoco.mj_setConst(model, mujoco.MjData(model))
    layout.load(model, *before)


def require_release(saved: str, is_same: bool) -> None:
    if not is_same:
        raise BadValue(
            f"it was saved with MuJoCo {saved}, whose data has other fields than that of MuJoCo "
            f"{sys.modules['mujoco'].__version__}; install the same release"
        )


def prepare(model: Any, assets: Assets, state: tuple[Any, ...], attached: Any) -> Any:
    """Changes nothing, and returns what loads the state."""
    layout = layout_of(model)
    release, saved_format, structure, numbers, small, large, ngravcomp = state
    require_release(release, saved_format == layout.format)
    if structure != layout.structure:
        raise BadValue(OTHER_MODEL)
    changed = {}
    for name, (size, checksum, attachment) in large.items():
        if assets.version_in(name, layout.large[name]).checksum == checksum:
            continue
        versions = assets.versions(name, size)
        version = next((each for each in versions if each.checksum == checksum), None)
        if version is None and attachment is None:
            raise BadValue(
                f"the saved MuJoCo model was built with another {name} than this one has"
            )
        if version is None:
            packed = attached(attachment)
            version = _remember(name, _Version(bytearray(zlib.decompress(packed)), packed))
        changed[name] = version

    def load() -> None:
        for name, version in changed.items():
            layout.large[name][:] = version.raw
        if b"".join(layout.small) != small:
            scatter(small, layout.small)
        layout.write_numbers(model, numbers)
        if ngravcomp != model.ngravcomp:
            _set_ngravcomp(model, ngravcomp)

    return load


def digest_of(model: Any) -> bytes:
    """Of the whole compiled model, except the paths of its files."""
    layout = layout_of(model)
    numbers = repr((layout.sizes, layout.read_numbers(model))).encode()
    arrays = (memory for name, memory in layout.arrays.items() if not name.endswith("pathadr"))
    return digests.of_bytes(numbers, *arrays)[:16]


def to_bytes(model: Any) -> bytes:
    """In MuJoCo's own binary format."""
    mujoco = sys.modules["mujoco"]
    buffer = np.empty(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, buffer)
    return buffer.tobytes()


def from_bytes(data: bytes) -> Any:
    return sys.modules["mujoco"].MjModel.from_binary_path("model.mjb", {"model.mjb": data})
