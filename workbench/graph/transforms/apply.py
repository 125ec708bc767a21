"""Apply the user's edits to a model, in the one order that every caller shares."""

from dataclasses import dataclass, field
from pathlib import Path

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.kv_cache.exclude import exclude_kv_cache
from workbench.graph.model.description import Dimension, TensorInfo
from workbench.graph.model.dimensions import list_dimensions, settle
from workbench.graph.model.signature import input_infos
from workbench.graph.transforms.dimensions import fix_dimensions
from workbench.graph.transforms.edits import Edits, StepError
from workbench.graph.transforms.positions import check_positions


@dataclass
class Applied:
    """`dimensions` are those left open by the other edits, and `dims` the values that they got."""

    dimensions: tuple[Dimension, ...] = ()
    dims: dict[str, int] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    open_inputs: tuple[TensorInfo, ...] = ()
    """The inputs before their dimensions were fixed."""


def apply_edits(model: ir.Model, edits: Edits, folder: Path | None, *, propose: bool) -> Applied:
    """Edit in place. With `propose`, a dimension without a value takes the proposed one; otherwise it stays open."""
    applied = Applied()
    if edits.exclude_kv_cache:
        if cache := exclude_kv_cache(model):
            applied.changes.append(f"Excluded the KV cache: {len(cache.inputs)} inputs, {len(cache.outputs)} outputs")
        else:
            applied.notes.append("The model has no KV cache, so there was none to exclude.")
    applied.changes += apply_steps(model, edits, folder)
    applied.open_inputs = input_infos(model)
    applied.dimensions = list_dimensions(applied.open_inputs, folder, model.metadata_props)
    applied.dims = settle(applied.dimensions, edits.dims, propose=propose)
    if applied.dims:
        fix_dimensions(model, applied.dims)
        applied.notes += check_positions(model, applied.dims)
        applied.changes.append("Fixed dimensions: " + ", ".join(f"{k}={v}" for k, v in applied.dims.items()))
    if propose:
        applied.notes += [
            f"{dimension.name} was not given, so it takes the proposed value {dimension.proposal} ({dimension.basis})."
            for dimension in applied.dimensions
            if dimension.proposal is not None and dimension.name not in edits.dims
        ]
    return applied


def apply_steps(model: ir.Model, edits: Edits, folder: Path | None) -> list[str]:
    changes = []
    for index, step in enumerate(edits.steps):
        if step.enabled:
            from workbench.graph.steps.run import apply_step  # most jobs have no step, and need not load them all

            try:
                changes.append(apply_step(model, step, folder=folder, dims=edits.dims))
            except WorkbenchError as error:
                raise StepError(index, error) from error
    return changes
