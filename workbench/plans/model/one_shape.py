"""One ONNX model in one shape, for one chip: quantize it, compile it, check it and repair it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import onnx_ir as ir
from msgspec import structs

from workbench.base.errors import FileError, WorkbenchError
from workbench.base.events import JobStep, steps_named
from workbench.base.files import format_bytes
from workbench.graph.kv_cache.detect import find_cache
from workbench.graph.model.source import Source
from workbench.graph.transforms.shapes import infer_shapes
from workbench.plans.sources import source_notes
from workbench.plans.steps import verify_step
from workbench.records.report.latency import Estimate
from workbench.records.report.quantization import Quantization
from workbench.records.report.tuning import Tuning
from workbench.records.request.request import Request
from workbench.records.request.verification import VerifyOptions
from workbench.samples.interface import ModelInterface
from workbench.stages.compile.unit import Artifact, CompileUnit, graph_name
from workbench.stages.compile.weights import PlaceInitializer
from workbench.stages.context import Context
from workbench.stages.prepare import Prepared, prepare
from workbench.stages.verify.memory import memory_free, memory_needed, require_memory
from workbench.stages.verify.original import original_of
from workbench.stages.verify.pin_proposals import propose_pins, size_to_pin
from workbench.stages.verify.probe import Probe
from workbench.stages.verify.reference import Given, NoReference, Reference, check_inputs, given_inputs, make_reference
from workbench.stages.verify.repair_loop import FindReference, clear_folder, compile_checked
from workbench.stages.verify.stored_samples import Stored
from workbench.stages.verify.to_store import running_ahead, to_store
from workbench.targets.choice import TargetChoice

if TYPE_CHECKING:
    from workbench.stages.quantize.stage import Quantized, QuantizeSamples

_ANY_ERROR = 2.0
"""As a share of the largest value. The cosine still counts."""


@dataclass(frozen=True)
class CompiledShape:
    artifact: Artifact
    prepared: Prepared
    """After any quantization."""
    quantization: Quantization | None
    samples_to_store: Callable[[], list[Stored]]
    """For `workbench check`."""


@dataclass(frozen=True)
class ShapePlan:
    prepared: Prepared
    unit: CompileUnit
    request: Request
    feeds_a_model: bool = False
    """If so, and it is quantized, a guard has judged it by that model's answers, and single values may be far off."""

    @property
    def steps(self) -> list[JobStep]:
        names = ["Quantize"] if self.request.quantization.quantize else []
        if self.request.tuning.tune and self.unit.choice.places_nodes:
            names.append("Tune")
        return [*steps_named(*names, "Compile"), *verify_step(self.request)]

    def build(
        self, context: Context, folder: Path, given: Given | None = None, samples: "QuantizeSamples | None" = None
    ) -> CompiledShape:
        """`given` are inputs to check it on, and `samples` those to quantize it on, in place of the request's."""
        request, options = self.request, self.request.verification
        if options.verify == "full":
            require_memory(self.prepared.model)
        if not request.quantization.quantize:
            if options.verify in ("auto", "full") and not given:
                with context.privately():
                    given = context.compute(lambda: given_inputs(context, self.prepared, options, request.data))
            return self._compile(context, folder, self._reference_for(context, given), None)

        quantized, others = self._quantize(context, samples), set(folder.iterdir())
        held_out = [Probe(sample, "real") for sample in quantized.held_out]
        reference = self._reference_for(context, Given(held_out, len(held_out)))
        compiled = self._compile(context, folder, reference, quantized)
        refused = {each.node for each in compiled.artifact.placement.unplanned if not each.kept_for}
        with_floats = quantized.keeping_float(refused) if refused else None
        if with_floats is None:
            return compiled
        clear_folder(folder, others)
        return self._compile(context, folder, reference, with_floats)

    def _quantize(self, context: Context, samples: "QuantizeSamples | None") -> "Quantized":
        from workbench.stages.latency.stage import time_unit
        from workbench.stages.quantize.stage import quantize

        def timing(model: ir.Model) -> tuple[Estimate, int] | None:
            return time_unit(context, replace(self.unit, model=model.clone(), place=None, group=None), "quantize")

        request = self.request
        context.step("Quantize", "quantize")
        return quantize(context, self.prepared, request.quantization, samples or request.data, self.unit.choice, timing)

    def _reference_for(self, context: Context, given: Given | None) -> FindReference:
        return functools.cache(lambda: _find_reference(context, self.prepared, self.request, given))

    def _compile(
        self, context: Context, folder: Path, reference: FindReference, quantized: "Quantized | None"
    ) -> CompiledShape:
        prepared = quantized.prepared if quantized else self.prepared
        unit = replace(self.unit, model=prepared.model, fitting=prepared.fitting)
        compile_as = functools.partial(self._compile_unit, context, folder, reference, quantized)
        if self.request.tuning.tune or self.request.tuning.pinned_forms:
            return self._compile_tuned(context, folder, unit, prepared, compile_as)
        if not self.request.estimate or unit.options.pinned_repairs or not unit.choice.places_nodes:
            return compile_as(unit, prepared)
        from workbench.stages.latency.stage import simulating_beside

        with simulating_beside(context, unit) as estimate:
            compiled = compile_as(unit, prepared)
            return _with_estimate(compiled, unit.model, estimate)

    def _compile_tuned(
        self,
        context: Context,
        folder: Path,
        unit: CompileUnit,
        prepared: Prepared,
        compile_as: Callable[[CompileUnit, Prepared], CompiledShape],
    ) -> CompiledShape:
        from workbench.stages.tune import tune

        context.step("Tune", "tune")
        tuned, others = tune(context, unit, self.request.tuning), set(folder.iterdir())
        changed = replace(prepared, changes=[*prepared.changes, *tuned.changes])
        try:
            compiled = compile_as(replace(unit, model=tuned.model), changed)
        except FileError:
            raise
        except WorkbenchError:
            if not tuned.changes:
                raise
        else:
            check = compiled.artifact.verification
            if not (tuned.changes and check and check.status == "failed"):
                compiled = replace(compiled, artifact=replace(compiled.artifact, tuning=tuned.record))
                return _with_estimate(compiled, tuned.model, lambda: tuned.estimate)
        context.note("The tuned graph did not compile or was wrong, so it was compiled without tuning.")
        clear_folder(folder, others)
        compiled = compile_as(unit, prepared)
        record = tuned.record and Tuning(tuned.record.before_ms, tuned.record.before_ms, pins={graph_name(unit): ""})
        return replace(compiled, artifact=replace(compiled.artifact, tuning=record))

    def _compile_unit(
        self,
        context: Context,
        folder: Path,
        reference: FindReference,
        quantized: "Quantized | None",
        unit: CompileUnit,
        prepared: Prepared,
    ) -> CompiledShape:
        options = self.request.verification
        is_quantized = bool(quantized and quantized.record.scheme != "float")
        if is_quantized and self.feeds_a_model:
            options = structs.replace(options, max_error=max(options.max_error, _ANY_ERROR))

        def limits_for(found: Reference) -> VerifyOptions:
            from workbench.stages.quantize.tolerance import loosened

            return loosened(context, unit.model, found, options) if is_quantized else options

        def compared_with() -> Reference | None:
            found = reference() if options.verify in ("auto", "full") else None
            return found if isinstance(found, Reference) else None

        beside = functools.partial(running_ahead, request=self.request)
        early = compared_with() if is_quantized else None
        if early:
            from workbench.stages.quantize.tolerance import without_outliers

            early = usual = without_outliers(context, unit.model, early, options)
            artifact = compile_checked(context, unit, folder, limits_for(usual), lambda: usual, beside)
        else:
            artifact = compile_checked(context, unit, folder, options, reference, beside)
        for_pins = compared_with() if any(map(size_to_pin, artifact.placement.fallbacks)) else None
        if for_pins:
            artifact = replace(artifact, placement=propose_pins(context, artifact.placement, for_pins))

        def samples_to_store() -> list[Stored]:
            found = early or compared_with()
            return to_store(context, artifact, found, limits_for, self.request) if found else []

        return CompiledShape(artifact, prepared, quantized.record if quantized else None, samples_to_store)


def _with_estimate(compiled: CompiledShape, timed: ir.Model, estimate: Callable[[], Estimate | None]) -> CompiledShape:
    """Unless a repair has changed the graph since."""
    artifact = compiled.artifact
    if artifact.unit.model is not timed:
        return compiled
    return replace(compiled, artifact=replace(artifact, estimate=estimate()))


def _find_reference(
    context: Context, prepared: Prepared, request: Request, given: Given | None
) -> Reference | NoReference:
    """Where the result can only be loaded, `auto` says why, and `full` fails."""
    options = request.verification
    context.progress("verify", "running the original")
    original = context.compute(lambda: original_of(prepared))
    interface = ModelInterface.of(original.edited, prepared.source.folder).with_options(request.data.reading())
    needed = memory_needed(original.edited)
    if options.verify == "auto" and needed > memory_free():
        return NoReference(f"That needs about {format_bytes(needed)} of memory, which is not free.", False)
    try:
        return make_reference(context, original, given, interface, options)
    except FileError:
        raise
    except WorkbenchError as error:
        if given:  # the runtime's words may quote a value
            context.private.append(error.message)
        if options.verify == "full" or given:
            raise
        return NoReference(error.message, True)


def plan_shape(
    context: Context,
    request: Request,
    source: Source,
    choice: TargetChoice,
    place: PlaceInitializer | None = None,
    suffix: str = "",
) -> ShapePlan:
    context.note(*source_notes(source, cache_excluded=request.edits.exclude_kv_cache))
    with context.privately():
        context.compute(lambda: check_inputs(source, request.edits, request.verification))
    prepared = prepare_for(context, request, source, choice)
    if prepared.fitting.has_cache and context.compute(lambda: _cannot_loop(prepared.model)):
        context.note(
            "In these shapes the KV cache comes out longer than it goes in, so the result cannot feed its own next "
            "step. To generate, compile the export's folder with --pipeline."
        )
    unit = CompileUnit(f"{source.stem}{suffix}_ctx.onnx", prepared.model, prepared.fitting, choice, request.compiler)
    return ShapePlan(prepared, replace(unit, place=place, component=f"model{suffix}"), request)


def _cannot_loop(fitted: ir.Model) -> bool:
    model = fitted.clone()
    infer_shapes(model)
    if (cache := find_cache(model)) is None:
        return False
    shapes = {value.name: str(value.shape) for value in (*model.graph.inputs, *model.graph.outputs)}
    return not {shapes[name] for name in cache.outputs} <= {shapes[name] for name in cache.inputs}


def prepare_for(context: Context, request: Request, source: Source, choice: TargetChoice) -> Prepared:
    prepared = context.compute(
        lambda: prepare(
            source,
            request.edits,
            choice.backend.rewrites(),
            number_format=choice.number_format,
            fixed_shapes=choice.backend.needs_fixed_shapes,
            apply_rewrites=request.compiler.fit,
            lacks_bfloat16=choice.backend.lacks_bfloat16,
            on_cpu=request.compiler.keep_on_cpu if choice.target.is_npu else (),
            on_stage=context.progress,
        )
    )
    context.note(*prepared.notes)
    return prepared
