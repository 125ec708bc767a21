"""One ONNX model in one shape, for one chip: quantize it, compile it, check it and repair it."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import onnx_ir as ir

from workbench.compiler.prepare import Prepared, prepare
from workbench.compiler.unit import Artifact, CompileUnit
from workbench.compiler.weights import PlaceInitializer
from workbench.context import Context
from workbench.errors import FileError, WorkbenchError
from workbench.files import format_bytes
from workbench.model.source import Source
from workbench.pipeline.sources import source_notes
from workbench.report.latency import Estimate
from workbench.report.quantization import Quantization
from workbench.report.report import Verification
from workbench.request.request import Request
from workbench.request.verification import VerifyOptions
from workbench.targets.choice import TargetChoice
from workbench.transforms.kv_cache.detect import find_cache
from workbench.transforms.shapes import infer_shapes
from workbench.verify.activations import Arrays
from workbench.verify.budget import memory_free, memory_needed
from workbench.verify.inputs import require_memory
from workbench.verify.pin_proposals import propose_pins, size_to_pin
from workbench.verify.reference import Reference, check_inputs, given_inputs, make_reference, original_of
from workbench.verify.repairing import clear_folder, compile_checked
from workbench.verify.stored_samples import Stored

if TYPE_CHECKING:
    from workbench.quantize.stage import Quantized


class ModelPlan:
    def __init__(
        self, context: Context, prepared: Prepared, unit: CompileUnit, request: Request, given: Sequence[Arrays] = ()
    ) -> None:
        """`given` are inputs to check it on, in place of the request's."""
        self.prepared, self._request = prepared, request
        self.units, self.dims, self.changes = [unit], prepared.dims, prepared.changes
        options = request.verification
        self._given = given
        self._quantized: Quantized | None = None
        self.quantization: Quantization | None = None
        self._reference = functools.cache(lambda: self._find_reference(context))
        if options.verify == "full":
            require_memory(prepared.model)
        if request.quantization.quantize:
            self._take(self._quantize(context))
        elif options.verify in ("auto", "full") and not given:
            with context.privately():
                self._given = context.compute(lambda: given_inputs(context, prepared, options, request.data))

    def compile(self, context: Context, folder: Path) -> list[Artifact]:
        before = set(folder.iterdir())
        artifact = self._compile(context, folder)
        refused = {each.node for each in artifact.placement.unplanned if not each.kept_for}
        if refused and self._quantized and (other := self._quantized.keeping_float(refused)):
            clear_folder(folder, before)
            self._take(other)
            artifact = self._compile(context, folder)
        wants_pin = any(map(size_to_pin, artifact.placement.fallbacks))
        if wants_pin and self._request.verification.verify != "none" and (reference := self._reference()):
            propose_pins(context, artifact.placement, reference)
        return [artifact]

    def samples_to_store(self, context: Context, artifact: Artifact) -> list[Stored]:
        """For `workbench check`. The user's own data leaves this machine only if they say so."""
        if self._request.verification.verify in ("none", "load") or not (reference := self._reference()):
            return []
        try:
            if reference.is_given and not self._request.shipping.store_samples:
                reference = make_reference(context, reference.original, (), insist=False)
            limits = self._limits(context, reference)
        except FileError:
            raise
        except WorkbenchError:
            context.note("No samples are stored for `workbench check`, since generated ones do not suit the model.")
            return []
        # An output that differed here with only a warning would fail every later check.
        differing = {each.name for each in (artifact.verification or Verification()).outputs if each.problem}
        meanings = {name: each for name, each in reference.meanings.items() if name not in differing}
        stored = Stored(artifact.path.name, reference.cases, meanings, limits, reference.is_given)
        return [] if reference.random_node else [stored]

    def _quantize(self, context: Context) -> "Quantized":
        from workbench.latency.stage import time_unit
        from workbench.quantize.stage import quantize

        request, [unit] = self._request, self.units

        def timing(model: ir.Model) -> tuple[Estimate, int] | None:
            return time_unit(context, replace(unit, model=model.clone(), place=None, group=None), "quantize")

        return quantize(context, self.prepared, request.quantization, request.data, unit.choice.target, timing)

    def _take(self, quantized: "Quantized") -> None:
        self._quantized, self._given, self.quantization = quantized, quantized.held_out, quantized.record
        self.changes = quantized.prepared.changes
        self.units = [replace(self.units[0], model=quantized.prepared.model, fitting=quantized.prepared.fitting)]

    def _compile(self, context: Context, folder: Path) -> Artifact:
        options, [unit] = self._request.verification, self.units
        if self.quantization and options.verify in ("auto", "full") and (reference := self._reference()):
            options = self._limits(context, reference)
        return compile_checked(context, unit, folder, options, self._reference)

    def _limits(self, context: Context, reference: Reference) -> VerifyOptions:
        if not self.quantization or self.quantization.scheme == "float":
            return self._request.verification
        from workbench.quantize.tolerance import loosened

        return loosened(context, self.units[0].model, reference, self._request.verification)

    def _find_reference(self, context: Context) -> Reference | None:
        """None where the result can only be loaded. `auto` then says why, and `full` fails."""
        if (level := self._request.verification.verify) == "load":
            return None
        context.progress("verify", "running the original")
        original = context.compute(lambda: original_of(self.prepared))
        try:
            if level == "auto" and (needed := memory_needed(original.edited)) > memory_free():
                raise WorkbenchError(f"That needs about {format_bytes(needed)} of memory, which is not free.")
            return make_reference(context, original, self._given, insist=level == "full")
        except FileError:
            raise
        except WorkbenchError as error:
            if self._given:  # the runtime's words may quote a value
                context.private.append(error.message)
            if level == "full" or (self._given and error.advice):
                raise
            context.note(
                f"No numbers were checked. {error.message}" + " Give real inputs with --samples." * bool(error.advice)
            )
            return None


def plan_model(
    context: Context,
    request: Request,
    source: Source,
    choice: TargetChoice,
    place: PlaceInitializer | None = None,
    suffix: str = "",
) -> ModelPlan:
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
    return ModelPlan(context, prepared, replace(unit, place=place), request)


def _cannot_loop(fitted: ir.Model) -> bool:
    infer_shapes(model := fitted.clone())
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
            fixed_shapes=choice.target.is_npu,
            apply_rewrites=request.compiler.fit,
            on_cpu=request.compiler.keep_on_cpu if choice.target.is_npu else (),
            on_stage=context.progress,
        )
    )
    context.note(*prepared.notes)
    return prepared
