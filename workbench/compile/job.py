"""One request's way from source to published folder. It ends in a report, whatever happens."""

import threading
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from workbench import __version__
from workbench.compile import provenance
from workbench.compile.availability import require_targets, with_remembered
from workbench.compile.command import command_line
from workbench.compile.events import Finished, Listener
from workbench.compile.recipe import is_recipe, read_recipe
from workbench.compile.report import Problem, Report, Verification
from workbench.compile.request import Request
from workbench.compile.run import Run
from workbench.compile.staging import OutputExists, clear_abandoned
from workbench.compile.weights import PlaceInitializer
from workbench.errors import Cancelled, WorkbenchError, file_error
from workbench.files import absolute, shown
from workbench.genai.package.overview import require_decoder_target
from workbench.model.finding import LOG, PAGE, REPORT, find_sources, is_genai_folder
from workbench.targets.providers import check_options
from workbench.targets.registry import TARGETS
from workbench.worker.pool import WorkerPool

if TYPE_CHECKING:
    from workbench.compile.sources import Source

_LOG_TAIL = 8000


@dataclass(frozen=True)
class FromCaller:
    """What a Python caller gives that a request cannot hold."""

    source: "Source | None" = None
    place: PlaceInitializer | None = None


class Job:
    def __init__(
        self,
        request: Request,
        listener: Listener,
        caller: FromCaller | None = None,
        cancelled: threading.Event | None = None,
    ) -> None:
        self.request = request
        self._listener = listener
        self._caller = caller or FromCaller()
        self._cancelled = cancelled or threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def run(self, pool: WorkerPool) -> Report:
        request = with_remembered(self.request)
        report = Report(source=request.source, target=request.target, versions={"workbench": __version__})
        report.verification = Verification(request.verify, reason="It was not asked for.")
        if request.verify != "none":
            report.verification.reason = "The job ended before that."
        run = Run(request, report, pool, self._listener, self._cancelled)
        try:
            with run.watched():
                report = self._attempt(run, pool)
        except Cancelled:
            report.status = "cancelled"
        except Exception as error:
            report.status, report.error, report.kept = "failed", _explain(run, error), None
            report.log = run.log[-_LOG_TAIL:]
        if report.status != "done" and not report.kept:
            report.output, report.files, report.usage = None, [], ""
        self._listener(Finished(report, run.log))
        return report

    def _attempt(self, run: Run, pool: WorkerPool) -> Report:
        request, report = run.request, run.report
        run.stage("open")
        _require_text(request)
        if self._caller.source is None:
            require_source(absolute(request.source))
        clear_abandoned(run.destination.parent)
        if earlier := self._check_destination(run):
            return msgspec.structs.replace(earlier, up_to_date=True)
        if request.python is None:
            pool.warm()
        for note in check_options(TARGETS[request.target], request.options, request.session_options):
            run.note(note)
        if self._caller.source is None and makes_package(request):  # before any advice to install a provider for it
            require_decoder_target(request.parts.get("decoder") if request.parts else request.target)
        require_targets(run)
        if self._caller.source is None:
            report.command = command_line(request)
            report.provenance = provenance.record(request)
        run.while_compiling.append(_load_page)
        with run.staging:
            output = self._build(run)
            _require_unchanged(report)
            if self._caller.place:
                report.provenance = None  # a function's choices cannot be compared next time
            _publish(run, output)
        return report

    def _check_destination(self, run: Run) -> Report | None:
        """The report of the output that is there already, if this job would only make it again."""
        if not run.destination.exists():
            return None
        found = provenance.unchanged_report(run.request) if self._caller == FromCaller() else None
        earlier = found if found and run.compute(lambda: provenance.is_intact(run.destination, found)) else None
        if not self.request.overwrite:
            raise OutputExists(run.destination, up_to_date=earlier is not None)
        return earlier

    def _build(self, run: Run) -> Path:
        # These imports load ONNX, which takes as long as starting the worker: so they come after it.
        from workbench.compile.single import build_model
        from workbench.compile.sources import source_of

        source = self._caller.source
        if source is None and makes_package(self.request):
            from workbench.compile.package.build import build_package

            return build_package(run)
        return build_model(run, source or source_of(self.request.source), self._caller.place)


def makes_package(request: Request) -> bool:
    """Whether the output is a GenAI folder, as opposed to one ONNX model."""
    return not request.edits.exclude_kv_cache and is_genai_folder(absolute(request.source))


def require_source(path: Path) -> None:
    """Planning puts a good recipe's model in its place, so reading one that is still here raises the reason."""
    if is_recipe(path):
        read_recipe(path)
    find_sources(path)


def _require_text(request: Request) -> None:
    """A name from an old archive can hold any bytes, but the runtime and the report take only Unicode."""
    try:
        msgspec.json.encode(request)
    except UnicodeEncodeError as error:
        raise WorkbenchError(f"{error.object!a} is not UTF-8 text.", "Rename it.") from error


def _require_unchanged(report: Report) -> None:
    if report.provenance and (path := provenance.changed_file(report.provenance)):
        raise WorkbenchError(f"{path} was changed or removed while the job ran.", "Run the job again.")


def _load_page() -> None:
    from workbench.compile.page import load_template

    load_template()


def _publish(run: Run, output: Path) -> None:
    from workbench.compile.page import render_page

    run.stage("publish")
    report, staged, destination = run.report, run.staging.output, run.destination
    files = sorted(path for path in staged.rglob("*") if path.is_file())
    report.files = run.compute(lambda: [provenance.describe_file(staged, path) for path in files])
    failed = report.verification.status == "failed"
    if failed:
        destination = destination.with_name(f"{destination.name}.failed")
        report.kept, report.usage, report.log = shown(destination), "", run.log[-_LOG_TAIL:]
        report.error = Problem(
            f"Verification failed. {report.verification.reason}", f"The output is kept for study in {report.kept}."
        )
    else:
        report.status, report.output = "done", shown(destination / output.relative_to(staged))
    _require_no_input_inside(run, destination)
    (staged / LOG).write_text(run.log, encoding="utf-8")
    (staged / PAGE).write_text(render_page(report), encoding="utf-8")
    (staged / REPORT).write_bytes(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    run.check_cancelled()
    run.staging.publish(destination, overwrite=failed or run.request.overwrite)


def _require_no_input_inside(run: Run, destination: Path) -> None:
    inputs = [run.request.source, *(run.report.provenance.files if run.report.provenance else ())]
    real = destination.resolve()
    if inside := next((path for path in inputs if absolute(path).resolve().is_relative_to(real)), None):
        raise WorkbenchError(
            f"Replacing {shown(destination)} would delete {inside}, an input.", "Choose another output folder or name."
        )


def _explain(run: Run, error: Exception) -> Problem:
    try:
        _require_unchanged(run.report)  # the likelier cause of whatever went wrong
    except WorkbenchError as changed:
        error = changed
    if isinstance(error, OSError):
        error = file_error(error, f"use {shown(error.filename or run.request.output)}")
    if isinstance(error, WorkbenchError):
        return Problem(error.message, error.advice)
    run.log += "".join(traceback.format_exception(error))
    return Problem(f"Unexpected error: {error!r}.", "Please report it, with the job's log.")
