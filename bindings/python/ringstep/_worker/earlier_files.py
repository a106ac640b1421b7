"""Keeps a replacement worker from destroying the files that its predecessor wrote.

An env that is built again empties its logs, and numbers its files from the start. So before Python
truncates, replaces or removes a file from before the restart, its contents get another name.
Where the file proves to be a log, they are then put back, and the env appends to them.
"""

import contextlib
import gc
import io
import itertools
import os
import shutil
import stat
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ringstep._worker import recorders

_EVENTS = {"open", "os.rename", "os.remove", "os.truncate", "shutil.rmtree", "subprocess.Popen"}
_COARSEST_TIME = 1.0  # seconds, to which some file systems round a file's time down


class EarlierFiles:
    """A replacement worker has one. `pool_age`: the seconds since the pool opened."""

    def __init__(self, pool_age: float) -> None:
        self._restart = time.time()
        self._opened = self._restart - pool_age - _COARSEST_TIME
        self._building = True
        self._handled: set[Path] = set()
        self._kept: dict[Path, Path] = {}  # of the env being built: where each file's contents went
        self._has_child = False
        self._headers: dict[Path, bytes] = {}  # of closed files that were taken for logs
        self._busy_threads: set[int] = set()

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS and threading.get_ident() not in self._busy_threads:
                with self._hook_off():
                    self._on_event(event, arguments)

        sys.addaudithook(hook)

    @contextlib.contextmanager
    def _hook_off(self) -> Iterator[None]:
        """Turns the audit hook off for this thread, while this class itself works on files."""
        self._busy_threads.add(threading.get_ident())
        try:
            yield
        finally:
            self._busy_threads.discard(threading.get_ident())

    def resume(self, env: Any, is_last: bool) -> None:
        """Lets an env that has just been built go on with its predecessor's logs and numbers."""
        kept, self._kept = self._kept, {}
        self._building = not is_last
        with self._hook_off():
            recorders.resume(env, kept, self._opened)
            self._continue_logs(kept)
        self._has_child = False

    def _continue_logs(self, kept: dict[Path, Path]) -> None:
        files = _open_files() if kept else []
        for path, earlier in kept.items():
            if not path.is_file():
                continue
            status = path.stat()
            holders = [each for each, own in files if os.path.samestat(own, status)]
            if logs := [each for each in holders if _is_text_log(each)]:
                _continue_open_log(path, earlier, logs)
            elif not holders:
                self._continue_closed_log(path, earlier)

    def _continue_closed_log(self, path: Path, earlier: Path) -> None:
        """Puts back a log whose header the constructor writes, and to which each step appends."""
        header = path.read_bytes()
        with earlier.open("rb") as file:
            start, is_whole = file.read(len(header)), not file.read(1)
        # An empty file is a log, unless a child process may have it open for its output.
        is_header = header.endswith(b"\n") if header else not self._has_child
        if start == header and (is_whole or is_header):
            shutil.copyfile(earlier, path)
            earlier.unlink()
            if not is_whole:
                self._headers[path] = header

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._on_open(*arguments)
        elif event == "os.rename" and arguments[3] == -1:  # -1: the name is not in a dir_fd
            self._keep_copy(arguments[1])
        elif event == "os.truncate" or (event == "os.remove" and arguments[1] == -1):
            self._keep_copy(arguments[0])
        elif event == "shutil.rmtree":
            self._keep_folder(arguments[0])
        elif event == "subprocess.Popen":  # A program such as ffmpeg is told its output's name.
            self._has_child = True
            _, words, folder, _ = arguments
            for word in words if isinstance(words, list) else os.fsdecode(words).split():
                self._keep_copy(Path(os.fsdecode(folder or ""), os.fsdecode(word)))

    def _on_open(self, name: Any, mode: str | None, flags: int) -> None:
        truncates = flags & os.O_TRUNC
        if not (truncates or self._headers or self._kept) or (path := _path_of(name)) is None:
            return
        header = self._headers.pop(path, None)
        if header is not None and not flags & os.O_APPEND:
            # The env does not append, so the file is no log: it must hold just what the env wrote.
            _move_aside(path)
            path.write_bytes(header)
        elif not truncates:
            if mode == "r":
                self._kept.pop(path, None)  # A file that the env reads back is no log.
        elif mode is None:  # This is os.open, and no object shows whether that file is still open.
            self._keep_copy(path)
            self._kept.pop(path, None)
        # Other workers may have written to a log since the restart, if they share it.
        elif self._is_earlier(path, time.time() if self._building else self._restart):
            self._note(path, _move_aside(path))
        elif self._building:
            self._handled.add(path)

    def _is_earlier(self, path: Path, until: float) -> bool:
        if path in self._handled or str(path).startswith(("/proc/", "/sys/")):
            return False
        try:
            status = path.stat()
        except (OSError, ValueError):
            return False
        has_data = stat.S_ISREG(status.st_mode) and status.st_size > 0
        return has_data and self._opened <= status.st_mtime <= until

    def _note(self, path: Path, earlier: Path) -> None:
        self._handled.add(path)
        if self._building:
            self._kept[path] = earlier

    def _keep_copy(self, name: Any) -> None:
        if (path := _path_of(name)) is not None and self._is_earlier(path, self._restart):
            self._note(path, Path(shutil.copy2(path, _free_name(path))))

    def _keep_folder(self, name: Any) -> None:
        if (folder := _path_of(name)) is None:
            return
        other = _free_name(folder)
        for path in [each for each in folder.rglob("*") if self._is_earlier(each, self._restart)]:
            earlier = other / path.relative_to(folder)
            earlier.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, earlier)
            self._note(path, earlier)


def _path_of(name: Any) -> Path | None:
    try:
        return Path(os.path.realpath(os.fsdecode(name)))
    except (TypeError, ValueError, OSError):  # a descriptor, or a name that the call will refuse
        return None


def _free_name(path: Path) -> Path:
    names = (f"{path.stem}.before-restart-{each}{path.suffix}" for each in itertools.count(1))
    return next(each for name in names if not os.path.lexists(each := path.parent / name))


def _move_aside(path: Path) -> Path:
    """Renames the file, and leaves an empty one. Whoever has it open writes to the renamed one."""
    earlier = _free_name(path)
    try:
        path.rename(earlier)
    except OSError:  # It is a mount point, or on Windows another process has it open.
        shutil.copy2(path, earlier)
    else:
        path.touch()
        shutil.copymode(earlier, path)
    return earlier


def _open_files() -> list[tuple[Any, os.stat_result]]:
    found = []
    for each in gc.get_objects():
        if type(each) is io.TextIOWrapper or type(each) is io.FileIO:
            with contextlib.suppress(AttributeError, OSError, ValueError):  # closed, or in memory
                found.append((each, os.fstat(each.fileno())))
    return found


def _is_text_log(file: Any) -> bool:
    """Whether it is a plain text file that is open only for writing."""
    return isinstance(getattr(file, "buffer", None), io.BufferedWriter)


def _continue_open_log(path: Path, earlier: Path, logs: list[io.TextIOWrapper]) -> None:
    """Puts the earlier lines first. A new line equal to the old one in its place is a header."""
    for log in logs:
        log.flush()
    written = path.read_bytes().splitlines(keepends=True)
    with earlier.open("rb") as old, path.open("r+b") as file:
        news = [line for line in written if line != old.readline()]
        old.seek(0)
        shutil.copyfileobj(old, file)
        old.seek(-1, os.SEEK_END)
        if old.read(1) != b"\n":  # The worker was lost in the middle of a line.
            file.write(b"\n")
        file.writelines(news)
    for log in logs:
        log.seek(0, os.SEEK_END)
    earlier.unlink()
