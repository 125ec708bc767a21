"""On Windows, a provider may read UTF-8 paths in the legacy code page, and so write to garbled ones, or crash."""

import contextlib
import os
import re
import sys
import unicodedata
from collections.abc import Iterator

from workbench.base.files import shown


def ascii_name(name: str) -> str:
    """For a context binary, on any system: the program that loads it later has a code page of its own."""
    letters = "".join(each for each in unicodedata.normalize("NFD", name) if not unicodedata.combining(each))
    return re.sub(r"[^ -~]", "_", letters)


@contextlib.contextmanager
def in_ascii(*folders: str) -> Iterator[tuple[str, ...]]:
    """Folders of one staging area. Where their paths would be garbled, they are named from within it."""
    if "".join(folders).isascii() or not _has_legacy_code_page():
        yield folders
        return
    root, before = os.path.commonpath(folders), os.getcwd()
    os.chdir(shown(root))
    try:
        yield tuple(os.path.relpath(folder, root) for folder in folders)
    finally:
        os.chdir(before)  # Windows will not remove a process's current folder


def _has_legacy_code_page() -> bool:
    """The installer's python.exe asks for UTF-8 in its manifest; others do not."""
    return sys.platform == "win32" and "模é".encode("mbcs", "replace") != "模é".encode()
