"""pygame's surfaces and masks."""

import importlib
import zlib
from typing import Any

from ringstep._checks.simulators import READS_PIXELS
from ringstep._codec import objects
from ringstep._state import resources
from ringstep._state.frozen import filled, make
from ringstep._state.libraries.library import Library, Reducer


def windows_read(own: dict[str, Any], scans: Any) -> dict[str, Any]:
    """Copies of the windows among these attributes, if the env's steps may read their pixels."""
    if scans is None or READS_PIXELS.isdisjoint(scans.running.names):
        return {}
    return {name: each.copy() for name, each in own.items() if resources.is_window(each)}


def show(layer: Any, name: str, picture: Any) -> None:
    if not resources.is_surface(getattr(layer, name, None)):  # The env opens it in its first reset.
        setattr(layer, name, importlib.import_module("pygame.display").set_mode(picture.get_size()))
    getattr(layer, name).blit(picture, (0, 0))


def _reducer_for(cls: type) -> Reducer | None:
    lineage = objects.lineage(cls)
    if ("pygame", "Surface") in lineage:
        return _reduce_surface
    return _reduce_mask if lineage[0] == ("pygame", "Mask") else None


def _reduce_surface(writer: Any, surface: Any) -> Any:
    if resources.is_window(surface):
        return writer.resource(surface)
    alpha = surface.get_alpha() if surface.get_alpha() != 255 else None
    settings = surface.get_colorkey(), alpha, tuple(surface.get_clip()), objects.attributes(surface)
    if (parent := surface.get_parent()) is not None:
        place = surface.get_offset(), surface.get_size()
        return filled(("subsurface", parent, *place), "surface", *settings)
    palette = list(map(tuple, surface.get_palette())) if surface.get_bitsize() == 8 else None
    masks = [each & 0xFFFFFFFF for each in surface.get_masks()]
    form = type(surface), surface.get_size(), surface.get_bitsize(), masks, palette
    pixels = zlib.compress(surface.get_buffer().raw, 1)
    return filled(("surface", *form, pixels), "surface", *settings)


def _surface(
    reader: Any, cls: Any, size: Any, bits: int, masks: Any, palette: Any, pixels: bytes
) -> Any:
    pygame = importlib.import_module("pygame")
    surface = pygame.Surface.__new__(cls)
    formats = (bits,) if palette else (bits, masks)
    pygame.Surface.__init__(surface, size, pygame.SRCALPHA if masks[3] else 0, *formats)
    if palette:
        surface.set_palette(palette)
    if raw := zlib.decompress(pixels):
        old, new = len(raw) // size[1], surface.get_pitch()  # Rows may have other padding.
        rows = (raw[at : at + old][:new].ljust(new) for at in range(0, len(raw), old))
        surface.get_buffer().write(raw if old == new else b"".join(rows))
    return surface


def _fill_surface(reader: Any, surface: Any, key: Any, alpha: Any, clip: Any, own: Any) -> None:
    surface.set_colorkey(key)
    if alpha is not None:
        surface.set_alpha(alpha)
    surface.set_clip(clip)
    objects.set_attributes(surface, own)


def _reduce_mask(writer: Any, mask: Any) -> Any:
    return make, ("mask", mask.to_surface(unsetcolor=(0, 0, 0, 0)))


_MAKERS = {
    "surface": _surface,
    "subsurface": lambda _, parent, offset, size: parent.subsurface(offset, size),
    "mask": lambda _, surface: importlib.import_module("pygame").mask.from_surface(surface),
}
LIBRARY = Library(_reducer_for, _MAKERS, {"surface": _fill_surface})
