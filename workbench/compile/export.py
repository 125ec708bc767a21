"""Save an edited model without compiling it."""

import os
from pathlib import Path

from msgspec import Struct

from workbench.compile.planning import check_dimension_names
from workbench.compile.sources import Source, refuse_compiled
from workbench.errors import UsageError
from workbench.files import StrPath, absolute, require_allowed_names, shown
from workbench.model.dimensions import require_settled
from workbench.model.loading import DATA_FILES
from workbench.model.saving import save_model
from workbench.model.signature import freeze_initializers
from workbench.targets.registry import find_target
from workbench.transforms.apply import apply_edits
from workbench.transforms.edits import Edits
from workbench.transforms.fit.run import fit


class EditResult(Struct, frozen=True):
    files: list[str]
    edits: list[str]
    notes: list[str]


def export(source: Source, destination: StrPath, edits: Edits, fit_for: str | None = None) -> EditResult:
    """Dimensions without a value stay open, unless the model is fitted: the rewrites need fixed shapes."""
    needs_fit = fit_for is not None and find_target(fit_for).needs_fit
    _require_model_name(destination)
    check_dimension_names([source], edits)
    model = source.open()
    refuse_compiled(model, "Edit")
    if Path(os.path.realpath(absolute(destination))) in model.meta.get(DATA_FILES, {}):
        raise UsageError(f"{shown(destination)} holds the source's weights.", "Save under another name.")
    applied = apply_edits(model, edits, source.folder, propose=needs_fit)
    notes = [*source.notes(cache_excluded=edits.exclude_kv_cache), *applied.notes]
    if needs_fit:
        require_settled(applied.dimensions, applied.dims)
        applied.changes += freeze_initializers(model)
        result = fit(model)
        applied.changes += result.applied
        notes += [f"{node} was left alone: {why}" for node, why in result.declined.items()]
    return EditResult([shown(path) for path in save_model(model, destination)], applied.changes, notes)


def _require_model_name(destination: StrPath) -> None:
    path = absolute(destination)
    require_allowed_names(path)
    if path.is_dir() or os.fspath(destination).endswith(("/", os.sep)):
        raise UsageError(f"{shown(path)} is a folder.", "Give a file's name, such as edited.onnx.")
    if path.suffix.lower() in (".onnxtxt", ".json"):
        raise UsageError(f"{path.name} names a text file, but the model is binary.", "End the name in .onnx.")
