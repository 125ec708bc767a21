"""Finished parts of a package's work, from which the same job resumes."""

import contextlib
import hashlib
import os
import secrets
import shutil
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from workbench.base.files import bytes_in
from workbench.base.limits import MAX_KEPT_CHUNK_BYTES
from workbench.base.settings import home

T = TypeVar("T")

_RECORD = "chunk.json"


class _Chunk(Struct):
    format: Literal[1]
    record: msgspec.Raw
    files: dict[str, str]
    """With their digests."""


class ChunkStore:
    """One job's. Whatever cannot be kept or read back is made again, so no error here fails a job."""

    def __init__(self, job: object) -> None:
        """`job` is all that decides the chunks."""
        self.key = digest(job)
        self.folder = chunks_folder() / self.key

    def keep(self, name: str, folder: Path, record: object) -> None:
        place = self.folder / name
        partial = place.with_name(secrets.token_hex(4))
        with contextlib.suppress(OSError):
            size = bytes_in(folder)
            if make_room(size, self.folder):
                partial.mkdir(parents=True)
                if shutil.disk_usage(partial).free > 4 * size:  # the package itself comes first
                    shutil.copytree(folder, partial, dirs_exist_ok=True)
                    chunk = _Chunk(1, msgspec.Raw(msgspec.json.encode(record)), _digests(folder))
                    (partial / _RECORD).write_bytes(msgspec.json.encode(chunk))
                    partial.rename(place)
        shutil.rmtree(partial, ignore_errors=True)

    def restore(self, name: str, folder: Path, kind: type[T]) -> T | None:
        """Copy its files into the folder, and return its record."""
        place = self.folder / name
        with contextlib.suppress(OSError, msgspec.DecodeError):
            chunk = msgspec.json.decode((place / _RECORD).read_bytes(), type=_Chunk)
            shutil.copytree(place, folder, ignore=shutil.ignore_patterns(_RECORD), dirs_exist_ok=True)
            if _digests(folder) == chunk.files:
                return msgspec.json.decode(chunk.record, type=kind)
        shutil.rmtree(place, ignore_errors=True)
        return None

    def forget(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def chunks_folder() -> Path:
    return home() / "chunks"


def kept_chunk_bytes() -> int:
    return bytes_in(chunks_folder())


def clear_kept_chunks() -> int:
    """Delete the chunks that unfinished packages would resume from. Returns the bytes that were freed."""
    before = kept_chunk_bytes()
    shutil.rmtree(chunks_folder(), ignore_errors=True)
    return before - kept_chunk_bytes()


def make_room(needed: int, job: Path) -> bool:
    """Drop other jobs' chunks, the oldest first. False if the limit leaves no room even so."""
    others = sorted((each for each in chunks_folder().glob("*") if each != job), key=os.path.getmtime, reverse=True)
    while kept_chunk_bytes() + needed > MAX_KEPT_CHUNK_BYTES:
        if not others:
            return False
        shutil.rmtree(others.pop(), ignore_errors=True)
    return True


def digest(values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()[:16]


def _digests(folder: Path) -> dict[str, str]:
    found = {}
    for path in folder.iterdir():
        with path.open("rb") as file:
            found[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found
