"""Give a finished output to a caller's write function."""

import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from workbench.compile.report import Report
from workbench.errors import UsageError
from workbench.files import StrPath, absolute, atomic_write, shown

_CHUNK_BYTES = 64 * 1024


def stream_output(report: Report, write: Callable[[bytes], object], weights_folder: StrPath | None) -> Report:
    """Returns the report without the paths of the temporary folder that the job wrote."""
    assert report.output
    model = absolute(report.output)
    if model.is_dir():
        raise UsageError(
            "A GenAI folder cannot be written as one model.", "Use compile_model, or exclude the KV cache."
        )
    data_files = [file.name for file in report.files if file.name != model.name]
    if data_files:
        if weights_folder is None:
            raise UsageError(f"The model needs the data file {data_files[0]}.", "Say where it goes: weights_folder.")
        _deliver(model.parent, data_files, absolute(weights_folder))
    with model.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            write(chunk)
    usage = report.usage.replace(repr(report.output), repr(model.name))
    return replace(report, output=None, usage=usage, command="", provenance=None)


def _deliver(folder: Path, names: list[str], destination: Path) -> None:
    if taken := [destination / name for name in names if (destination / name).exists()]:
        raise UsageError(f"{shown(taken[0])} exists already.", "Remove it, or choose another weights_folder.")
    for name in names:
        with (folder / name).open("rb") as source, atomic_write(destination / name) as copy:
            shutil.copyfileobj(source, copy)
