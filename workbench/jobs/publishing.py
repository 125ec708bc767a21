"""Put a finished output in its place, with its report."""

import os
from collections.abc import Collection
from pathlib import Path

from workbench.context import Context
from workbench.errors import WorkbenchError
from workbench.files import shown
from workbench.handoff.loading import EMULATOR_FOLDER
from workbench.handoff.sidecars import SIDECARS
from workbench.jobs.own_output import describe_file, entries, own_files, record_in
from workbench.jobs.staging import NotOurs, Staging, is_same_content, name_beside, require_replaceable
from workbench.model.finding import GENAI_CONFIG, LOG, PAGE, REPORT
from workbench.private_reports import keep_private
from workbench.report.report import Problem, Report
from workbench.report.sharing import shareable

_LOG_TAIL = 8000
_MODEL_SUFFIXES = (".onnx", ".bin", ".data")
_GIVE_WAY = ("readme.md", "usage")
"""The output works without these, so a user's own file of such a name stays and ours is left out."""


def publish(
    context: Context,
    report: Report,
    staging: Staging,
    output: Path,
    destination: Path,
    inputs: Collection[Path],
    overwrite: bool,
) -> None:
    """`output` is the staged model or folder, and `inputs` are the files that the job read."""
    from workbench.report.page import render_page

    context.progress("publish")
    staged, failed = staging.output, report.verification.status == "failed"
    if failed:
        destination = destination.with_name(f"{destination.name}.failed")
        report.usage, report.variants, report.log = "", [], log_tail(context)
    message = f"Verification failed. {report.verification.reason}"
    if os.path.lexists(destination):
        try:
            require_replaceable(destination, overwrite=failed or overwrite)
        except NotOurs as error:
            raise WorkbenchError(message, f"The output was not kept. {error}") if failed else error from None
        _make_way(context, report, staged, destination, inputs)
    files = sorted(path for path in staged.rglob("*") if path.is_file())
    files.sort(key=lambda path: path.suffix not in _MODEL_SUFFIXES or path.parent.name == EMULATOR_FOLDER)
    report.files = context.compute(lambda: [describe_file(staged, path) for path in files])
    if failed:
        report.kept = shown(destination)
        report.error = Problem(message, f"The output is kept for study in {report.kept}.")
    else:
        report.status, report.output = "done", shown(destination / output.relative_to(staged))
    stored = shareable(report).to_file()
    (staged / LOG).write_text(_shareable_log(context), encoding="utf-8")
    (staged / PAGE).write_text(render_page(report), encoding="utf-8")
    (staged / REPORT).write_bytes(stored)
    context.check_cancelled()
    staging.publish(destination, overwrite=failed or overwrite)
    keep_private(destination, stored.decode(), report.to_json())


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


def _make_way(context: Context, report: Report, staged: Path, destination: Path, inputs: Collection[Path]) -> None:
    """Say what replacing the earlier output does to what is not ours, and refuse to take an input away."""
    ours = set(context.compute(lambda: own_files(destination)))
    theirs = [path for path in entries(destination) if path not in ours]
    displaced = []
    for path in theirs:
        name = path.relative_to(destination)
        if not (new := staged / name).is_file() or is_same_content(path, new):
            continue
        if name.parts[0].lower() in _GIVE_WAY or (name.as_posix() in SIDECARS and not (staged / GENAI_CONFIG).exists()):
            new.unlink()
            context.note(f"Your own {name.as_posix()} stays in the output, so the app's was not written.")
        else:
            displaced.append(path)
    going = {path.resolve() for path in (*ours, *displaced)}
    if lost := next((path for path in inputs if path.resolve() in going), None):
        raise WorkbenchError(
            f"Replacing {shown(destination)} would delete {shown(lost)}, an input.",
            "Choose another output folder or name.",
        )
    for path in displaced:
        name = path.relative_to(destination)
        context.note(f"{name.as_posix()} was not as the app wrote it, so it is kept as {name_beside(path).name}.")
    if (earlier := record_in(destination)) and not is_same_source(earlier.source, report.source):
        with context.privately():
            context.note(f"This replaces the output of another source: {earlier.source or 'a model given in memory'}.")


def is_same_source(one: str, other: str) -> bool:
    """However the two paths are spelt."""
    return os.path.normcase(one and os.path.realpath(one)) == os.path.normcase(other and os.path.realpath(other))
