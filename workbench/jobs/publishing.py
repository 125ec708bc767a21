"""Put a finished output in its place, with its report."""

import os
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.graph.model.finding import GENAI_CONFIG, LOG, PAGE, REPORT
from workbench.jobs.own_output import describe_file, entries, own_files, record_in
from workbench.jobs.staging import NotOurs, Staging, is_same_content, name_beside, require_replaceable
from workbench.records.report.private import keep_private
from workbench.records.report.report import Problem, Report
from workbench.records.report.sharing import shareable
from workbench.stages.context import Context
from workbench.stages.handoff.loading import EMULATOR_FOLDER
from workbench.stages.handoff.sidecars import SIDECARS

_LOG_TAIL = 8000
MODEL_SUFFIXES = (".onnx", ".bin", ".data")
_OPTIONAL_FILES = ("readme.md", "usage")
"""The output works without these, so a user's own file of such a name stays and ours is left out."""


def publish(
    context: Context, report: Report, staging: Staging, destination: Path, inputs: Collection[Path], overwrite: bool
) -> Report:
    """Returns the report as it is stored, with its private parts. `inputs` are the files that the job read."""
    from workbench.records.report.page import render_page

    context.progress("publish")
    staged, failed = staging.output, report.verification.status == "failed"
    if failed:
        destination = destination.with_name(f"{destination.name}.failed")
        report = replace(report, usage_template="", variants=[], log=log_tail(context))
    message = f"Verification failed. {report.verification.reason}"
    if os.path.lexists(destination):
        try:
            require_replaceable(destination, overwrite=failed or overwrite)
        except NotOurs as error:
            if not failed:
                raise
            raise WorkbenchError(message, f"The output was not kept. {error}") from None
        _prepare_replacement(context, report, staged, destination, inputs)
    files = sorted(path for path in staged.rglob("*") if path.is_file())
    files.sort(key=lambda path: path.suffix not in MODEL_SUFFIXES or path.parent.name == EMULATOR_FOLDER)
    report = replace(report, files=context.compute(lambda: [describe_file(staged, path) for path in files]))
    if failed:
        report = replace(report, error=Problem(message, f"The output is kept for study in {shown(destination)}."))
    report = replace(report, status="failed" if failed else "done").at(destination)
    stored = shareable(report).to_file()
    (staged / LOG).write_text(_shareable_log(context), encoding="utf-8")
    (staged / PAGE).write_text(render_page(report), encoding="utf-8")
    (staged / REPORT).write_bytes(stored)
    context.check_cancelled()
    staging.publish(destination, overwrite=failed or overwrite)
    keep_private(destination, stored.decode(), report.to_json())
    return report


def log_tail(context: Context) -> str:
    """For the report of a failed job."""
    tail = context.log[-_LOG_TAIL:]
    if _shareable_log(context) != context.log:
        context.private.append(tail)
    return tail


def _shareable_log(context: Context) -> str:
    log = context.log
    for part in filter(str.strip, context.private_logs):
        log = log.replace(part, "")
    return log


def _prepare_replacement(
    context: Context, report: Report, staged: Path, destination: Path, inputs: Collection[Path]
) -> None:
    """Note what replacing the earlier output does to the user's files, and refuse to delete an input."""
    ours = set(context.compute(lambda: own_files(destination)))
    theirs = [path for path in entries(destination) if path not in ours]
    displaced = []
    for path in theirs:
        name = path.relative_to(destination)
        new = staged / name
        if not new.is_file() or is_same_content(path, new):
            continue
        if name.parts[0].lower() in _OPTIONAL_FILES or (
            name.as_posix() in SIDECARS and not (staged / GENAI_CONFIG).exists()
        ):
            new.unlink()
            context.note(f"Your own {name.as_posix()} stays in the output, so the app's was not written.")
        else:
            displaced.append(path)
    removed = {path.resolve() for path in (*ours, *displaced)}
    if lost := next((path for path in inputs if path.resolve() in removed), None):
        raise WorkbenchError(
            f"Replacing {shown(destination)} would delete {shown(lost)}, an input.",
            "Choose another output folder or name.",
        )
    for path in displaced:
        name = path.relative_to(destination)
        context.note(f"{name.as_posix()} was not as the app wrote it, so it is kept as {name_beside(path).name}.")
    earlier = record_in(destination)
    if earlier and not is_same_source(earlier.source, report.source):
        with context.privately():
            context.note(f"This replaces the output of another source: {earlier.source or 'a model given in memory'}.")


def is_same_source(one: str, other: str) -> bool:
    """However the two paths are spelt."""
    if not (one and other):  # a model in memory has no path
        return one == other
    return os.path.normcase(os.path.realpath(one)) == os.path.normcase(os.path.realpath(other))
