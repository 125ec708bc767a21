"""Tell the files that a job wrote from everything else in its folder. The folder's own report says which they are."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.graph.model.finding import LOG, PAGE, REPORT
from workbench.records.report.reading import read_report
from workbench.records.report.report import OutputFile, Report


def record_in(folder: Path) -> Report | None:
    """None if the folder is not an output, or its report cannot be read."""
    with contextlib.suppress(WorkbenchError):
        report = read_report(folder / REPORT)
        if report.files and "workbench" in report.versions:
            return report
    return None


def describe_file(folder: Path, path: Path) -> OutputFile:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return OutputFile(path.relative_to(folder).as_posix(), path.stat().st_size, digest)


def is_intact(folder: Path, report: Report) -> bool:
    return all(_is_as_written(folder, file) for file in report.files)


def own_files(folder: Path) -> list[Path]:
    """Those that are still as the job wrote them, the report last. One that was edited since is the user's work."""
    report = record_in(folder)
    if report is None:
        return []
    # Only what is really in the folder counts: a name in the record may lead out of it, or through a link.
    present = {path.relative_to(folder).as_posix() for path in entries(folder) if not path.is_symlink()}
    listed = [file.name for file in report.files if file.name in present and _is_as_written(folder, file)]
    return [folder / name for name in (*listed, LOG, PAGE, REPORT) if name in present and (folder / name).is_file()]


def entries(folder: Path) -> Iterator[Path]:
    """Files, links and empty folders, at any depth. Links are not followed."""
    for path in folder.iterdir():
        if is_real_folder(path) and any(path.iterdir()):
            yield from entries(path)
        else:
            yield path


def is_real_folder(path: Path) -> bool:
    """Neither a symbolic link nor, on Windows, a junction."""
    return path.is_dir() and os.path.samestat(path.lstat(), path.stat())


def _is_as_written(folder: Path, file: OutputFile) -> bool:
    try:
        return (folder / file.name).stat().st_size == file.bytes and describe_file(folder, folder / file.name) == file
    except (OSError, ValueError):
        return False
