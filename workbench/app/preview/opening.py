"""Preview a path in the system browser, for the command line and for Python callers."""

import os
import webbrowser
from collections.abc import Mapping, Sequence
from pathlib import Path

from workbench.app.preview.drawings import Drawings
from workbench.app.preview.server import Preview
from workbench.app.preview.views import views_of
from workbench.base.files import StrPath, absolute, shown
from workbench.graph.model.finding import REPORT
from workbench.graph.transforms.edits import Edits
from workbench.jobs.outputs import open_output
from workbench.jobs.planning import with_settings
from workbench.records.report.report import Report
from workbench.records.report.stored_request import request_of
from workbench.records.report.verdict import SOURCE_CHANGED
from workbench.records.request.edits import take_edits
from workbench.records.request.recipe import is_recipe, read_recipe
from workbench.records.request.request import Request
from workbench.targets.registry import FALLBACK_TARGET, TARGETS, find_target


def preview_model(
    path: StrPath,
    *,
    dims: Mapping[str, int] | None = None,
    exclude_kv_cache: bool = False,
    pre: Sequence[StrPath] = (),
    post: Sequence[StrPath] = (),
    target: str | None = None,
    fit: bool = True,
    open_browser: bool = True,
) -> Preview:
    """Draw a model, a GenAI folder, a recipe or a job's output folder in the browser, until the result is closed."""
    edits = take_edits({"dims": dims, "exclude_kv_cache": exclude_kv_cache, "pre": pre, "post": post})
    preview = serve(path, edits, target, fit=fit)
    if open_browser:
        webbrowser.open(preview.url)
    return preview


def serve(path: StrPath, edits: Edits, target: str | None, *, fit: bool) -> Preview:
    """Raises at once if the model cannot be opened or the edits do not apply."""
    path = absolute(path)
    report = _report_in(path)
    if report:
        # The target only shapes the edited view, so an output for an unknown one is still drawn.
        known = report.target if report.target in TARGETS else FALLBACK_TARGET
        base = Request.of(source=report.source, target=known, pipeline=request_of(report).package.pipeline)
    else:
        base = read_recipe(path) if is_recipe(path) else Request(source=shown(path))
    settings = {"edits": edits, "fit": fit and base.compiler.fit, "target": find_target(target or base.target).id}
    request = with_settings(base, settings | {"output": "."})
    if edits.dims:
        from workbench.jobs.planning import check_dimension_names
        from workbench.plans.sources import source_of

        check_dimension_names([source_of(request.source)], request.edits)
    views = views_of(request, report)
    is_edited = request.edits != Edits()
    if report:
        # A report does not hold its job's edits, and an output may have been moved away from its source.
        wanted = {"original": os.path.exists(absolute(report.source)), "edited": is_edited, "compiled": True}
        views = [view for view in views if wanted[view.kind]] or views
    views.sort(key=lambda view: not (is_edited and view.kind == "edited"))
    drawings = Drawings()
    try:
        drawings.get(views[0])
        preview = Preview(drawings)
    except BaseException:
        drawings.close()
        raise
    title = request.name or ""
    if report and report.changed_sources:
        title += f". {SOURCE_CHANGED}"
    preview.show(title, views, report)
    return preview


def _report_in(path: Path) -> Report | None:
    folder = path.parent if path.name.lower() == REPORT else path
    if not os.path.isfile(folder / REPORT):
        return None
    return open_output(folder).report
