"""Find the sample files in a folder."""

import filecmp
import os
from collections import deque
from collections.abc import Callable
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import StrPath, absolute, shown
from workbench.base.input_log import log_input
from workbench.base.limits import MAX_SAMPLES

_LITTER = ("thumbs.db", "desktop.ini", "__macosx")


def list_files(top: Path, on_skip: Callable[[Path, str], object] = lambda path, reason: None) -> list[Path]:
    """At any depth, and through links. `on_skip` gets what is left out, with the reason."""
    files: list[Path] = []
    folders, count = deque([top]), 0
    seen, above = set[str](), set(map(str, Path(os.path.realpath(top)).parents))
    while folders:
        folder = folders.popleft()
        real = os.path.realpath(folder)
        if real in seen or real in above:
            on_skip(folder, "it links to a folder that is read already, or to one above the samples")
            continue
        seen.add(real)
        log_input(folder, copied=True)  # its time tells of a new file, which spoils no job that is running
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: (entry.name.casefold(), entry.name))
        except OSError as error:
            if folder == top:
                raise
            on_skip(folder, error.strerror or "it cannot be read")
            continue
        count += len(entries)
        if count > MAX_SAMPLES:
            raise WorkbenchError(
                f"{shown(top)} holds more than the limit of {MAX_SAMPLES:,} files.", "Choose a smaller folder."
            )
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in _LITTER:
                continue
            path = folder / entry.name
            if os.path.isfile(path):
                files.append(path)
            elif not os.path.isdir(path):
                on_skip(path, "it is a broken link, or no ordinary file")
            elif entry.is_symlink():
                folders.append(path)  # last, so that a folder is read under its own name if it can be
            else:
                folders.appendleft(path)
    return sorted(files, key=lambda path: (str(path).casefold(), str(path)))


def is_sample(path: Path, samples: StrPath | None) -> bool:
    """Whether a file beside a model is the file of samples, a copy of it, or a text file in the folder of samples.

    A model may lie among its samples, so configs in that folder do not count.
    """
    if not samples or not os.path.exists(absolute(samples)):
        return False
    top = absolute(samples)
    try:
        if not top.is_dir():
            return filecmp.cmp(path, top, shallow=False)
        if path.suffix.lower() != ".txt":
            return False
        return any(path.samefile(file) for file in list_files(top) if file.suffix.lower() == ".txt")
    except (OSError, WorkbenchError):
        return True  # it cannot be ruled out


def name_in(top: Path, path: Path) -> str:
    """For messages. A file's name need not be valid Unicode."""
    return path.relative_to(top).as_posix().encode(errors="replace").decode()
