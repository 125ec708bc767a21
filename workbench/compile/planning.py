"""Turn paths and settings into one request for each model and target."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from workbench.compile.provenance import unchanged_report
from workbench.compile.recipe import is_recipe, read_recipe
from workbench.compile.request import Request
from workbench.errors import UsageError, WorkbenchError
from workbench.files import StrPath, absolute, portable_name, shown
from workbench.model.finding import find_sources, model_name
from workbench.targets.registry import find_target
from workbench.transforms.edits import Edits, Step

if TYPE_CHECKING:
    from workbench.compile.sources import Source


def plan(
    paths: Sequence[StrPath], settings: Mapping[str, Any], targets: Sequence[str], default_target: Callable[[], str]
) -> list[Request]:
    """`settings` are the fields of Request that the user gave; they win over a recipe's.

    A path that leads to no model still gets its request: that job fails with the reason, and the others go on.
    """
    if "" in paths:  # as from an unset shell variable; it would stand for the working folder
        raise UsageError("A path is empty.", "Name a model, a folder or a recipe.")
    requests: list[Request] = []
    for path in map(absolute, paths):
        for base in _starting_points(path):
            from_recipe = base.source != shown(path) and is_recipe(path)
            for target in dict.fromkeys(targets or [base.target if from_recipe else default_target()]):
                request = with_settings(base, {**settings, "target": find_target(target).id})
                requests.append(free_name(request, {each.folder_name.lower() for each in requests}))
    return requests


def _starting_points(path: Path) -> list[Request]:
    try:
        return [read_recipe(path)] if is_recipe(path) else [Request(source=shown(p)) for p in find_sources(path)]
    except WorkbenchError:
        return [Request(source=shown(path), output=shown(path.parent))]  # it fails before it writes anything


def with_settings(base: Request, settings: Mapping[str, Any]) -> Request:
    """A request with a name and absolute paths. Edits and options add to the base's; the rest replaces it."""
    changes = dict(settings)
    edits: Edits = changes.get("edits", Edits())
    changes["edits"] = Edits(
        {**base.edits.dims, **edits.dims},
        base.edits.exclude_kv_cache or edits.exclude_kv_cache,
        (*base.edits.steps, *map(anchored, edits.steps)),
    )
    for table in ("options", "session_options"):
        changes[table] = {**getattr(base, table), **changes.get(table, {})}
    for field in ("output", "inputs", "provider_library"):
        if changes.get(field):
            changes[field] = shown(absolute(changes[field]))
    changes["name"] = portable_name(changes.get("name") or base.name or model_name(absolute(base.source)))
    request = base.but(**changes)
    if not request.output:
        raise UsageError("No output folder is given.", "Add -o DIR.")
    return request


def anchored(step: Step) -> Step:
    return msgspec.structs.replace(step, spec=shown(absolute(step.spec))) if step.is_file else step


def free_name(request: Request, taken: Collection[str]) -> Request:
    """The request, with -2, -3... added to its name until its folder's name, in lower case, is not taken."""
    numbered = (request.but(name=f"{request.name}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([request], numbered) if each.folder_name.lower() not in taken)


def check_dimension_names(sources: Iterable["Source"], edits: Edits) -> None:
    """Refuse a dimension that no model has, before or after its edits."""
    if not edits.dims:
        return
    from workbench.compile.describe import open_dimensions

    known: dict[str, None] = {}
    all_opened = True
    for source in sources:
        try:
            for variant in (None, edits) if edits.steps else (None,):
                known |= dict.fromkeys(dimension.name for dimension in open_dimensions(source, variant))
                if edits.dims.keys() <= known.keys():
                    return
        except WorkbenchError:
            all_opened = False  # its own job says why, and the dimension may be that model's
    if all_opened or known:
        raise UsageError(
            f"No model here has the dimension {', '.join(name for name in edits.dims if name not in known)}.",
            f"The dimensions are: {', '.join(known)}." if known else "Their shapes are fixed already.",
        )


def check_requests(requests: Sequence[Request], edits: Edits) -> None:
    """`check_dimension_names` for a whole run. `edits` are the user's, without those of recipes."""
    earlier = [report for request in requests if edits.dims and (report := unchanged_report(request))]
    if edits.dims.keys() <= {name for report in earlier for name in report.dims}:
        return
    from workbench.compile.sources import source_of
    from workbench.genai.config.parts import list_parts

    sources = []
    for path in dict.fromkeys(request.source for request in requests):
        with contextlib.suppress(WorkbenchError):
            sources.append(source_of(path))
    for request in filter(lambda each: each.parts, requests):
        with contextlib.suppress(WorkbenchError):
            sources += [source_of(p.path) for p in list_parts(absolute(request.source)) if p.section in request.parts]
    if sources:
        check_dimension_names(sources, edits)
