"""MuJoCo's models, through the fields that Python has for them.

Small fields are always stored. Large ones, such as meshes and textures, are attachments; in a large
model, those that are as they were built are only named by a checksum.
"""

import functools
import sys
import weakref
import zlib
from typing import Any, NamedTuple

import numpy as np

from ringstep._codec import digests
from ringstep._errors import BadValue
from ringstep._state import objects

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


def memory_of(array: Any) -> memoryview:
    return memoryview(array.reshape(-1).view(np.uint8))


class Fields:
    """The numbers and arrays of one of MuJoCo's structs, and of the structs in it."""

    def __init__(self, struct: Any) -> None:
        self.arrays: dict[str, memoryview] = {}
        self.numbers: dict[
            str, tuple[tuple[str, ...], str]
        ] = {}  # the way to its struct, and its name
        self.sizes: dict[str, Any] = {}
        self._add(struct, ())

    def _add(self, struct: Any, way: tuple[str, ...]) -> None:
        for name, settable in properties(type(struct)).items():
            value, label = getattr(struct, name), ".".join((*way, name))
            if type(value) is np.ndarray:
                if value.size:
                    self.arrays[label] = memory_of(value)
            elif type(value) in (bool, int, float, bytes):
                if settable:
                    self.numbers[label] = way, name
                elif name not in ("signature", "nbuffer", "ngravcomp", "npaths", "paths"):
                    self.sizes[label] = value
            elif (
                objects.package_of(type(value)) == "mujoco"
                and name != "ptr"
                and not hasattr(value, "__members__")
            ):
                self._add(value, (*way, name))

    def _owners(self, struct: Any) -> dict[tuple[str, ...], Any]:
        return {
            way: functools.reduce(getattr, way, struct)
            for way in {each[0] for each in self.numbers.values()}
        }

    def read_numbers(self, struct: Any) -> list[Any]:
        owners = self._owners(struct)
        return [getattr(owners[way], name) for way, name in self.numbers.values()]

    def write_numbers(self, struct: Any, values: list[Any]) -> None:
        owners = self._owners(struct)
        for (way, name), value in zip(self.numbers.values(), values, strict=True):
            setattr(owners[way], name, value)


def save_struct(struct: Any) -> tuple[Any, ...]:
    """For a small one that stands alone, such as an MjvCamera."""
    fields = Fields(struct)
    return fields.read_numbers(struct), {name: bytes(each) for name, each in fields.arrays.items()}


def load_struct(struct: Any, numbers: list[Any], arrays: dict[str, bytes]) -> None:
    fields = Fields(struct)
    fields.write_numbers(struct, numbers)
    for name, memory in fields.arrays.items():
        memory[:] = arrays[name]


class _Layout(Fields):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.address = model._address
        self.large = {
            name: each for name, each in self.arrays.items() if len(each) >= _LARGE_FIELD_BYTES
        }
        self.small = [each for name, each in self.arrays.items() if name not in self.large]
        self.format = digests.of_repr((list(properties(type(model))), list(self.numbers)))
        self.structure = digests.of_repr((self.sizes, [len(each) for each in self.arrays.values()]))


_layouts: weakref.WeakKeyDictionary[Any, _Layout] = weakref.WeakKeyDictionary()


def layout_of(model: Any) -> _Layout:
    if (layout := _layouts.get(model)) is None or layout.address != model._address:
        layout = _layouts[model] = _Layout(model)
    return layout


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


def _version_in(name: str, memory: memoryview) -> _Version:
    known = (each for each in _versions.get((name, len(memory)), ()) if each.raw == memory)
    return next(known, None) or _remember(name, _Version(bytearray(memory)))


class Assets:
    """The large fields of a large model as it was built."""

    def __init__(self, model: Any) -> None:
        self.checksums: dict[str, int] = {}
        self.versions: dict[str, _Version] = {}  # from the first snapshot or restore on
        if model.nbuffer >= _LARGE_MODEL_BYTES:
            large = layout_of(model).large
            self.checksums = {name: zlib.crc32(each) for name, each in large.items()}

    def version_in(self, name: str, memory: memoryview) -> _Version:
        if (built := self.versions.get(name)) is not None and built.raw == memory:
            return built
        version = _version_in(name, memory)
        if version.checksum == self.checksums.get(name):
            self.versions[name] = version
        return version


class SavedModel(NamedTuple):
    """It is stored as a plain tuple."""

    release: str
    format: bytes
    structure: bytes
    numbers: list[Any]
    small: bytes
    large: dict[str, tuple[int, int, Any]]  # a size, a checksum, and an attachment or None
    ngravcomp: int | None = None  # Older states lack it.


def save(model: Any, assets: Assets | None, attach: Any) -> tuple[Any, ...]:
    layout, large = layout_of(model), {}
    for name, memory in layout.large.items():
        version = assets.version_in(name, memory) if assets else _version_in(name, memory)
        # A constructor often draws a terrain at random.
        is_built = assets and assets.versions.get(name) is version and name != "hfield_data"
        large[name] = (
            len(memory),
            version.checksum,
            None if is_built else attach(*version.attachment),
        )
    release = sys.modules["mujoco"].__version__
    numbers, small = layout.read_numbers(model), b"".join(layout.small)
    form = release, layout.format, layout.structure
    return tuple(SavedModel(*form, numbers, small, large, model.ngravcomp))


def _set_ngravcomp(model: Any, count: int) -> None:
    """Before MuJoCo 3.11 this switches gravity compensation on, and only mj_setConst sets it."""
    mujoco, layout = sys.modules["mujoco"], layout_of(model)
    numbers, arrays = layout.read_numbers(model), list(map(bytes, layout.arrays.values()))
    model.body_gravcomp[:] = np.arange(model.nbody) >= model.nbody - count
    mujoco.mj_setConst(model, mujoco.MjData(model))
    for memory, before in zip(layout.arrays.values(), arrays, strict=True):
        memory[:] = before
    layout.write_numbers(model, numbers)


def require_release(saved: str, is_same: bool) -> None:
    if not is_same:
        raise BadValue(
            f"it was saved with MuJoCo {saved}, whose data has other fields than that of MuJoCo "
            f"{sys.modules['mujoco'].__version__}; install the same release"
        )


def prepare(model: Any, assets: Assets | None, state: tuple[Any, ...], attached: Any) -> Any:
    """Changes nothing, and returns what loads the state."""
    layout, saved = layout_of(model), SavedModel(*state)
    require_release(saved.release, saved.format == layout.format)
    if saved.structure != layout.structure:
        raise BadValue("the saved MuJoCo model has other bodies, joints, geoms or assets")
    changed = {}
    for name, (size, checksum, attachment) in saved.large.items():
        memory = layout.large[name]
        own = assets.version_in(name, memory) if assets else _version_in(name, memory)
        if own.checksum == checksum:
            continue
        known = [
            *_versions.get((name, size), ()),
            *([assets.versions[name]] if assets and name in assets.versions else []),
        ]
        version = next((each for each in known if each.checksum == checksum), None)
        if version is None and attachment is None:
            raise BadValue(
                f"the saved MuJoCo model was built with another {name} than this one has"
            )
        packed = None if version else attached(attachment)
        changed[name] = version or _remember(
            name, _Version(bytearray(zlib.decompress(packed or b"")), packed)
        )

    def load() -> None:
        for name, version in changed.items():
            layout.large[name][:] = version.raw
        if b"".join(layout.small) != saved.small:
            small, start = memoryview(saved.small), 0
            for memory in layout.small:
                memory[:] = small[start : (start := start + len(memory))]
        layout.write_numbers(model, saved.numbers)
        if saved.ngravcomp not in (None, model.ngravcomp):
            _set_ngravcomp(model, saved.ngravcomp or 0)

    return load


def digest_of(model: Any) -> bytes:
    """Of all that was compiled, but for the paths of its files."""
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
