"""Edit, fit, compile and verify one ONNX model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import onnx_ir as ir

from workbench.compile import provenance
from workbench.compile.causes import by_cause
from workbench.compile.compiler import compile_graph, provider_of, require_working_provider
from workbench.compile.fallbacks import Circumstances
from workbench.compile.placement import read_placement
from workbench.compile.report import Fallback, Placement
from workbench.compile.run import Run
from workbench.compile.sources import Source, refuse_compiled
from workbench.compile.verdict import counted
from workbench.compile.weights import PlaceInitializer
from workbench.errors import WorkbenchError
from workbench.files import shown
from workbench.model.dimensions import require_settled
from workbench.model.signature import freeze_initializers
from workbench.model.weights import tensors
from workbench.targets.providers import usage_lines
from workbench.targets.registry import TARGETS, Target
from workbench.transforms.apply import apply_edits
from workbench.transforms.fit.run import fit
from workbench.transforms.kv_cache.detect import find_cache
from workbench.transforms.origins import origin_of

if TYPE_CHECKING:
    from workbench.compile.verify.model import Runner


@dataclass(frozen=True)
class Compiled:
    placement: Placement
    runner: "Runner | None"
    """What can run it on this machine: "device", "emulator", "cpu" or nothing."""


def build_model(run: Run, source: Source, place: PlaceInitializer | None) -> Path:
    """Fill the staging folder and the report. Returns the model's path."""
    request, target = run.request, TARGETS[run.request.target]
    output = run.staging.output / f"{source.stem}_ctx.onnx"
    for note in source.notes(cache_excluded=request.edits.exclude_kv_cache):
        run.note(note)
    if request.inputs:
        from workbench.compile.verify.model import check_inputs

        check_inputs(run, source)
    compiled = compile_model(run, source, target, output, place)
    run.report.placement = compiled.placement
    judge_placement(run, compiled.placement, target)
    run.report.usage = usage_lines(target, request.options, shown(run.destination / output.name), run.origin)
    if request.verify != "none":
        from workbench.compile.verify.model import verify_model

        run.report.verification = verify_model(run, source, output, target, compiled.runner)
    return output


def compile_model(
    run: Run, source: Source, target: Target, output: Path, place: PlaceInitializer | None = None
) -> Compiled:
    request, report = run.request, run.report
    model = open_source(run, source)
    with run.worker() as worker:
        found = worker.call("providers.describe", {"provider": provider_of(run, target)})
        report.versions.update(found["versions"])

        run.stage("edit")
        user_ops = _operators(model)
        applied = run.compute(lambda: apply_edits(model, request.edits, source.folder, propose=True))
        report.dims.update(applied.dims)
        report.edits += applied.changes
        if target.is_npu:
            require_settled(applied.dimensions, applied.dims)
            report.edits += freeze_initializers(model)
        for note in applied.notes:
            run.note(note)

        run.stage("fit")
        user_ops |= _operators(model)
        circumstances = run.compute(lambda: _fit(run, model, target))

        run.stage("compile")
        trace = compile_graph(run, worker, model, target, output, place=place)
    circumstances = replace(circumstances, log=run.log)
    placement = run.compute(lambda: read_placement(model, output, trace, circumstances, user_ops))
    placement.count_operators(user_ops)
    return Compiled(placement, found["runner"])


def open_source(run: Run, source: Source) -> ir.Model:
    model = run.compute(source.open)
    refuse_compiled(model, "Compile")
    if run.report.provenance:
        files = {Path(tensor.path) for tensor in tensors(model) if isinstance(tensor, ir.ExternalTensor)}
        for path, stamp in provenance.stamp(files).items():
            run.report.provenance.files.setdefault(path, stamp)
    return model


def judge_placement(run: Run, placement: Placement, target: Target) -> None:
    if not target.is_npu:
        return
    worst = next((cause[0] for cause in by_cause(placement) if not cause[0].planned), None)
    advice = f"{worst.op}: {worst.reason} {worst.advice}" if worst else ""
    if not placement.partitions:
        try:
            require_working_provider(run.log)
        except WorkbenchError as error:  # then no node is to blame
            why = "The provider did not start.", error.advice
            placement.fallbacks = [Fallback(each.node, each.op, *why) for each in placement.fallbacks]
            raise
        raise WorkbenchError(
            f"Nothing was placed on the {placement.device}, so the whole model would run on the CPU.",
            advice or "The model computes nothing from its inputs. Check that it is the one you meant.",
        )
    if run.request.require_full_npu and worst:
        fell_back = counted(len(placement.unplanned), "node")
        required = f"The whole model is required on the {placement.device}"
        raise WorkbenchError(f"{required}, but {fell_back} fell back to the CPU.", advice)


def _operators(model: ir.Model) -> dict[str, str]:
    return {origin_of(node): node.op_type for node in model.graph.all_nodes()}


def _fit(run: Run, model: ir.Model, target: Target) -> Circumstances:
    has_cache = find_cache(model) is not None
    if not target.needs_fit:
        return Circumstances(run.request, target, has_cache)
    if run.request.fit:
        result = fit(model)
        run.report.edits += result.applied
        return Circumstances(run.request, target, has_cache, result.declined)
    fit(trial := model.clone())
    rewritten = _operators(model).keys() - {node.name for node in trial.graph.all_nodes()}
    return Circumstances(run.request, target, has_cache, fittable=frozenset(rewritten))
