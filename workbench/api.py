"""The Python API. docs/python.md is its manual; `workbench/__init__.py` lists what is public."""

import io
import numbers
import os
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from workbench.compile.describe import describe
from workbench.compile.events import Listener
from workbench.compile.export import EditResult, export
from workbench.compile.job import FromCaller, Job
from workbench.compile.planning import check_dimension_names, check_requests, plan, with_settings
from workbench.compile.recipe import write_recipe
from workbench.compile.report import Report
from workbench.compile.request import Optimize, Request, Verify, Weights
from workbench.compile.sources import ModelSource, source_of
from workbench.compile.streaming import stream_output
from workbench.compile.weights import PlaceInitializer
from workbench.errors import Cancelled, UsageError, WorkbenchError
from workbench.files import StrPath, absolute, shown
from workbench.model.description import Description
from workbench.targets.default import default_target
from workbench.targets.registry import FALLBACK_TARGET, find_target
from workbench.transforms.edits import Edits, steps_of
from workbench.worker.pool import WorkerPool


class EditOptions(TypedDict, total=False):
    dims: Mapping[str, int]
    exclude_kv_cache: bool
    pre: Sequence[StrPath]
    post: Sequence[StrPath]


class JobOptions(EditOptions, total=False):
    """Each is the command line's option of the same name."""

    name: str
    target: str
    fit: bool
    embed: bool
    optimize: Optimize
    weights: Weights
    weights_threshold: int
    options: Mapping[str, str]
    session_options: Mapping[str, str]
    python: StrPath
    provider_library: StrPath
    window: int
    context_length: int
    share_weights: bool
    memory_budget: int
    parts: Mapping[str, str]
    verify: Verify
    inputs: StrPath
    min_cosine: float
    max_error: float
    min_agreement: float
    require_full_npu: bool
    overwrite: bool
    force: bool


class CompileOptions(JobOptions, total=False):
    data_folder: StrPath
    place_initializer: PlaceInitializer
    on_event: Listener
    cancel: threading.Event


class JobFailed(WorkbenchError):
    """A compile did not end well; `report` holds all that was found."""

    def __init__(self, report: Report) -> None:
        assert report.error
        super().__init__(report.error.message, report.error.advice)
        self.report = report

    def __reduce__(self) -> tuple[type["JobFailed"], tuple[Report]]:
        """For pickling, as on the way out of a process pool."""
        return JobFailed, (self.report,)


def inspect_model(
    source: ModelSource, *, data_folder: StrPath | None = None, **edits: Unpack[EditOptions]
) -> Description:
    """Describe a model, after any edits, without reading its weights. A GenAI folder stands for its decoder."""
    opened, wanted = source_of(source, data_folder), _only_edits(edits)
    check_dimension_names([opened], wanted)
    return describe(opened, wanted if edits else None)


def edit_model(
    source: ModelSource,
    output: StrPath,
    *,
    fit_for: str | None = None,
    data_folder: StrPath | None = None,
    **edits: Unpack[EditOptions],
) -> EditResult:
    """Save an edited copy as a standard ONNX file. `fit_for` names a target whose rewrites are applied too."""
    return export(source_of(source, data_folder), output, _only_edits(edits), fit_for)


def compile_model(source: ModelSource, output: StrPath | None = None, **options: Unpack[CompileOptions]) -> Report:
    """Compile a model, a GenAI folder or a recipe into a folder inside `output`. Raises JobFailed or Cancelled."""
    settings = _settings({**options, "output": output})
    data_folder, place = settings.pop("data_folder", None), settings.pop("place_initializer", None)
    listener, cancel = settings.pop("on_event", None), settings.pop("cancel", None)
    targets = [settings.pop("target")] if "target" in settings else []
    with WorkerPool() as pool:
        if not isinstance(source, str | os.PathLike):
            given = source_of(source, data_folder)
            target = find_target(targets[0] if targets else default_target(pool)[0])
            request = with_settings(Request(name="model"), settings | {"target": target.id})
            check_dimension_names([given], request.edits)
        else:
            given = None
            request, *others = plan([source], settings, targets, lambda: default_target(pool)[0])
            if others:
                raise UsageError(f"{shown(source)} holds several models.", "Compile them one at a time.")
            check_requests([request], settings["edits"])
        guard = _Guard()
        caller = FromCaller(given, place and guard.around(place, stop=True))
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
    **options: Unpack[CompileOptions],
) -> Report:
    """Pass one model, its context embedded, to `write` in chunks, once it is verified.

    Initializers stay inside it, unless `weights_folder` says where their data files go.
    """
    options["embed"] = True
    if weights_folder is not None:
        options.setdefault("weights", "external")
    elif options.get("weights", "auto") in ("auto", "embedded"):
        options["weights"] = "embedded"
    with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
        return stream_output(compile_model(source, folder, **options), write, weights_folder)


def compile_to_bytes(
    source: ModelSource, *, weights_folder: StrPath | None = None, **options: Unpack[CompileOptions]
) -> tuple[bytes, Report]:
    """As `compile_to_stream`, collected in memory."""
    buffer = io.BytesIO()
    report = compile_to_stream(source, buffer.write, weights_folder=weights_folder, **options)
    return buffer.getvalue(), report


def save_recipe(recipe: StrPath, source: StrPath, output: StrPath, **options: Unpack[JobOptions]) -> None:
    """Save a job as a file that `compile_model`, the command line and the window open."""
    settings = _settings(options) | {"output": output, "target": find_target(options.get("target", FALLBACK_TARGET)).id}
    write_recipe(with_settings(Request(source=shown(absolute(source))), settings), recipe)


def _settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments as fields of a Request."""
    settings = {key: value for key, value in options.items() if value is not None}
    if "edits" in settings:
        raise UsageError("There is no option edits.", "Give dims, exclude_kv_cache, pre and post on their own.")
    dims = {name: int(n) if isinstance(n, numbers.Integral) else n for name, n in settings.pop("dims", {}).items()}
    pre, post = (settings.pop(side, ()) for side in ("pre", "post"))
    steps = steps_of(*([side] if isinstance(side, str | os.PathLike) else side for side in (pre, post)))
    edits = Edits(dims, settings.pop("exclude_kv_cache", False), steps)
    if "python" in settings:
        settings["python"] = os.fspath(settings["python"])
    return settings | {"edits": Request().but(edits=edits).edits}


def _only_edits(options: Mapping[str, Any]) -> Edits:
    if unknown := options.keys() - EditOptions.__annotations__.keys():
        raise TypeError(f"Unexpected keyword argument {unknown.pop()!r}")
    edits: Edits = _settings(options)["edits"]
    return edits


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
