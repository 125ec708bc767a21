"""Take one request from its source to a published folder. It always ends in a report."""

import datetime
import os
import threading
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from workbench import __version__
from workbench.base.errors import Cancelled, WorkbenchError, file_error
from workbench.base.events import JobStep, steps_named
from workbench.base.files import absolute, shown
from workbench.base.input_log import InputLog, logging_inputs
from workbench.graph.model.finding import find_sources
from workbench.jobs import provenance
from workbench.jobs.availability import survey_choices, with_remembered
from workbench.jobs.durations import Durations
from workbench.jobs.events import Finished, Listener
from workbench.jobs.obstacles import job_obstacles
from workbench.jobs.own_output import is_intact, record_in
from workbench.jobs.publishing import is_same_source, log_tail, publish
from workbench.jobs.source_changes import record_sources
from workbench.jobs.staging import Staging, clear_abandoned, require_replaceable
from workbench.records.report.quantization import GuardMissed
from workbench.records.report.report import Problem, Provenance, Report, Verification
from workbench.records.request.command import command_line
from workbench.records.request.obstacle import refuse
from workbench.records.request.recipe import is_recipe, read_recipe
from workbench.records.request.request import Request
from workbench.records.request.unused import makes_package, unused_notes
from workbench.records.request.verification import Level
from workbench.stages.compile.weights import PlaceInitializer
from workbench.stages.context import Context
from workbench.stages.handoff.manifest import is_model_package
from workbench.stages.handoff.sidecars import holds_other_settings
from workbench.worker.pool import WorkerPool

if TYPE_CHECKING:
    from workbench.graph.model.source import Source


@dataclass(frozen=True)
class FromCaller:
    """What the caller gives that a request cannot hold."""

    source: "Source | None" = None
    place: PlaceInitializer | None = None
    notes: Sequence[str] = ()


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
        self._destination = absolute(request.output) / request.folder_name
        self._staging = Staging(absolute(request.output))

    def cancel(self) -> None:
        self._cancelled.set()

    def run(self, pool: WorkerPool) -> Report:
        context = Context(self._staging.scratch, pool, self._listener, self._cancelled, self._staging.bytes_written)
        context.has_samples = bool(provenance.sample_paths(self.request))
        report = _blank_report(self.request, context)
        with logging_inputs() as inputs:
            try:
                with context.ticking():
                    for report_so_far in self._steps(context, report, inputs, pool):
                        report = report_so_far
            except Cancelled:
                report = replace(report.without_folder(), status="cancelled", files=[])
            except Exception as error:
                if isinstance(error, GuardMissed):
                    report = replace(report, quantization=error.found)
                problem = self._explain(context, error, inputs)
                report = replace(
                    report.without_folder(), status="failed", files=[], error=problem, log=log_tail(context)
                )
        context.reuse.trim()
        self._listener(Finished(report, context.log))
        return report

    def _steps(self, context: Context, report: Report, inputs: InputLog, pool: WorkerPool) -> Iterator[Report]:
        """Yields the report as it grows, so that a job which fails still reports what it found."""
        request, caller, staging = self.request, self._caller, self._staging
        context.tracker.expect(steps_named("Prepare"))
        context.progress("open")
        _require_text(request)
        if caller.source is None:
            require_source(absolute(request.source))
            stored = request.replace(overwrite=False, force=False).flat()
            report = replace(report, command=command_line(with_remembered(request)), request=stored)
            yield report
        clear_abandoned(self._destination.parent)
        context.note(*caller.notes, *unused_notes(request))
        if earlier := self._check_destination(context):
            yield replace(earlier, up_to_date=True, notes=[*dict.fromkeys(earlier.notes + report.notes)])
            return
        refuse(job_obstacles(request))
        if request.compiler.python is None:
            pool.warm()
        choices, statuses = survey_choices(context, request)
        for status in statuses:
            report = replace(report, versions=report.versions | status.versions)
            yield report
            status.require_ready()
        digest = provenance.settings_digest(request)
        context.reuse.turn_on(refresh=request.force)
        with staging:
            # This import loads ONNX, which takes as long as starting the worker: so it comes after that.
            from workbench.jobs import building

            if makes_package(request):
                building.require_folder(context, request)
            plan = building.make_plan(context, request, choices, caller.source, caller.place)
            report = building.with_plan(report, plan, request)
            yield report
            steps = [JobStep("Prepare"), *plan.steps, JobStep("Publish")]
            durations = None if caller.source else Durations(request, steps)
            context.tracker.expect(steps, durations.earlier if durations else ())
            built = plan.build(context, staging.output)
            context.note(*building.unknown_node_notes(request, built))
            report = building.with_built(report, built, request)
            yield report
            if built.objection:
                raise built.objection
            context.step("Publish", "publish")
            read = provenance.provenance_of(digest, inputs, staging.root)
            provenance.require_unchanged(read, inputs)
            report = self._with_provenance(context, report, provenance.without_samples(read, request))
            files = [absolute(path) for path in read.files]
            report = publish(context, report, staging, self._destination, files, request.overwrite)
            yield report
            if durations and report.status == "done":
                durations.keep(context.tracker.times(context.seconds))

    def _with_provenance(self, context: Context, report: Report, read: Provenance) -> Report:
        """Neither a model in memory nor a function's choices can be compared next time."""
        if self._caller.source:
            return report
        sources = context.compute(lambda: record_sources(self.request.source, _without_app_configs(read)))
        return replace(report, sources=sources, provenance=None if self._caller.place else read)

    def _check_destination(self, context: Context) -> Report | None:
        """The report of the output that is there already, if this job would only make it again."""
        request, destination = self.request, self._destination
        if not os.path.lexists(destination):
            return None
        found = None if self._caller.source or self._caller.place else provenance.unchanged_report(request)
        earlier = found if found and context.compute(lambda: is_intact(destination, found)) else None
        detail = ", and is up to date" if earlier else ""
        record = record_in(destination)
        if record and record.source and not is_same_source(record.source, request.source):
            detail = f", as the output of another source: {record.source}"
        if not (earlier and request.overwrite):
            require_replaceable(destination, overwrite=request.overwrite, detail=detail)
        return earlier

    def _explain(self, context: Context, error: Exception, inputs: InputLog) -> Problem:
        try:  # a changed input is the likelier cause of whatever went wrong
            provenance.require_unchanged(provenance.provenance_of("", inputs, self._staging.root), inputs)
        except WorkbenchError as changed:
            error = changed
        if isinstance(error, OSError):
            error = file_error(error, f"use {shown(error.filename or self.request.output)}")
        if isinstance(error, WorkbenchError):
            return Problem(error.message, error.advice, error.see_log)
        context.log += "".join(traceback.format_exception(error))
        return Problem(f"Unexpected error: {error!r}.", "Please report it, with the job's log.", see_log=True)


def require_source(path: Path) -> None:
    """Planning puts a good recipe's model in its place, so reading one that is still here raises the reason."""
    if is_recipe(path):
        read_recipe(path)
    if is_model_package(path):
        raise WorkbenchError(
            f"{path.name} is a model package, with variants for several providers.",
            "Use the original model that it was made from, or name one of its .onnx files.",
        )
    find_sources(path)


def _blank_report(request: Request, context: Context) -> Report:
    level: Level = "load" if request.verification.verify == "auto" else request.verification.verify
    return Report(
        created=datetime.datetime.now().astimezone().isoformat(timespec="microseconds"),
        source=request.source,
        target=request.target,
        versions={"workbench": __version__},
        verification=Verification(
            level, reason="It was not asked for." if level == "none" else "The job ended before that."
        ),
        notes=context.notes,
        private=context.private,
    )


def _without_app_configs(read: Provenance) -> Provenance:
    """A short password can be guessed from its file's digest, so an app's config gets none."""
    files = {path: then for path, then in read.files.items() if not holds_other_settings(absolute(path))}
    return Provenance(read.settings, files)


def _require_text(request: Request) -> None:
    """A name from an old archive can hold any bytes, but the runtime and the report take only Unicode."""
    try:
        msgspec.json.encode(request)
    except UnicodeEncodeError as error:
        raise WorkbenchError(f"{error.object!a} is not UTF-8 text.", "Rename it.") from error
