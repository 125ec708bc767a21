"""The finished chunks of packages that were cancelled or failed, from which the same job resumes."""

import os
import shutil
from pathlib import Path

from workbench.base.files import bytes_in
from workbench.base.limits import MAX_KEPT_CHUNK_BYTES
from workbench.base.settings import home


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
