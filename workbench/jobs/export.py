"""Save an edited model without compiling it."""

import os
from collections.abc import Iterable
from pathlib import Path

import onnx_ir as ir
from msgspec import Struct

from workbench.base.errors import UsageError
from workbench.base.files import StrPath, absolute, require_allowed_names, shown
from workbench.base.input_log import logging_inputs
from workbench.graph.model.saving import save_model
from workbench.graph.model.source import Source
from workbench.graph.transforms.edits import Edits
from workbench.jobs.backup import back_up
from workbench.jobs.planning import check_dimension_names
from workbench.plans.sources import source_notes
from workbench.records.report.latency import Estimate
from workbench.records.report.quantization import Quantization
from workbench.records.request.request import EDIT_OPTIONS, Request
from workbench.records.request.unused import unused_notes
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.context import Context
from workbench.stages.prepare import Prepared, prepare
from workbench.targets.choice import TargetChoice, remembered
from workbench.targets.default import default_target
from workbench.targets.registry import find_target


class EditResult(Struct, frozen=True):
    files: list[str]
    edits: list[str]
    notes: list[str]
    quantization: Quantization | None = None


def export(
    context: Context, source: Source, destination: StrPath, request: Request, fit_for: str | None = None
) -> EditResult:
    """Dimensions without a value stay open, unless the model is fitted: the rewrites need fixed shapes.

    Of the request, the edits and `EDIT_OPTIONS` count.
    """
    rewrites = find_target(fit_for).backend.rewrites() if fit_for else ()
    number_format = TargetChoice(find_target(fit_for)).number_format if fit_for else None
    edits = request.edits
    _require_model_name(destination)
    if edits.more_sizes:
        raise UsageError("An edit saves one model, and several sizes make several.", "Give each dimension one size.")
    request.quantization.require_samples(request.data.samples)
    check_dimension_names([source], edits)
    record = None
    with logging_inputs() as inputs:
        prepared = prepare(
            source, edits, rewrites, number_format=number_format, propose=bool(rewrites), fixed_shapes=bool(rewrites)
        )
        if request.quantization.quantize:
            prepared, record = _quantized(context, prepared, request, fit_for)
    notes = [*source_notes(source, cache_excluded=edits.exclude_kv_cache), *prepared.notes, *context.notes]
    notes += unused_notes(
        Request.of(verify="none", **{option.name: request.get(option.name) for option in EDIT_OPTIONS})
    )
    notes += [f"{node} was left alone: {why}" for node, why in prepared.fitting.declined.items()]
    if fit_for and not rewrites and not record:
        notes.append(f"--fit had no effect, since {fit_for} needs no rewrites.")
    path = absolute(destination)
    if replaced := _same_file(path, inputs.stamps):
        models = [source.content, *(absolute(step.spec) for step in edits.in_effect().steps if step.is_file)]
        model = _same_file(replaced, (each for each in models if isinstance(each, Path)))
        if not model:
            raise UsageError(f"{shown(path)} holds the source's weights or settings.", "Save under another name.")
        notes.append(f"{path.name} was an input, so the original is kept as {shown(back_up(model))}.")
    context.check_cancelled()
    files = save_model(prepared.model, path, keep=inputs.stamps)
    return EditResult([shown(file) for file in files], prepared.changes, notes, record)


def _quantized(
    context: Context, prepared: Prepared, request: Request, fit_for: str | None
) -> tuple[Prepared, Quantization]:
    from workbench.stages.latency.stage import time_unit
    from workbench.stages.quantize.stage import quantize

    target = find_target(fit_for or default_target(context.pool)[0])

    def timing(model: ir.Model) -> tuple[Estimate, int] | None:
        """Of the saved file, once it is compiled with the proposed dimensions."""
        choice, saved = TargetChoice(target, setup=remembered(target.id)), Source(model, prepared.source.folder)
        ready = context.compute(
            lambda: prepare(saved, Edits(), target.backend.rewrites(), number_format=choice.number_format)
        )
        return time_unit(context, CompileUnit("model_ctx.onnx", ready.model, ready.fitting, choice), "quantize")

    found = quantize(context, prepared, request.quantization, request.data, TargetChoice(target), timing)
    return found.prepared, found.record


def _same_file(path: Path, others: Iterable[Path]) -> Path | None:
    return next((other for other in others if path.exists() and other.exists() and path.samefile(other)), None)


def _require_model_name(destination: StrPath) -> None:
    path = absolute(destination)
    require_allowed_names(path)
    if path.is_dir() or os.fspath(destination).endswith(("/", os.sep)):
        raise UsageError(f"{shown(path)} is a folder.", "Give a file's name, such as edited.onnx.")
    if path.suffix.lower() in (".onnxtxt", ".json"):
        raise UsageError(f"{path.name} names a text file, but the model is binary.", "End the name in .onnx.")
