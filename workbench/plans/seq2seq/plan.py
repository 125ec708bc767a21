"""The plan for an encoder with its decoder, or for a decoder alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from workbench.base.errors import UsageError
from workbench.base.events import JobStep, in_part, steps_named
from workbench.base.files import absolute
from workbench.graph.model.source import Source
from workbench.graph.transforms.edits import Edits
from workbench.plans.built import Built, with_latency
from workbench.plans.model.one_shape import CompiledShape, ShapePlan, prepare_for
from workbench.plans.placed import PartPlacement, judge_placement
from workbench.plans.seq2seq.export import find_export
from workbench.plans.seq2seq.generation import read_generation
from workbench.plans.seq2seq.graphs import Graphs, fix_graphs
from workbench.plans.seq2seq.manifest import Manifest, write_manifest
from workbench.plans.seq2seq.original import OpenedExport, describe_encoder, what_it_takes
from workbench.plans.seq2seq.programs import pipeline_texts, pipeline_usage
from workbench.plans.seq2seq.prompts import Prompter
from workbench.plans.seq2seq.verification import OriginalTrace, trace_original, verify_pipeline
from workbench.plans.steps import latency_step
from workbench.records.report.quantization import Quantization
from workbench.records.report.report import Variant
from workbench.records.request.request import Request
from workbench.samples.sample import Sample
from workbench.stages.compile.fitted import write_fitted
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.compile.weights import PlaceInitializer
from workbench.stages.context import Context
from workbench.stages.handoff.folder import write_texts
from workbench.stages.handoff.loading import Loading
from workbench.stages.handoff.opening import loading_for, loading_of
from workbench.stages.handoff.sidecars import copy_sidecars, sidecar_files
from workbench.stages.handoff.variants import Variants
from workbench.stages.verify.probe import Probe
from workbench.stages.verify.reference import Given, given_inputs
from workbench.stages.verify.stored_samples import Stored, write_samples
from workbench.targets.choice import TargetChoice
from workbench.targets.versions import highest
from workbench.worker.messages.decoding import Models

if TYPE_CHECKING:
    from workbench.stages.quantize.stage import QuantizeSamples

ENCODER, DECODER = "encoder", "decoder"


@dataclass(frozen=True)
class PipelinePlan:
    request: Request
    choice: TargetChoice
    graphs: Graphs
    original: Models
    prompter: Prompter
    parts: Mapping[str, ShapePlan]
    settled: Mapping[str, object] = field(default_factory=dict)

    @property
    def dims(self) -> dict[str, int]:
        return self.graphs.applied.dims

    @property
    def changes(self) -> list[str]:
        return self._changes(self.parts)

    @property
    def steps(self) -> list[JobStep]:
        of_parts = [step for name, part in self.parts.items() for step in in_part(name, part.steps)]
        whole = [] if self.request.verification.verify == "none" else steps_named("Verify decoding")
        ahead = steps_named("Run original") if self.request.verification.verify in ("auto", "full") else []
        return [*ahead, *of_parts, *whole, *latency_step(self.request)]

    def _changes(self, parts: Mapping[str, ShapePlan | CompiledShape]) -> list[str]:
        own = [self._prefix(name) + change for name, part in parts.items() for change in part.prepared.changes]
        return self.graphs.applied.changes + own

    def build(self, context: Context, folder: Path) -> Built:
        request, manifest = self.request, self.prompter.manifest
        context.step("Run original", "verify")
        trace = trace_original(context, self.graphs, self.original, self.prompter, request)
        given = self._given(context, trace) if trace else {}
        compiled = self._compile(context, folder, given)
        quantization = _of_the_whole(compiled.values())
        artifacts = [each.artifact for each in compiled.values()]
        placements = [
            PartPlacement(each.artifact.placement, self.choice, self._prefix(name), name)
            for name, each in compiled.items()
        ]
        built = Built(
            artifacts=artifacts,
            changes=self._changes(compiled),
            placed=judge_placement(request, context.log, placements),
            quantization=quantization,
        )
        if built.objection:
            return built

        digests = {} if self.choice.in_package else write_fitted(context, artifacts, folder)
        sidecars = copy_sidecars(context, sidecar_files(self.prompter.folder), folder, request.data.samples)
        write_manifest(msgspec.structs.replace(manifest, requires=highest(each.requires for each in artifacts)), folder)
        built = replace(
            built,
            variants=[Variant(self.dims, "")],
            usage_template=pipeline_usage(manifest, loading_for(self.choice, request.compiler.session_options, {})),
        )
        if request.verification.verify != "none":
            context.step("Verify decoding", "verify")
            is_quantized = bool(quantization and quantization.scheme != "float")
            checked = verify_pipeline(context, artifacts, trace, request.verification, is_quantized)
            built = replace(built, verification=checked)
        runs = {"a token": artifacts[-1:]} | ({"the encoder": artifacts[:1]} if manifest.encoder else {})
        built = with_latency(context, request, built, runs)

        def hand_off(context: Context, folder: Path, loading: Loading) -> None:
            context.step("Publish", "publish")
            stored = self._samples_to_store(compiled.values(), trace)
            texts = pipeline_texts(
                request.name or "model",
                artifacts[0].chip or self.choice.target.label,
                self.prompter,
                self.graphs.decoder,
                loading,
                folder,
                sidecars,
                context.compute(lambda: write_samples(folder, stored)),
            )
            write_texts(folder, texts)

        if built.is_sound and request.shipping.handoff:
            variants = Variants(folder)
            for artifact in artifacts:
                variants.add_build(artifact, artifact.path)
            variants.add_fallbacks(artifacts, digests)
            variants.write()
            hand_off(context, folder, loading_of(artifacts))
        return replace(built, hand_off=hand_off)

    def _compile(self, context: Context, folder: Path, given: Mapping[str, Given | None]) -> dict[str, CompiledShape]:
        def build(name: str, samples: "QuantizeSamples | None" = None) -> CompiledShape:
            with context.part(name):
                return self.parts[name].build(
                    context, folder, None if samples is not None else given.get(name), samples
                )

        if not self.request.quantization.quantize:
            return {name: build(name) for name in self.parts}
        from workbench.plans.seq2seq.quantizing import PipelineSamples

        with context.privately(), context.part(ENCODER):
            context.step("Quantize", "quantize")
            samples = PipelineSamples(context, self.graphs, self.prompter, self.request)
        encoder = build(ENCODER, samples.for_encoder())
        decoder = build(DECODER, samples.for_decoder(encoder.prepared.model))
        return {ENCODER: encoder, DECODER: decoder}

    def _given(self, context: Context, trace: OriginalTrace) -> dict[str, Given | None]:
        """The encoder gets all the user's samples, or else the probes of any model."""
        request, of_encoder = self.request, None
        if ENCODER in self.parts:
            prepared = self.parts[ENCODER].prepared
            with context.privately():
                of_encoder = context.compute(
                    lambda: given_inputs(context, prepared, request.verification, request.data)
                )
        steps = [Probe(Sample(name, dict(feeds)), trace.trust) for name, feeds in trace.steps.items()]
        return {ENCODER: of_encoder, DECODER: Given(steps, 1, trace.is_given)}

    def _samples_to_store(self, compiled: Iterable[CompiledShape], trace: OriginalTrace | None) -> list[Stored]:
        if trace is None or (trace.is_given and not self.request.shipping.store_samples):
            return []
        return [replace(each, is_given=trace.is_given) for part in compiled for each in part.samples_to_store()]

    def _prefix(self, part: str) -> str:
        return f"{part}: " if self.graphs.encoder else ""


def plan_pipeline(
    context: Context, request: Request, choice: TargetChoice, place: PlaceInitializer | None
) -> PipelinePlan:
    _require_no_edits(request.edits)
    export = find_export(absolute(request.source))
    generation = read_generation(export.folder)
    opened = context.compute(lambda: OpenedExport(export))
    context.progress("edit")
    dims, length = request.edits.dims, request.package.context_length
    graphs = context.compute(lambda: fix_graphs(opened, dims, length, context.check_cancelled))
    context.note(*graphs.applied.notes, *generation.notes)
    if unused := sorted(dims.keys() - graphs.applied.dims.keys()):
        context.note(
            f"--dim {', '.join(unused)} had no effect, since a pipeline's decoder takes one token, "
            "and its other sizes follow from the encoder's and from --context-length."
        )

    encoder = describe_encoder(graphs.encoder, _filename(ENCODER)) if graphs.encoder else None
    manifest = Manifest(
        target=choice.target.id,
        device=choice.options.get(choice.provider().device_option or ""),
        takes=what_it_takes(encoder, export.folder),
        context_length=graphs.context_length,
        encoder=encoder,
        decoder=_filename(DECODER),
        wiring=graphs.wiring,
    )
    prompter = Prompter(manifest, generation, export.folder, context.scratch)
    if encoder:
        prompter.start()  # refuses settings that the loop cannot start from

    of_parts = request.replace(edits=Edits(), samples=None, inputs=None, store_samples=True)
    parts = {}
    for name, model in {ENCODER: graphs.encoder, DECODER: graphs.decoder}.items():
        if model:
            prepared = prepare_for(context, of_parts, Source(model, export.folder), choice)
            unit = CompileUnit(_filename(name), prepared.model, prepared.fitting, choice, request.compiler, name)
            parts[name] = ShapePlan(prepared, replace(unit, place=place, component=name), of_parts, name == ENCODER)
    return PipelinePlan(request, choice, graphs, opened.models(graphs.context_length), prompter, parts)


def _of_the_whole(parts: Iterable[CompiledShape]) -> Quantization | None:
    """The last part that was quantized was judged with all before it as they are."""
    records = [each.quantization for each in parts if each.quantization]
    if not records:
        return None
    last = next((each for each in reversed(records) if each.scheme != "float"), records[0])
    return msgspec.structs.replace(last, samples=records[0].samples, held_out=records[0].held_out)  # and not steps


def _filename(part: str) -> str:
    return f"{part}_ctx.onnx"


def _require_no_edits(edits: Edits) -> None:
    if edits.exclude_kv_cache:
        raise UsageError(
            "A pipeline generates with its KV cache, so the cache cannot be excluded.",
            "Leave out --exclude-kv-cache, or --pipeline.",
        )
    if edits.in_effect().steps:
        raise UsageError(
            "Steps cannot be added to a pipeline, whose models feed each other.", "Remove the steps, or --pipeline."
        )
