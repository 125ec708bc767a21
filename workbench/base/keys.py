"""Name a piece of work by the content of all that decides it."""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from workbench.base.input_log import Stamp, stamp

_CHUNK_BYTES = 4 * 2**20


class Key:
    __slots__ = "digest", "files"

    def __init__(self, digest: str, files: Mapping[Path, Stamp]) -> None:
        self.digest = digest
        self.files = files
        """Those that were read for it, as they were then."""

    @property
    def is_current(self) -> bool:
        """False if a file has changed since, so that the work may have seen other content."""
        return all(stamp(path) == then for path, then in self.files.items())


def key_of(*values: object) -> Key:
    """Of plain values, dataclasses, structs and other keys. A path is refused, since its content is what counts."""
    files: dict[Path, Stamp] = {}

    def encode(value: object) -> str:
        if not isinstance(value, Key):
            raise TypeError(f"A key cannot hold {value!r}.")
        files.update(value.files)
        return value.digest

    try:
        data = msgspec.msgpack.encode(values, enc_hook=encode, order="deterministic")
    except OverflowError:  # a user's number can have more than 64 bits
        data = msgspec.json.encode(values, enc_hook=encode, order="deterministic")
    return Key(hashlib.sha256(data).hexdigest(), files)


def bytes_key(data: bytes | memoryview) -> Key:
    return Key(hashlib.sha256(data).hexdigest(), {})


class FileKeys:
    """Reads each file, or part of one, once. It lasts for one job, since a file can change and keep its time."""

    def __init__(self) -> None:
        self._known: dict[object, Key] = {}

    def of(self, path: Path, check_cancelled: Callable[[], object], offset: int = 0, size: int | None = None) -> Key:
        """Raises OSError."""
        status = os.stat(path)
        then = status.st_size, status.st_mtime_ns
        identity = path, offset, size, then, status.st_ino, status.st_ctime_ns
        if identity not in self._known:
            digest, left = hashlib.sha256(), status.st_size if size is None else size
            with path.open("rb") as file:
                file.seek(offset)
                while chunk := file.read(min(_CHUNK_BYTES, left)):
                    check_cancelled()
                    digest.update(chunk)
                    left -= len(chunk)
            self._known[identity] = Key(digest.hexdigest(), {path: then})
        return self._known[identity]
