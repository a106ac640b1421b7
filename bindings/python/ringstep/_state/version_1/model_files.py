"""How version 1 names the model of a native MuJoCo env: by the text of its files."""

import re
import zlib
from pathlib import Path


def checksum_of_files(path: Path) -> str:
    return f"CRC-32 {zlib.crc32(_with_includes(path, path.parent)):08x}"


def _with_includes(path: Path, home: Path) -> bytes:
    """The file's text, and that of all that it includes. `home` is the model's directory."""
    text = path.read_bytes()
    live = re.sub(rb"(?s)<!--.*?-->", b"", text)
    for _, name in re.findall(rb"""<include\s+file\s*=\s*(["'])(.*?)\1""", live):
        places = (each / name.decode() for each in (home, path.parent))  # as MuJoCo looks
        text += next((_with_includes(each, home) for each in places if each.is_file()), b"")
    return text
