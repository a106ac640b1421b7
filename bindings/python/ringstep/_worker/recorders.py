"""SB3's Monitor and Gymnasium's RecordVideo, whose files need more than being kept."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ringstep._codec.objects import lineage, own_attribute


def _wrappers(env: Any, package: str, name: str) -> Iterator[Any]:
    """The env's wrappers of that class. It is given by name, since importing SB3 takes seconds."""
    seen = set()
    while env is not None and id(env) not in seen:
        seen.add(id(env))
        if (package, name) in lineage(type(env)):
            yield env
        env = own_attribute(env, "env")


def _monitors(env: Any) -> Iterator[tuple[Any, Any, Path]]:
    """The monitors that have opened a new file, each with that file and its path."""
    for monitor in _wrappers(env, "stable_baselines3", "Monitor"):
        file = getattr(own_attribute(monitor, "results_writer"), "file_handler", None)
        if getattr(file, "mode", "") == "wt" and not file.closed:  # type: ignore[union-attr]
            yield monitor, file, Path(file.name)  # type: ignore[union-attr]


def _reopen(file: Any, path: str | Path) -> None:
    file.flush()
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
    os.dup2(descriptor, file.fileno(), inheritable=False)
    os.close(descriptor)


def _append(monitor: Any, file: Any, path: Path) -> None:
    """The monitor's rows go to the end of the file, with times that count from its header's."""
    _reopen(file, path)
    with path.open() as text:
        header = text.readline()
    if header.startswith("#"):
        monitor.t_start = json.loads(header[1:]).get("t_start", monitor.t_start)


def share_monitor_files(env: Any) -> None:
    """Once all envs are built: makes monitors append, or those of one file would overwrite rows."""
    for monitor, file, path in _monitors(env):
        if not path.is_file():
            continue
        # Each monitor has written its header over the last one's, so a longer one's end may remain.
        lines = path.read_bytes().splitlines(keepends=True)
        if len(lines) > 2 and not any(re.match(rb"[^,]*,\d+,\d", each) for each in lines[2:]):
            os.truncate(path, len(lines[0]) + len(lines[1]))
        _append(monitor, file, path)


def resume(env: Any, kept: dict[Path, Path], since: float) -> None:
    """In a replacement worker: monitors append to their old files, and videos are numbered on.

    `kept` says where EarlierFiles has moved each file, and loses the monitors' entries.
    """
    for monitor, file, path in _monitors(env):
        if (earlier := kept.pop(path, None)) is not None:
            _put_back(file, path, earlier)
        if path.is_file():
            _append(monitor, file, path)
    for recorder in _wrappers(env, "gymnasium", "RecordVideo"):
        videos = Path(recorder.video_folder).glob("*.mp4")
        names = [each.stem for each in videos if each.stat().st_mtime >= since]
        for unit in ("episode", "step"):
            pattern = re.compile(rf"{re.escape(recorder.name_prefix)}-{unit}-(\d+)")
            if numbers := [int(found[1]) for found in map(pattern.fullmatch, names) if found]:
                setattr(recorder, f"{unit}_id", max(numbers))


def _put_back(file: Any, path: Path, earlier: Path) -> None:
    """Renames `earlier` to `path`. A copy would not do: other workers may still have it open."""
    if not (path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat())):
        return  # Another replacement worker has moved the file since.
    _reopen(file, os.devnull)  # Windows replaces no file that is open.
    try:
        earlier.replace(path)
    except OSError:
        path.write_bytes(earlier.read_bytes())
        earlier.unlink()
