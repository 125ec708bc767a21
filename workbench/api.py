"""The Python API. docs/python.md is its manual; `workbench/__init__.py` lists what is public.

The keywords are the options that `records/request/` declares.
"""

import io
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from workbench.base.errors import Cancelled, UsageError, WorkbenchError
from workbench.base.files import StrPath, absolute, shown
from workbench.base.temporary import temporary_folder
from workbench.graph.model.description import Description
from workbench.graph.transforms.edits import Edits
from workbench.jobs.describe import describe, describe_package
from workbench.jobs.export import EditResult, export
from workbench.jobs.job import FromCaller, Job
from workbench.jobs.outputs import open_output, open_report
from workbench.jobs.planning import check_dimension_names, check_requests, plan, with_settings
from workbench.jobs.shipping import Exported, export_shipped
from workbench.jobs.streaming import stream_output
from workbench.plans.sources import ModelSource, source_of
from workbench.records.report.evaluation import Evaluation
from workbench.records.report.report import DeviceCheck, Report
from workbench.records.request.edits import EDITS, take_edits
from workbench.records.request.recipe import write_recipe
from workbench.records.request.request import EDIT_OPTIONS, TARGET, Request
from workbench.stages.context import ProgressListener, open_context
from workbench.stages.handoff.manifest import is_model_package
from workbench.targets.default import default_target
from workbench.targets.registry import FALLBACK_TARGET, find_target
from workbench.worker.pool import WorkerPool

if TYPE_CHECKING:
    from workbench.jobs.comparing import Compared
    from workbench.jobs.evaluation.trial import Trial


class JobFailed(WorkbenchError):
    """A compile did not end well; `report` holds all that was found."""

    def __init__(self, report: Report) -> None:
        assert report.error
        super().__init__(report.error.message, report.error.advice)
        self.report = report

    def __reduce__(self) -> tuple[type["JobFailed"], tuple[Report]]:
        """For pickling, as on the way out of a process pool."""
        return JobFailed, (self.report,)


def inspect_model(source: ModelSource, *, data_folder: StrPath | None = None, **edits: Any) -> Description:
    """Describe a model, after any edits, without reading its weights.

    A GenAI folder stands for its decoder, and a model package for its first component.
    """
    if isinstance(source, str | os.PathLike) and is_model_package(absolute(source)) and not edits:
        return describe_package(absolute(source))[0]
    opened, wanted = source_of(source, data_folder), _only_edits(edits)
    check_dimension_names([opened], wanted)
    return describe(opened, wanted if edits else None)


def edit_model(
    source: ModelSource,
    output: StrPath,
    *,
    fit_for: str | None = None,
    data_folder: StrPath | None = None,
    **edits: Any,
) -> EditResult:
    """Save an edited copy as a standard ONNX file. `fit_for` names a target whose rewrites are applied too."""
    options = _settings({option.name: edits.pop(option.name, None) for option in EDIT_OPTIONS})
    paths = {name: os.fspath(value) for name, value in options.items() if isinstance(value, os.PathLike)}
    request = Request.of(**options | paths | {"edits": _only_edits(edits)})
    with open_context() as context:
        return export(context, source_of(source, data_folder), output, request, fit_for)


def compile_model(source: ModelSource, output: StrPath | None = None, **options: Any) -> Report:
    """Compile a model, a GenAI folder or a recipe into a folder inside `output`. Raises JobFailed or Cancelled."""
    settings = _settings({**options, "output": output})
    data_folder, place = settings.pop("data_folder", None), settings.pop("place_initializer", None)
    listener, cancel = settings.pop("on_event", None), settings.pop("cancel", None)
    targets = [settings.pop(TARGET.name)] if TARGET.name in settings else []
    notes = []
    if "also_for" in settings:
        raise UsageError("One call compiles for one target.", "Call it once for each.")
    with WorkerPool() as pool:
        if not isinstance(source, str | os.PathLike):
            given = source_of(source, data_folder)
            target = find_target(targets[0] if targets else default_target(pool)[0])
            request = with_settings(Request(name="model"), settings | {TARGET.name: target.id})
            check_dimension_names([given], request.edits)
        else:
            given = None
            if data_folder is not None:
                notes.append("data_folder had no effect, since a file's data lies beside it.")
            request, *others = plan([source], settings, targets, lambda: default_target(pool)[0])
            if others:
                raise UsageError(f"{shown(source)} holds several models or targets.", "Compile them one at a time.")
            check_requests([request], settings["edits"])
        guard = _Guard()
        caller = FromCaller(given, guard.around(place, stop=True) if place else None, notes)
        guard.job = Job(request, guard.around(listener or (lambda _: None), stop=False), caller, cancel)
        report = guard.job.run(pool)
    if guard.error:
        raise guard.error
    if report.status == "cancelled":
        raise Cancelled
    if report.status == "failed":
        raise JobFailed(report)
    return report


def compile_to_stream(
    source: ModelSource,
    write: Callable[[bytes], object],
    *,
    weights_folder: StrPath | None = None,
    **options: Any,
) -> Report:
    """Pass one model, its context embedded, to `write` in chunks, once it is verified.

    Initializers stay inside it, unless `weights_folder` says where their data files go.
    """
    options["handoff"] = False
    if take_edits(dict(options)).more_sizes:
        raise UsageError("A stream holds one model, and several sizes make several.", "Call it once for each size.")
    options["embed"] = str(options.get(TARGET.name)).lower() != "cpu"
    if weights_folder is not None:
        options.setdefault("weights", "external")
    elif options.get("weights", "auto") in ("auto", "embedded"):
        options["weights"] = "embedded"
    with temporary_folder() as folder:
        return stream_output(
            compile_model(source, shown(folder), **options), write, weights_folder, options.get("cancel")
        )


def compile_to_bytes(
    source: ModelSource, *, weights_folder: StrPath | None = None, **options: Any
) -> tuple[bytes, Report]:
    """As `compile_to_stream`, collected in memory."""
    buffer = io.BytesIO()
    report = compile_to_stream(source, buffer.write, weights_folder=weights_folder, **options)
    return buffer.getvalue(), report


def save_recipe(recipe: StrPath, source: StrPath, output: StrPath, **options: Any) -> None:
    """Save a job as a file that `compile_model`, the command line and the window open."""
    settings = _settings({**options, "output": output})
    wanted = settings.get(TARGET.name, FALLBACK_TARGET), *settings.get("also_for", ())
    settings[TARGET.name], *settings["also_for"] = (find_target(each).id for each in wanted)
    write_recipe(with_settings(Request(source=shown(absolute(source))), settings), recipe)


def compare_outputs(*outputs: StrPath) -> "list[Compared]":
    """For each output, in the order given: the settings that differ, and its figures."""
    from workbench.jobs.comparing import compare_reports

    return compare_reports([open_output(each).report for each in outputs])


def read_report(path: StrPath) -> Report:
    """A stored report, given as its file, its output folder or its `output`. A moved output gets its new paths."""
    return open_report(path)


def evaluate(
    output: StrPath,
    samples: StrPath | None = None,
    *,
    on_event: ProgressListener | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> Evaluation:
    """Compare an output with its original on your samples; a chat package needs none.

    Setting `cancel` gives the figures so far.
    """
    from workbench.jobs.evaluation.evaluating import evaluate_output

    with open_context(on_event, cancel) as context:
        return evaluate_output(context, output, {**options, "samples": samples} if samples else options)


def check_output(
    output: StrPath, *, on_event: ProgressListener | None = None, cancel: threading.Event | None = None
) -> DeviceCheck:
    """Run an output's stored samples on this machine, compare and time them, and put the result into its report."""
    from workbench.jobs.evaluation.checking import run_check

    with open_context(on_event, cancel) as context:
        return run_check(context, open_output(output))


def export_output(
    output: StrPath,
    destination: StrPath,
    *,
    overwrite: bool = False,
    programs: bool = False,
    on_event: ProgressListener | None = None,
    cancel: threading.Event | None = None,
) -> Exported:
    """Write the files that an app ships, into a new folder or a .zip file. `programs` adds the README and `usage/`."""
    with open_context(on_event, cancel) as context:
        return export_shipped(context, open_output(output), destination, overwrite=overwrite, programs=programs)


def get_model(
    model: str,
    output: StrPath,
    *,
    file: str | None = None,
    task: str | None = None,
    yes: bool = False,
    on_progress: Callable[[str, int, int], object] | None = None,
    cancel: threading.Event | None = None,
) -> str:
    """Download a model from Hugging Face by its id or address, or export it. Returns the path to compile.

    `yes` agrees to install an exporter. `on_progress` gets a text, and the bytes that are done and to do.
    """
    from workbench.app.hub.getting import Transfer, get, resolve

    def tell(transfer: Transfer) -> None:
        if on_progress:
            on_progress(transfer.text, transfer.done, transfer.total)

    return shown(get(*resolve(model, file, task, cancel), output, lambda _: yes, tell, cancel))


def try_model(
    path: StrPath,
    *texts: str,
    file: StrPath | Sequence[StrPath] | None = None,
    preprocessor: StrPath | None = None,
    save_picture: StrPath | None = None,
    **options: Any,
) -> "Trial":
    """A model's answer to one text, pair or file. An embedding model gives the similarity of two texts or files.

    For an output, both the original's and the result's, or the result's alone if the source is gone. `options` are
    those of the samples, such as `output_kind`.
    """
    from workbench.jobs.evaluation.trying import try_path

    files = [file] if isinstance(file, str | os.PathLike) else file or []
    given = {key: value for key, value in {**options, "preprocessor": preprocessor}.items() if value is not None}
    with open_context() as context:
        return try_path(context, path, texts, files, given, save_picture)


def _settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments as fields of a Request."""
    settings = {key: value for key, value in options.items() if value is not None}
    if "edits" in settings:
        raise UsageError("There is no option edits.", f"Give {', '.join(EDITS)} on their own.")
    edits = take_edits(settings)
    return settings | {"edits": edits}


def _only_edits(options: Mapping[str, Any]) -> Edits:
    if unknown := options.keys() - EDITS.keys():
        raise TypeError(f"Unexpected keyword argument {unknown.pop()!r}")
    return take_edits(dict(options))


class _Guard:
    """Carries an exception from a caller's function past the job, which would turn it into a report."""

    job: Job
    error: BaseException | None = None

    def around(self, function: Callable[[Any], Any], *, stop: bool) -> Callable[[Any], Any]:
        def guarded(argument: Any) -> Any:
            try:
                return function(argument)
            except BaseException as error:
                self.error = self.error or error
                self.job.cancel()
            if stop:
                raise Cancelled
            return None

        return guarded
