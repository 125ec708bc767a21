"""Whole reports, kept in the app's folder, of outputs whose own report leaves something private out.

A file is named for the content of the output's report, so it fits no other output, and for the output's folder, so each
copy of an output has its own.
"""

import contextlib
import hashlib
import os
import shutil
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from workbench.errors import WorkbenchError
from workbench.files import atomic_write
from workbench.home import home


class _Record(Struct):
    format: Literal[1]
    folder: bytes
    report: msgspec.Raw


def private_folder() -> Path:
    return home() / "private"


def keep_private(folder: Path, stored: str, whole: str) -> None:
    """`stored` is the JSON that the folder holds now. The output is sound without this, so nothing is raised."""
    forget_private(folder)
    if _digest(whole) != _digest(stored):
        _write(folder, stored, whole)


def whole_report(folder: Path, stored: str) -> str:
    """The JSON that `stored` was cut from, or itself. Raises msgspec.DecodeError if it is no JSON."""
    own = _file(folder, stored)
    for path in (own, *private_folder().glob(f"{_digest(stored)}-*.json")):
        try:
            record = msgspec.json.decode(path.read_bytes(), type=_Record)
            whole = bytes(record.report).decode()
        except (OSError, ValueError, msgspec.DecodeError):
            continue
        if path != own and _write(folder, stored, whole) and not os.path.exists(record.folder):
            _remove(path)  # the output has moved here
        return whole
    return stored


def forget_private(folder: Path) -> None:
    for path in private_folder().glob(f"*-{_key(folder)}.json"):
        _remove(path)


def clear_private() -> None:
    shutil.rmtree(private_folder(), ignore_errors=True)


def _write(folder: Path, stored: str, whole: str) -> bool:
    forget_private(folder)
    try:
        with atomic_write(_file(folder, stored)) as file:
            file.write(msgspec.json.encode(_Record(1, os.fsencode(folder), msgspec.Raw(whole))))
    except WorkbenchError:
        return False
    return True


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
