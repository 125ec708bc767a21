"""Open what earlier jobs wrote, wherever it has been moved since."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import StrPath, absolute, atomic_write, shown
from workbench.base.limits import MAX_FOLDER_ENTRIES
from workbench.graph.model.finding import PAGE, REPORT, is_output
from workbench.jobs.source_changes import with_source_changes
from workbench.plans.chat.folder_index import holds_folders
from workbench.records.report.private import follow_output, keep_private
from workbench.records.report.reading import output_folder, read_report
from workbench.records.report.report import Report
from workbench.records.report.sharing import shareable
from workbench.records.report.stored_request import is_chat, request_of
from workbench.records.report.verdict import SOURCE_CHANGED
from workbench.stages.handoff.manifest import is_model_package


@dataclass(frozen=True)
class Output:
    folder: Path
    report: Report
    """With the paths that its files have now."""

    @property
    def model(self) -> Path:
        """The file or folder that a program opens. That of a failed job is its first model."""
        names = (file.name for file in self.report.files if file.name.lower().endswith(".onnx"))
        return absolute(self.report.output) if self.report.output else self.folder / next(names, "")


def settled_settings(report: Report) -> dict[str, object]:
    """For telling results apart: with the dimensions that were proposed too."""
    request = request_of(report).with_dims(report.dims)
    if is_chat(report) and not report.quantization:  # --quantize has no effect for most targets
        request = request.replace(quantize=None, guard=None, reference=None, samples=None)
    return request.flat()


def open_output(path: StrPath) -> Output:
    """Given as its folder, its report, or a model in it."""
    path = absolute(path)
    folder = _folder_of(path)
    _require_access(folder, path)
    if not os.path.exists(path):
        raise WorkbenchError(f"{shown(path)} is not there.", "It was moved or deleted. Give its new place.")
    if not os.path.isfile(folder / REPORT):
        require_not_exported(folder)
        raise WorkbenchError(
            f"{shown(path)} is not an output of this app: there is no {REPORT}.", "Give a folder that a compile wrote."
        )
    follow_output(folder)
    return Output(folder, with_source_changes(read_report(folder / REPORT).at(folder)))


def require_not_exported(folder: Path) -> None:
    if (is_model_package(folder) or holds_folders(folder)) and not os.path.isfile(folder / REPORT):
        raise WorkbenchError(
            f"{shown(folder)} is a model package without its {REPORT}, as an export is.",
            "Give the folder that the compile wrote.",
        )


def open_report(path: StrPath) -> Report:
    """As `open_output`, but it also takes a report that is on its own, whose paths stay as they were stored."""
    path = absolute(path)
    is_model = path.suffix.lower() == ".onnx" and os.path.isfile(path)
    if is_model or os.path.isdir(path):
        path = _folder_of(path) / REPORT
    report = read_report(path)
    if report.folder and path.name.lower() == REPORT and _holds_files_of(path.parent, report):
        report = report.at(path.parent)
    return with_source_changes(report)


def _folder_of(path: Path) -> Path:
    return output_folder(path if os.path.isdir(path) else path.parent)


def _holds_files_of(folder: Path, report: Report) -> bool:
    """One is enough, since a shipped output may lack some. The size tells its README from another project's."""
    for file in report.files:
        with contextlib.suppress(OSError, ValueError):
            if (folder / file.name).stat().st_size == file.bytes:
                return True
    return False


def source_change_notes(paths: Iterable[StrPath]) -> list[str]:
    """One for each output among the paths whose source has changed. Other paths are passed over."""
    notes = {}
    for path in paths:
        with contextlib.suppress(WorkbenchError):
            output = open_output(path)
            if output.report.changed_sources:
                notes[output.folder] = f"{SOURCE_CHANGED} since {output.folder.name} was compiled."
    return list(notes.values())


def _require_access(folder: Path, path: Path) -> None:
    with contextlib.suppress(OSError, ValueError):  # the caller words the other causes
        try:
            (folder / REPORT).stat()
        except PermissionError as error:
            raise file_error(error, f"open {shown(path)}") from error


def find_outputs(path: Path) -> list[Path]:
    """The output folders that a path stands for: itself, the one that it is a report of, or those directly in it."""
    if not os.path.isdir(path):
        return [path.parent] if path.name.lower() in (REPORT, PAGE) and _is_ours(path.parent) else []
    if _is_ours(path):
        return [path]
    with contextlib.suppress(OSError):
        names = sorted(os.listdir(path))[:MAX_FOLDER_ENTRIES]
        return [path / name for name in names if not name.startswith(".") and is_output(path / name)]
    return []


def add_to_report(output: Output, **findings: object) -> None:
    """Store what was learnt of an output later, in both its reports. Raises WorkbenchError."""
    from workbench.records.report.page import render_page

    stored = read_report(output.folder / REPORT)
    if stored.files != output.report.files:
        raise WorkbenchError(f"{shown(output.folder)} was replaced meanwhile.", "Run it again.")
    report = msgspec.structs.replace(stored, **findings)
    shared = shareable(report).to_file()
    for name, data in ((PAGE, render_page(report).encode()), (REPORT, shared)):
        with atomic_write(output.folder / name) as file:
            file.write(data)
    keep_private(output.folder, shared.decode(), report.to_json())


def _is_ours(folder: Path) -> bool:
    """An output that was shipped without its log still has its report."""
    with contextlib.suppress(WorkbenchError):
        return is_output(folder) or "workbench" in read_report(folder / REPORT).versions
    return False
