"""Whole reports, kept in the app's folder, of outputs whose own report leaves something private out.

A file is named for the content of the output's report, so it fits no other output, and for the output's folder, so each
copy of an output has its own.
"""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import atomic_write, bytes_in
from workbench.base.settings import home
from workbench.graph.model.finding import REPORT


class _Record(Struct):
    format: Literal[1]
    folder: bytes
    """Since a path need not be text."""
    report: msgspec.Raw


def private_folder() -> Path:
    return home() / "private"


def keep_private(folder: Path, stored: str, whole: str) -> None:
    """`stored` is the JSON that the folder holds now. The output is sound without this, so nothing is raised."""
    forget_private(folder)
    if _digest(whole) != _digest(stored):
        _write(folder, stored, msgspec.Raw(whole))


def whole_report(folder: Path, stored: str) -> str:
    """The JSON that `stored` was cut from, or itself. Raises msgspec.DecodeError if it is no JSON."""
    return next((bytes(record.report).decode() for _, record in _records(folder, stored)), stored)


def follow_output(folder: Path) -> None:
    """Give an output that was moved or copied a file under its present place, by which `forget_private` finds it."""
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        stored = (folder / REPORT).read_text(encoding="utf-8-sig")
        own = _file(folder, stored)
        for path, record in _records(folder, stored):
            if not own.exists():
                _write(folder, stored, record.report)
            if path != own and own.exists() and not os.path.exists(record.folder):
                _remove(path)


def forget_private(folder: Path) -> None:
    for path in private_folder().glob(f"*-{_key(folder)}.json"):
        _remove(path)


def clear_private_reports() -> int:
    """Returns the bytes that were freed."""
    before = bytes_in(private_folder())
    shutil.rmtree(private_folder(), ignore_errors=True)
    return before - bytes_in(private_folder())


def _records(folder: Path, stored: str) -> Iterator[tuple[Path, _Record]]:
    """Those of this report, the folder's own first."""
    own = _file(folder, stored)
    for path in sorted(private_folder().glob(f"{_digest(stored)}-*.json"), key=lambda each: each != own):
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            yield path, msgspec.json.decode(path.read_bytes(), type=_Record)


def _write(folder: Path, stored: str, whole: msgspec.Raw) -> None:
    with contextlib.suppress(WorkbenchError), atomic_write(_file(folder, stored)) as file:
        file.write(msgspec.json.encode(_Record(1, os.fsencode(folder), whole)))


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _file(folder: Path, stored: str) -> Path:
    return private_folder() / f"{_digest(stored)}-{_key(folder)}.json"


def _digest(report: str) -> str:
    """Without its white space, since git and editors change line ends."""
    return hashlib.sha256(msgspec.json.format(report, indent=-1).encode()).hexdigest()[:24]


def _key(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(folder)))).hexdigest()[:24]
