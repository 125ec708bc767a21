"""Give a finished output to a caller's write function."""

import contextlib
import threading
from collections.abc import Callable, Generator
from pathlib import Path

from msgspec.structs import replace

from workbench.base.errors import Cancelled, UsageError
from workbench.base.files import StrPath, absolute, atomic_write, shown
from workbench.records.report.private import forget_private
from workbench.records.report.report import Report
from workbench.records.report.usage import fill_slots

_CHUNK_BYTES = 64 * 1024


def stream_output(
    report: Report, write: Callable[[bytes], object], weights_folder: StrPath | None, cancel: threading.Event | None
) -> Report:
    """Returns the report without the paths of the temporary folder that the job wrote.

    If `write` raises or `cancel` is set, the data files are removed again, so that the call can be repeated.
    """
    assert report.output and report.folder
    model = absolute(report.output)
    forget_private(absolute(report.folder))
    if report.members:
        raise UsageError("A package for any PC holds several models, and a stream holds one.", "Name one target.")
    if model.is_dir():
        raise UsageError(
            "A GenAI folder cannot be written as one model.", "Use compile_model, or exclude the KV cache."
        )
    if report.entry != model.name:
        raise UsageError(
            "Each chip has a model of its own here, and a stream holds one.", "Name one chip as the target."
        )
    data_files = [file.name for file in report.files if file.name != model.name]
    if data_files and weights_folder is None:
        raise UsageError(f"The model needs the data file {data_files[0]}.", "Say where it goes: weights_folder.")
    copies = {model.parent / name: absolute(weights_folder or "") / name for name in data_files}
    if taken := [copy for copy in copies.values() if copy.exists()]:
        raise UsageError(f"{shown(taken[0])} exists already.", "Remove it, or choose another weights_folder.")
    with contextlib.ExitStack() as undo:
        for source, copy in copies.items():
            for folder in reversed([folder for folder in copy.parents if not folder.exists()]):
                undo.callback(_quietly, folder.rmdir)
            with atomic_write(copy) as file:
                file.writelines(_chunks(source, cancel))
            undo.callback(_quietly, copy.unlink)
        with contextlib.closing(_chunks(model, cancel)) as chunks:
            for chunk in chunks:
                write(chunk)
        undo.pop_all()
    usage = fill_slots(report.usage_template, repr)
    return replace(report.without_folder(), usage=usage, command="", request=None, provenance=None)


def _chunks(path: Path, cancel: threading.Event | None) -> Generator[bytes, None, None]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            if cancel and cancel.is_set():
                raise Cancelled
            yield chunk


def _quietly(remove: Callable[[], object]) -> None:
    with contextlib.suppress(OSError):
        remove()
