"""Turn paths and settings into one request for each model and target."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.files import StrPath, absolute, portable_name, shown
from workbench.genai.config.sections import DECODER
from workbench.graph.model.finding import find_sources, is_genai_folder, model_name, refuse_hub_id
from workbench.graph.transforms.edits import Edits
from workbench.jobs.naming import name_apart
from workbench.jobs.obstacles import setting_obstacles
from workbench.jobs.provenance import unchanged_report
from workbench.plans.seq2seq.export import find_export, find_pipelines
from workbench.records.request.obstacle import refuse
from workbench.records.request.recipe import is_recipe, read_recipe
from workbench.records.request.request import Request
from workbench.records.request.unused import makes_package, part_targets
from workbench.stages.handoff.manifest import is_model_package
from workbench.targets.choice import options_for
from workbench.targets.registry import find_target

if TYPE_CHECKING:
    from workbench.graph.model.source import Source


def read_jobs(
    paths: Sequence[StrPath], settings: Mapping[str, Any], targets: Sequence[str], default_target: Callable[[], str]
) -> list[Request]:
    """One request for each model, with all its targets. `settings` are what the user gave; they win over a recipe's.

    A path that leads to no model still gets its request: that job fails with the reason, and the others go on.
    """
    if "" in paths:  # as from an unset shell variable; it would stand for the working folder
        raise UsageError("A path is empty.", "Name a model, a folder or a recipe.")
    if len(paths) == 1 and isinstance(paths[0], str):
        refuse_hub_id(paths[0])
    requests: list[Request] = []
    for path in map(absolute, paths):
        for base in _starting_points(path, pipeline=bool(settings.get("pipeline"))):
            from_recipe = base.source != shown(path) and is_recipe(path)
            wanted = targets or ([base.target, *base.also_for] if from_recipe else [default_target()])
            target, *also_for = dict.fromkeys(find_target(each).id for each in wanted)
            requests.append(with_settings(base, {**settings, "target": target, "also_for": also_for}))
    return requests


def plan(
    paths: Sequence[StrPath], settings: Mapping[str, Any], targets: Sequence[str], default_target: Callable[[], str]
) -> list[Request]:
    """As `read_jobs`, with one request for each model and target, each with a folder of its own."""
    jobs = read_jobs(paths, settings, targets, default_target)
    is_named = len(jobs) == 1 and ("name" in settings or jobs[0].name != model_name(absolute(jobs[0].source)))
    return name_apart([each for job in jobs for each in for_each_target(job)], find_earlier=not is_named)


def for_each_target(request: Request) -> list[Request]:
    if request.package.parts and makes_package(request):
        return [request.replace(target=_target_of_parts(request), also_for=())]
    targets = [find_target(each) for each in dict.fromkeys((request.target, *request.also_for))]
    return [
        request.replace(target=target.id, also_for=(), options=options_for(target, targets, request.compiler.options))
        for target in targets
    ]


def _target_of_parts(request: Request) -> str:
    """The one that names the folder and the report: the decoder's chip, else another part's, else the CPU."""
    parts = part_targets(request)
    leading = max(parts, key=lambda part: (parts[part].is_npu, part == DECODER, parts[part].id == request.target))
    return parts[leading].id


def _starting_points(path: Path, *, pipeline: bool) -> list[Request]:
    try:
        if is_recipe(path):
            return [read_recipe(path)]
        if is_model_package(path):
            return [Request(source=shown(path))]  # the job refuses it
        sources = find_pipelines(path) if pipeline else find_sources(path)
        return [Request(source=shown(each)) for each in sources]
    except WorkbenchError:
        return [Request(source=shown(path), output=shown(path.parent))]  # it fails before it writes anything


def with_settings(base: Request, settings: Mapping[str, Any]) -> Request:
    """A request with a name and absolute paths. Edits and options add to the base's; the rest replaces it."""
    changes = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in settings.items()}
    changes["edits"] = base.edits.plus(changes.get("edits", Edits()))
    for table in ("options", "session_options"):
        changes[table] = {**base.get(table), **changes.get(table, {})}
    changes["name"] = portable_name(changes.get("name") or base.name or model_name(absolute(base.source)))
    python = changes.get("python") or ""
    if os.path.dirname(python):  # a bare name is looked for on the PATH
        changes["python"] = shown(absolute(python))
    request = base.replace(**changes).with_paths(lambda path: shown(absolute(path)))
    refuse(setting_obstacles(request))
    return request


def check_dimension_names(sources: Iterable["Source"], edits: Edits) -> None:
    """Refuse a dimension that no model has, before or after its edits."""
    if not edits.dims:
        return
    from workbench.jobs.describe import open_dimensions

    known: dict[str, None] = {}
    variants = (None, edits) if edits.steps else (None,)
    all_opened = True
    for source in sources:
        try:
            for variant in variants:
                known |= dict.fromkeys(dimension.name for dimension in open_dimensions(source, variant))
                if edits.dims.keys() <= known.keys():
                    return
        except WorkbenchError:
            all_opened = False  # its own job says why, and the dimension may be that model's
    if all_opened:
        raise UsageError(
            f"No model here has the dimension {', '.join(name for name in edits.dims if name not in known)}.",
            f"The dimensions are: {', '.join(known)}." if known else "Their shapes are fixed already.",
        )


def check_requests(requests: Sequence[Request], edits: Edits) -> None:
    """`check_dimension_names` for a whole run. `edits` are the user's, without those of recipes."""
    if not edits.dims:
        return
    earlier = filter(None, map(unchanged_report, requests))
    if edits.dims.keys() <= {name for report in earlier for name in report.dims}:
        return
    from workbench.genai.config.parts import list_parts
    from workbench.plans.sources import source_of

    sources: list[Source] = []
    for path, is_pipeline in dict.fromkeys((request.source, request.package.pipeline) for request in requests):
        try:
            sources += map(source_of, find_export(absolute(path)).files if is_pipeline else [path])
        except WorkbenchError:
            if not is_genai_folder(absolute(path)):
                return  # its own job says why, and the dimension may be that model's
    for request in filter(lambda each: each.package.parts, requests):
        with contextlib.suppress(WorkbenchError):
            sources += [
                source_of(p.path) for p in list_parts(absolute(request.source)) if p.section in request.package.parts
            ]
    if sources:
        check_dimension_names(sources, edits)
