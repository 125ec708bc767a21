"""File handling that every writer and reader here shares."""

import contextlib
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.input_log import log_input
from workbench.base.limits import MAX_TEXT_BYTES

StrPath = str | os.PathLike[str]

_WINDOWS_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_WINDOWS_RESERVED = re.compile(r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_EXTENDED, _EXTENDED_UNC, _DEVICE = "\\\\?\\", "\\\\?\\UNC\\", "\\\\.\\"
_DENIED_IN_USE_OR_NOT_YET_EMPTY = (5, 32, 145)
_PAUSES_SECONDS = (0.02, 0.1, 0.3, 0.6)


def absolute(path: StrPath) -> Path:
    """The path in a form that works at any length. Links are not followed; `shown` turns it back."""
    text = os.path.abspath(path)
    if sys.platform == "win32" and not text.startswith(_EXTENDED):
        text = text.removeprefix(_DEVICE)
        text = _EXTENDED_UNC + text[2:] if text.startswith("\\\\") else _EXTENDED + text
    return Path(text)


def shown(path: StrPath) -> str:
    """The path as people write it, for messages and reports."""
    return os.fspath(path).replace(_EXTENDED_UNC, "\\\\").removeprefix(_EXTENDED)


def portable_name(name: str) -> str:
    """A file name that Windows accepts too, since outputs are moved between machines."""
    name = _WINDOWS_FORBIDDEN.sub("_", name).strip(" .") or "model"
    return f"_{name}" if _WINDOWS_RESERVED.fullmatch(name) else name


def require_allowed_names(path: Path) -> None:
    """The form that `absolute` gives would let us create names that Explorer can neither open nor delete."""
    if sys.platform == "win32":
        plain = Path(shown(path))
        for name in plain.relative_to(plain.anchor).parts:
            if _WINDOWS_FORBIDDEN.search(name) or _WINDOWS_RESERVED.fullmatch(name):
                raise WorkbenchError(f"Windows does not allow the name {name}.", f"Try {portable_name(name)}.")


def move(source: Path, destination: Path) -> None:
    """Rename, replacing a file."""
    _with_retries(lambda: source.replace(destination))


def remove_tree(folder: Path) -> None:
    def remove_anyway(remove: Callable[[str], object], path: str, _: object) -> None:
        os.chmod(path, stat.S_IRWXU)  # Windows does not delete a read-only file
        remove(path)

    _with_retries(lambda: shutil.rmtree(folder, onerror=remove_anyway if sys.platform == "win32" else None))


def _with_retries(action: Callable[[], object]) -> None:
    """On Windows, a virus scanner, an indexer or a worker that was just killed holds files open for a moment."""
    for pause in _PAUSES_SECONDS:
        try:
            action()
            return
        except OSError as error:
            if getattr(error, "winerror", None) not in _DENIED_IN_USE_OR_NOT_YET_EMPTY:
                raise
        time.sleep(pause)
    action()


def format_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024 or unit == "GiB":
            break
        count /= 1024
    return f"{count:.0f} {unit}" if unit == "B" or count >= 100 else f"{count:.1f} {unit}"


def read_small(path: Path) -> bytes:
    """The bytes of a config, recipe or snippet."""
    log_input(path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise file_error(error, f"read {shown(path)}") from error
    if len(data) > MAX_TEXT_BYTES:
        raise WorkbenchError(
            f"{path.name} is larger than the limit of {format_bytes(MAX_TEXT_BYTES)} for text files.",
            "Check that it is the file you meant.",
        )
    return data


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all."""
    require_allowed_names(path)
    partial = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        move(partial, path)
    except OSError as error:
        raise file_error(error, f"write {shown(path)}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):  # another job may be clearing it
            if path.is_file():
                total += path.stat().st_size
    return total
