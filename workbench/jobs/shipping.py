"""Copy only the files that an app ships, into a folder or a zip."""

import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from workbench.base.errors import UsageError, WorkbenchError, file_error
from workbench.base.files import StrPath, absolute, atomic_write, move, require_allowed_names, shown
from workbench.jobs.outputs import Output
from workbench.jobs.own_output import describe_file, entries
from workbench.jobs.publishing import MODEL_SUFFIXES
from workbench.jobs.staging import Staging, clear_abandoned
from workbench.plans.chat.folder_index import INDEX
from workbench.records.report.figures import program_files, shipped_files
from workbench.stages.context import Context
from workbench.stages.handoff.manifest import MANIFEST, read_manifest

_CHUNK_BYTES = 8 * 2**20
_OTHER_ARCHIVES = (".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z", ".rar")


class Exported(Struct, frozen=True):
    path: str
    files: list[str]
    bytes: int
    """Of the files, before any compression."""
    notes: list[str]


def export_shipped(
    context: Context, output: Output, destination: StrPath, *, overwrite: bool = False, programs: bool = False
) -> Exported:
    """It appears whole or not at all. `overwrite` replaces a zip, and never a folder that holds anything."""
    if not os.fspath(destination):
        raise UsageError("The destination is empty.", "Name a folder or a .zip file.")
    path = absolute(destination)
    require_allowed_names(path)
    if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(output.folder)):
        raise UsageError(f"{shown(path)} is inside the output.", "Choose a place outside it.")
    if path.suffix.lower() in _OTHER_ARCHIVES and not path.is_dir():
        raise UsageError(f"{path.name} names a kind of archive that the app does not write.", "Name a .zip file.")
    names = _names(context, output, programs)
    if path.suffix.lower() == ".zip" and not path.is_dir():
        _write_zip(context, output.folder, names, path, overwrite)
    else:
        _write_folder(context, output.folder, names, path)
    size = sum((output.folder / name).stat().st_size for name in names)
    return Exported(shown(path), names, size, list(context.notes))


def _names(context: Context, output: Output, programs: bool) -> list[str]:
    if output.report.status != "done":
        raise WorkbenchError(f"{output.folder.name} is the output of a job that failed.", "It is not for shipping.")
    # Only what is really in the folder counts: a name in the report may lead out of it, or through a link.
    present = {each.relative_to(output.folder).as_posix() for each in entries(output.folder) if not each.is_symlink()}
    files, loaded = shipped_files(output.report), _read_by_loaders(output.folder)
    if programs:
        for_developers = program_files(output.report)
        files += for_developers
        if not for_developers:
            context.note("The output has no sample programs, since it was compiled with --no-handoff.")
    sizes = [file.bytes for file in files]
    for done, file in enumerate(files):
        context.progress("publish", f"checking {file.name}", count=(done, len(files)), weights=_weights(sizes, done))
        if file.name not in present:
            raise WorkbenchError(f"{shown(output.folder)} has lost {file.name}.", "Compile the model again.")
        if describe_file(output.folder, output.folder / file.name) == file:
            continue
        if Path(file.name).suffix in MODEL_SUFFIXES or file.name in loaded:
            raise WorkbenchError(f"{file.name} is not as the job wrote and checked it.", "Compile the model again.")
        context.note(f"{file.name} was changed after the job, and is exported as it is now.")
    if output.report.changed_sources:
        context.note("The source has changed since it was compiled.")
    return [file.name for file in files]


def _announced(context: Context, folder: Path, names: Sequence[str]) -> Iterator[str]:
    sizes = [(folder / name).stat().st_size for name in names]
    for done, name in enumerate(names):
        context.progress("publish", name, count=(done, len(names)), weights=_weights(sizes, done))
        yield name


def _weights(sizes: Sequence[int], done: int) -> tuple[int, int]:
    return sum(sizes[:done]), sum(sizes)


def _read_by_loaders(folder: Path) -> set[str]:
    """Weights may have any suffix."""
    variants = read_manifest(folder).all_variants() if (folder / MANIFEST).is_file() else []
    return {MANIFEST, INDEX, *(file for name, variant in variants for file in variant.checksums(name))}


def _write_zip(context: Context, folder: Path, names: Sequence[str], path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise WorkbenchError(f"{shown(path)} exists already.", "Add --overwrite to replace it, or choose another name.")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name in _announced(context, folder, names):
            entry = zipfile.ZipInfo.from_file(folder / name, name, strict_timestamps=False)
            # Weights hardly shrink, and take long to try.
            entry.compress_type = zipfile.ZIP_STORED if Path(name).suffix in MODEL_SUFFIXES else zipfile.ZIP_DEFLATED
            with (folder / name).open("rb") as source, archive.open(entry, "w") as member:
                while chunk := source.read(_CHUNK_BYTES):
                    context.check_cancelled()
                    member.write(chunk)


def _write_folder(context: Context, folder: Path, names: Sequence[str], path: Path) -> None:
    if os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir())):
        raise WorkbenchError(
            f"{shown(path)} is not empty, so replacing it would delete what is yours.",
            "Choose a new or an empty folder.",
        )
    path = Path(os.path.realpath(path))
    clear_abandoned(path.parent)
    with Staging(path.parent) as staging:
        try:
            for name in _announced(context, folder, names):
                context.copy(folder / name, staging.output / name)
            if not path.is_dir():
                move(staging.output, path)
                return
            # The user's own folder stays. Nothing loads from it until the manifest is there.
            for entry in sorted(staging.output.iterdir(), key=lambda each: each.name in (MANIFEST, INDEX)):
                move(entry, path / entry.name)
        except OSError as error:
            raise file_error(error, f"write {shown(path)}") from error
