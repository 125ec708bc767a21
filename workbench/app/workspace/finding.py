"""Sort what the user drops or opens into models, results and samples; and bring back the last session's."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from workbench.app.workspace.history import History, StoredModel
from workbench.app.workspace.model import OpenModel, open_model
from workbench.app.workspace.result import Result, result_of
from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import absolute, shown
from workbench.graph.model.finding import find_sources, unreadable_subfolders
from workbench.jobs.outputs import find_outputs, open_output
from workbench.plans.chat.proposal import propose_parts
from workbench.plans.seq2seq.export import find_export, find_pipelines, is_encoder_decoder
from workbench.records.report.stored_request import request_of
from workbench.records.request.package import KEEP
from workbench.records.request.recipe import is_recipe, read_recipe
from workbench.records.request.request import Request
from workbench.records.request.unused import makes_package, part_targets
from workbench.targets.registry import TARGETS


@dataclass
class Found:
    models: list[OpenModel] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    sources: list[OpenModel] = field(default_factory=list)
    """The results' models, for where they are not open yet."""
    samples: list[str] = field(default_factory=list)
    errors: list[WorkbenchError] = field(default_factory=list)


def find(paths: Sequence[str], defaults: Request) -> Found:
    """One bad path does not stop the others."""
    found = Found()
    for path in map(absolute, paths):
        with _noting_failure(found, path):
            _add_path(found, path, defaults)
    return found


def restore(history: History) -> Found:
    found = Found(results=history.results())
    for stored in history.models():
        with contextlib.suppress(WorkbenchError, OSError, ValueError, msgspec.ValidationError):
            found.models.append(_restored(stored))
    return found


def _restored(stored: StoredModel) -> OpenModel:
    model = open_model(absolute(stored.path), _usable(Request.from_flat(stored.request)))
    model.opened = stored.opened
    for part in model.parts:
        with contextlib.suppress(KeyError, WorkbenchError, msgspec.ValidationError):  # it keeps its folder's settings
            part.request = _usable(Request.from_flat(stored.parts[part.path]))
    return model


@contextlib.contextmanager
def _noting_failure(found: Found, path: Path) -> Iterator[None]:
    try:
        yield
    except WorkbenchError as error:
        found.errors.append(error)
    except OSError as error:
        found.errors.append(file_error(error, f"open {shown(path)}"))


def _add_path(found: Found, path: Path, defaults: Request) -> None:
    outputs = find_outputs(path)
    for folder in outputs:
        with _noting_failure(found, folder):
            _add_output(found, folder, defaults)
    if outputs and (outputs == [path] or not os.path.isdir(path)):
        return
    try:
        if is_recipe(path):  # or a JSON file of samples
            recipe = read_recipe(path)
            part_targets(recipe)  # refuses an unknown target
            found.models.append(open_model(path, replace(recipe, output=recipe.output or defaults.output)))
            return
        models = _models(path)
    except WorkbenchError:
        if outputs:  # a folder of outputs need hold no model
            found.errors += unreadable_subfolders(path)
        elif _holds_samples(path):
            found.samples.append(shown(path))
        else:
            raise
        return
    found.errors += unreadable_subfolders(path)
    for each, is_pipeline in models.items():
        with _noting_failure(found, each):
            request = defaults.replace(source=shown(each), pipeline=is_pipeline)
            if makes_package(request):
                request = request.replace(parts=propose_parts(each, TARGETS[request.target]))
            found.models.append(open_model(each, request))


def _models(path: Path) -> dict[Path, bool]:
    """Each with whether it is a pipeline."""
    if not os.path.isdir(path) and _holds_samples(path):
        raise WorkbenchError(f"{path.name} is not a model.")
    pipelines = list(filter(is_encoder_decoder, find_pipelines(path)))
    singles = [
        each for each in find_sources(path) if not any(find_export(home).folder == each.parent for home in pipelines)
    ]
    return {each: each in pipelines for each in (*pipelines, *singles)}


def _add_output(found: Found, folder: Path, defaults: Request) -> None:
    report = open_output(folder).report
    source = shown(absolute(report.source)) if report.source else shown(folder / "model")
    found.results.append(result_of(report, source))
    if all(model.path != source for model in found.sources):
        request = _usable(request_of(report)).replace(source=source, output=defaults.output, name=None)
        found.sources.append(open_model(absolute(source), request))


def _usable(request: Request) -> Request:
    """A file may name a target that this version lacks."""
    known = [each for each in (request.target, *request.also_for) if each in TARGETS] or [Request().target]
    parts = {name: target for name, target in request.package.parts.items() if target.lower() in (*TARGETS, KEEP)}
    return replace(request, target=known[0], also_for=tuple(known[1:]), package=replace(request.package, parts=parts))


def _holds_samples(path: Path) -> bool:
    from workbench.samples.sample_set import kind_of_file

    if not os.path.isdir(path):
        return os.path.isfile(path) and kind_of_file(path) is not None
    from workbench.samples.folders import list_files

    with contextlib.suppress(WorkbenchError):
        kinds = [kind_of_file(file) for file in list_files(path)]
        return 2 * sum(kind is not None for kind in kinds) > len(kinds)
    return False
