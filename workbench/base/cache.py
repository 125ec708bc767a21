"""The files of finished work, kept by a key that is made from all that decided it.

An entry is one zip file. It appears and goes whole, and its checksums show damage, so processes need no lock.
Whatever cannot be kept or read back is made again: no error here fails a job.
"""

import contextlib
import os
import re
import secrets
import shutil
import threading
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

from workbench.base.errors import file_error
from workbench.base.files import absolute, bytes_in, shown
from workbench.base.keys import key_of
from workbench.base.limits import MAX_CACHE_ENTRIES
from workbench.base.settings import home, load_settings

_RECORD = "record"
_FILES = "files/"
_OWN_NAME = re.compile(r"[0-9a-f]+(\.partial)?")
"""The folder may be a link to one that holds other files too."""
_HEADER_BYTES = 512
_COPY_BYTES = 4 * 2**20
_RESERVED_SHARE = 16
"""A process makes room for this part of the limit at a time, so that it need not list the folder for each entry."""
_DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)


class Cache:
    """One job's view of the folder. It is for several threads."""

    def __init__(self, *, refresh: bool = False) -> None:
        """With `refresh`, what earlier jobs kept is passed by, and replaced."""
        self._folder, self._limit, self._refresh = cache_folder(), cache_limit(), refresh
        self._own: set[str] = set()
        """Those that this job has used. A job larger than the cache would otherwise push out its own start."""
        self._room, self._entries_left = 0, 0
        self._lock = threading.Lock()

    @property
    def is_off(self) -> bool:
        return not self._limit

    def restore(self, key: str, folder: Path | None, check_cancelled: Callable[[], object]) -> bytes | None:
        """Write the entry's files into the folder, and return its record. If that fails, none of them is left."""
        if self._refresh and key not in self._own:
            return None
        path, written = self._folder / key, list[Path]()
        try:
            with zipfile.ZipFile(path) as entry:
                if entry.comment != _seal(key, entry):
                    return None
                for name in entry.namelist():
                    if folder and name.startswith(_FILES):
                        place = _inside(folder, name.removeprefix(_FILES))
                        place.parent.mkdir(parents=True, exist_ok=True)
                        with entry.open(name) as kept, place.open("xb") as file:
                            written.append(place)
                            _copy(kept, file, check_cancelled)
                record = entry.read(_RECORD)
        except _DAMAGE:
            for place in written:
                place.unlink()
            return None
        self._own.add(key)
        with contextlib.suppress(OSError):
            os.utime(path)
        return record

    def keep(self, key: str, record: bytes, files: Mapping[str, Path], check_cancelled: Callable[[], object]) -> None:
        partial = self._folder / f"{secrets.token_hex(8)}.partial"
        try:
            with contextlib.suppress(OSError, ValueError):
                size = len(record) + _HEADER_BYTES + sum(each.stat().st_size + _HEADER_BYTES for each in files.values())
                if not self._reserve(size):
                    return
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                if shutil.disk_usage(self._folder).free < 4 * size + 2**30:  # the output comes first
                    return
                with zipfile.ZipFile(partial, "x") as entry:
                    entry.writestr(_RECORD, record)
                    for name, path in files.items():
                        with path.open("rb") as file, entry.open(_FILES + name, "w", force_zip64=True) as kept:
                            _copy(file, kept, check_cancelled)
                    entry.comment = _seal(key, entry)
                partial.replace(self._folder / key)
                self._own.add(key)
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()

    def trim(self) -> None:
        """Bring the folder within the limit, which two processes can pass together for a while."""
        self._evict(0, 0, frozenset())

    def _reserve(self, size: int) -> bool:
        with self._lock:
            if size > self._limit:
                return False
            if size > self._room or not self._entries_left:
                wanted, count = max(size, self._limit // _RESERVED_SHARE), MAX_CACHE_ENTRIES // _RESERVED_SHARE
                room, entries_left = self._evict(wanted, count, frozenset(self._own))
                self._room, self._entries_left = min(room, wanted), min(entries_left, count)
            if size > self._room or self._entries_left <= 0:
                return False
            self._room -= size
            self._entries_left -= 1
            return True

    def _evict(self, size: int, count: int, spared: frozenset[str]) -> tuple[int, int]:
        """Delete the least recently used, a killed job's partial files among them. Returns the room there is then."""
        found = []
        with contextlib.suppress(OSError):
            found = _entries_in(self._folder)
        room, entries_left = self._limit - sum(each[1] for each in found), MAX_CACHE_ENTRIES - len(found)
        for _, freed, name in sorted(found):
            if (room < size or entries_left < count) and name not in spared:
                with contextlib.suppress(OSError):  # Windows keeps one that another process is reading
                    (self._folder / name).unlink(missing_ok=True)
                    room, entries_left = room + freed, entries_left + 1
        return room, entries_left


def cache_folder() -> Path:
    return absolute(home() / "cache")


def cache_limit() -> int:
    """In bytes."""
    return int(load_settings(set_aside=False)[0].cache_gib * 2**30)


def clear_kept_chunks() -> int:
    """Delete the compiled chunks and all other work that jobs have kept. Returns the bytes that were freed."""
    folder, former = cache_folder(), absolute(home() / "chunks")  # the second is that of earlier versions
    freed, failures = bytes_in(former), []
    shutil.rmtree(former, ignore_errors=True)
    freed -= bytes_in(former)
    try:
        entries = _entries_in(folder) if folder.is_dir() else []
    except OSError as error:
        entries, failures = [], [error]
    for _, size, name in entries:
        try:
            (folder / name).unlink(missing_ok=True)
            freed += size
        except OSError as error:
            failures.append(error)
    if failures:
        raise file_error(failures[0], f"clear all of {shown(folder)}") from failures[0]
    return freed


def _entries_in(folder: Path) -> list[tuple[int, int, str]]:
    """The time, size and name of each."""
    found = []
    with os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                if _OWN_NAME.fullmatch(entry.name) and entry.is_file():
                    status = entry.stat()
                    found.append((status.st_mtime_ns, status.st_size, entry.name))
    return found


def _seal(key: str, entry: zipfile.ZipFile) -> bytes:
    """A zip file has no checksum for its list of files."""
    return key_of(key, entry.namelist()).digest.encode()


def _inside(folder: Path, name: str) -> Path:
    path = Path(os.path.normpath(folder / name))
    if not path.is_relative_to(folder):
        raise ValueError(name)
    return path


def _copy(source: IO[bytes], destination: IO[bytes], check_cancelled: Callable[[], object]) -> None:
    while chunk := source.read(_COPY_BYTES):
        check_cancelled()
        destination.write(chunk)
