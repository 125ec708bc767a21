"""The planner for an encoder with its decoder, or for a decoder alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import onnx_ir as ir

from workbench.compiler.unit import Artifact, CompileUnit
from workbench.compiler.weights import PlaceInitializer
from workbench.context import Context
from workbench.errors import UsageError
from workbench.files import absolute
from workbench.handoff.folder import write_texts
from workbench.handoff.opening import loading_for, loading_of
from workbench.handoff.sidecars import copy_sidecars, sidecar_files
from workbench.model.source import Source
from workbench.pipeline.plan import PartPlacement, Plan
from workbench.pipeline.seq2seq.export import find_export
from workbench.pipeline.seq2seq.generation import read_generation
from workbench.pipeline.seq2seq.graphs import fix_graphs
from workbench.pipeline.seq2seq.manifest import Manifest, write_manifest
from workbench.pipeline.seq2seq.original import OpenedExport, describe_encoder, what_it_takes
from workbench.pipeline.seq2seq.programs import pipeline_texts, pipeline_usage
from workbench.pipeline.seq2seq.prompts import Prompter
from workbench.pipeline.seq2seq.verification import make_trial, verify_pipeline
from workbench.pipeline.single import ModelPlan, prepare_for
from workbench.report.report import Verification
from workbench.request.request import Request
from workbench.targets.choice import TargetChoice
from workbench.targets.versions import highest
from workbench.transforms.edits import Edits
from workbench.verify.stored_samples import write_samples

ENCODER, DECODER = "encoder", "decoder"


class PipelinePlan(Plan):
    def __init__(
        self, context: Context, request: Request, choice: TargetChoice, place: PlaceInitializer | None
    ) -> None:
        _require_no_edits(request.edits)
        self._request, self._choice, self._place = request, choice, place
        export = find_export(absolute(request.source))
        self._source = export.folder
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
        self.manifest = Manifest(
            target=choice.target.id,
            device=choice.options.get(choice.provider().device_option or ""),
            takes=what_it_takes(encoder, export.folder),
            context_length=graphs.context_length,
            encoder=encoder,
            decoder=_filename(DECODER),
            wiring=graphs.wiring,
        )
        original = opened.models(graphs.context_length)
        self._prompter = Prompter(self.manifest, generation, export.folder, context.scratch)
        if encoder:
            self._prompter.start()  # refuses settings that the loop cannot start from
        self._decoder = graphs.decoder
        self._trial = make_trial(context, graphs, original, self._prompter, request)
        models = {ENCODER: graphs.encoder, DECODER: graphs.decoder}
        self.parts = {name: self._plan_part(context, name, model) for name, model in models.items() if model}
        self.units = [part.units[0] for part in self.parts.values()]
        self.dims = graphs.applied.dims
        self.changes = graphs.applied.changes + [
            self._prefix(name) + change for name, part in self.parts.items() for change in part.changes
        ]

    def compile(self, context: Context, folder: Path) -> list[Artifact]:
        return [artifact for part in self.parts.values() for artifact in part.compile(context, folder)]

    def runs(self, artifacts: Sequence[Artifact]) -> dict[str, Sequence[Artifact]]:
        return {"a token": artifacts[-1:]} | ({"the encoder": artifacts[:1]} if self.manifest.encoder else {})

    def placements(self, artifacts: Sequence[Artifact]) -> list[PartPlacement]:
        return [
            PartPlacement(each.placement, self._choice.target, self._prefix(each.unit.label), each.unit.label)
            for each in artifacts
        ]

    def assemble(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> Path:
        self._binaries = sorted({path.name for path in folder.iterdir()} - {each.path.name for each in artifacts})
        self._sidecars = copy_sidecars(context, sidecar_files(self._source), folder)
        write_manifest(
            msgspec.structs.replace(self.manifest, requires=highest(each.requires for each in artifacts)), folder
        )
        return folder

    def usage(self, output: Path) -> str:
        return pipeline_usage(
            self._prompter, loading_for(self._choice, self._request.compiler.session_options, {}), output
        )

    def verify(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> Verification:
        return verify_pipeline(context, artifacts, self._trial, self._request.verification)

    def hand_off(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> None:
        trial, parts = self._trial, zip(self.parts.values(), artifacts, strict=True)
        stored = []
        if trial and (self._request.shipping.store_samples or not trial.is_given):
            stored = [
                replace(each, is_given=trial.is_given)
                for part, built in parts
                for each in part.samples_to_store(context, built)
            ]
        texts = pipeline_texts(
            self._request.name or "model",
            artifacts[0].chip or self._choice.target.label,
            self._prompter,
            self._decoder,
            loading_of(artifacts),
            self._binaries,
            self._sidecars,
            context.compute(lambda: write_samples(folder, stored)),
        )
        write_texts(folder, texts)

    def _prefix(self, part: str) -> str:
        return f"{part}: " if self.manifest.encoder else ""

    def _plan_part(self, context: Context, name: str, model: ir.Model) -> ModelPlan:
        request = self._request.replace(edits=Edits(), quantize=None, samples=None, inputs=None, store_samples=True)
        prepared = prepare_for(context, request, Source(model, self._source), self._choice)
        unit = CompileUnit(_filename(name), prepared.model, prepared.fitting, self._choice, request.compiler, name)
        given = [self._trial.step_inputs if name == DECODER else self._trial.encoder_inputs] if self._trial else []
        return ModelPlan(context, prepared, replace(unit, place=self._place), request, given)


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
