"""The file that says where a folder's model came from."""

from pathlib import Path

import msgspec
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import read_small, shown

RECORD = "hub-source.json"
FORMAT = 1


class HubRecord(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    repository: str
    revision: str
    task: str | None = None
    """What was exported, if anything was."""
    exported_with: tuple[str, ...] = ()
    files: dict[str, str | None] = {}
    """Each one's path in the repository, or None if an export made it."""


def read_record(folder: Path) -> HubRecord | None:
    path = folder / RECORD
    if not path.is_file():
        return None
    advice = "Choose another folder with -o."
    try:
        record = msgspec.json.decode(read_small(path), type=HubRecord)
    except msgspec.MsgspecError as error:
        raise WorkbenchError(f"{shown(path)} cannot be read: {error}.", advice) from error
    if record.format > FORMAT:
        raise WorkbenchError(f"{shown(path)} was written by a newer NPU Workbench.", advice)
    return record


def write_record(folder: Path, record: HubRecord) -> None:
    (folder / RECORD).write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
