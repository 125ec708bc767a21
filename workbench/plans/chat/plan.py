"""The plan for a GenAI folder: its decoder as a chat package, and other parts as single models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.base.events import JobStep, in_part
from workbench.base.files import absolute, portable_name
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import DECODER, Section, find_sections
from workbench.genai.config.storage import config_file, read_config
from workbench.graph.model.finding import GENAI_CONFIG
from workbench.graph.model.source import Source
from workbench.graph.transforms.edits import Edits
from workbench.plans.built import Built, with_latency
from workbench.plans.chat.carried import carried_files, copy_carried
from workbench.plans.chat.compiled_decoder import CompiledDecoder, assemble, compile_decoder, decoder_steps
from workbench.plans.chat.decoder_plan import DecoderPlan, plan_decoder
from workbench.plans.chat.layout import Layout
from workbench.plans.chat.left_parts import left_parts
from workbench.plans.chat.lengths import Lengths
from workbench.plans.chat.loading import whole_number
from workbench.plans.chat.resources import require_disk
from workbench.plans.chat.stored_trials import store_trials
from workbench.plans.chat.usage import ChatFacts, chat_facts, package_texts, usage_lines
from workbench.plans.chat.verify import Package, verify_package
from workbench.plans.model.one_shape import ShapePlan, prepare_for
from workbench.plans.placed import PartPlacement, judge_placement
from workbench.plans.steps import latency_step, verify_step
from workbench.records.report.report import Part, Variant
from workbench.records.request.request import Request
from workbench.stages.compile.fitted import write_fitted
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.context import Context
from workbench.stages.handoff.folder import write_texts
from workbench.stages.handoff.loading import fitted_name
from workbench.stages.handoff.opening import loading_for, loading_of
from workbench.stages.prepare import prepare
from workbench.targets.backend import Build
from workbench.targets.choice import TargetChoice


@dataclass(frozen=True, kw_only=True)
class FolderPlan:
    request: Request
    choices: Mapping[str, TargetChoice]
    """By part."""
    source: Path
    config: ConfigText
    decoder: DecoderPlan | None
    parts: Mapping[str, ShapePlan]
    """Those that stay single files."""
    left: Sequence[Part]
    carried: Mapping[str, Path]

    @property
    def dims(self) -> dict[str, int]:
        return {name: size for part in self.parts.values() for name, size in part.prepared.dims.items()}

    @property
    def changes(self) -> list[str]:
        return self._changes(self.decoder)

    @property
    def settled(self) -> dict[str, object]:
        return {"memory_budget": self.decoder.windowed.budget_mib} if self.decoder else {}

    @property
    def steps(self) -> list[JobStep]:
        steps = in_part(self._decoder_part, decoder_steps(self.decoder)) if self.decoder else []
        steps += [step for name, part in self.parts.items() for step in in_part(name, part.steps)]
        return [*steps, *verify_step(self.request), *latency_step(self.request)]

    @property
    def _decoder_part(self) -> str:
        return DECODER if self.parts else ""

    def build(self, context: Context, folder: Path) -> Built:
        request = self.request
        with context.part(self._decoder_part):
            decoder = compile_decoder(context, self.decoder, folder) if self.decoder else None
        parts = {name: _build_part(context, name, part, folder) for name, part in self.parts.items()}
        artifacts = [*(decoder.artifacts if decoder else ()), *parts.values()]
        built = Built(
            artifacts=artifacts,
            changes=self._changes(decoder.plan if decoder else None),
            quantization=decoder.quantization if decoder else None,
            placed=judge_placement(request, context.log, self._placements(decoder, parts), self.left),
        )
        if built.objection:
            return built

        config = self._assemble(context, decoder, parts, folder)
        facts = chat_facts(self.source, config) if DECODER in self.choices else None
        loading = loading_for(max(self.choices.values(), key=lambda each: each.target.is_npu), {}, {})
        built = replace(built, variants=[Variant(self.dims, "")], usage_template=usage_lines(loading, facts))
        if request.verification.verify != "none":
            context.step("Verify", "verify")
            runners = {artifact.runner.kind if artifact.runner else None for artifact in artifacts}
            package = Package(folder, config, self.source, self.config, decoder, parts, runners)
            verification = verify_package(context, package, request.verification, request.package.window)
            built = replace(built, verification=verification)
        # Beside other parts, a decoder on the CPU is not timed: only the GenAI runtime can feed its cache.
        timed = {name: [artifact] for name, artifact in parts.items() if name != DECODER or len(parts) == 1}
        runs = (decoder.runs if decoder else {}) | timed
        built = with_latency(context, request, built, runs)
        if built.is_sound and request.shipping.handoff:
            self._hand_off(context, built, decoder, config, facts, folder)
        return built

    def _changes(self, decoder: DecoderPlan | None) -> list[str]:
        of_parts = [change for part in self.parts.values() for change in part.prepared.changes]
        return [*decoder.changes, *of_parts] if decoder else of_parts

    def _placements(self, decoder: CompiledDecoder | None, parts: Mapping[str, Artifact]) -> list[PartPlacement]:
        found = {DECODER: decoder.placement} if decoder else {}
        found |= {name: artifact.placement for name, artifact in parts.items()}
        prefixes = {name: f"{name}: " for name in found if name != DECODER and len(found) > 1}
        return [
            PartPlacement(placement, self.choices[name], prefixes.get(name, ""), name)
            for name, placement in found.items()
        ]

    def _assemble(
        self, context: Context, decoder: CompiledDecoder | None, parts: Mapping[str, Artifact], folder: Path
    ) -> ConfigText:
        """Write the rest of the package. Returns its config."""
        layout = Layout(self.config, self.request.compiler.session_options)
        layout.carry_over(self.choices)
        length = self.request.package.context_length
        if decoder:
            assemble(context, decoder, folder, layout)
        elif length:
            layout.use_context_length(Lengths(whole_number(self.config, "context_length"), 0).allowed(length))
        for name, artifact in parts.items():
            choice, file = artifact.unit.choice, artifact.path.name
            layout.use_file(name, fitted_name(file) if choice.backend.ships_fitted else file, choice)
        write_fitted(context, list(parts.values()), folder)
        context.note(*layout.notes)
        (folder / GENAI_CONFIG).write_bytes(layout.config.text.encode())
        copy_carried(context, self.carried, folder)
        return layout.config

    def _hand_off(
        self,
        context: Context,
        built: Built,
        decoder: CompiledDecoder | None,
        config: ConfigText,
        facts: ChatFacts | None,
        folder: Path,
    ) -> None:
        context.step("Publish", "publish")
        is_compared = self.request.verification.verify in ("auto", "full")
        has_samples = bool(
            decoder and is_compared and store_trials(context, self.source, config, folder, decoder.plan.in_integers)
        )
        artifacts, name = built.artifacts, self.request.name or "model"
        loading = loading_of(artifacts, Build(shared_binary=bool(self.decoder and self.decoder.is_shared)))
        chips = next(filter(None, (each.chip for each in artifacts)), artifacts[0].unit.choice.target.label)
        write_texts(folder, package_texts(name, chips, loading, facts, built.placed.parts, check=has_samples))


def _build_part(context: Context, name: str, part: ShapePlan, folder: Path) -> Artifact:
    """GenAI has no second file to fall back on, so a build that may not load is evidence only."""
    with context.part(name):
        return part.build(context, context.new_folder() if part.unit.choice.backend.ships_fitted else folder).artifact


def plan_folder(context: Context, request: Request, choices: Mapping[str, TargetChoice]) -> FolderPlan:
    source = absolute(request.source)
    config = read_config(config_file(source))
    decoder = None
    if DECODER in choices and choices[DECODER].target.is_npu:
        decoder = plan_decoder(context, request, source, config, choices[DECODER])
    carried = context.compute(lambda: carried_files(context, source, choices))
    left = context.compute(lambda: left_parts(source, config, choices))
    require_disk(context.scratch, carried.values(), decoder.disk_bytes if decoder else 0)
    parts = {
        name: _plan_part(context, request, source, find_sections(config)[name], choice)
        for name, choice in choices.items()
        if not (name == DECODER and decoder)
    }
    plan = FolderPlan(
        request=request,
        choices=choices,
        source=source,
        config=config,
        decoder=decoder,
        parts=parts,
        left=left,
        carried=carried,
    )
    if decoder and request.estimate:
        context.note(
            "The latency is the NPU's share alone. Attention, the look-up and sampling run on the CPU, and so do "
            "two transfers for each layer. `workbench ask` on a device gives the real speed."
        )
    if plan.dims:
        context.note("A part on the NPU takes inputs of its fixed dimensions only. The runtime must feed it those.")
    if unused := [name for name in request.edits.dims if name not in plan.dims]:
        context.note(f"No dimension {', '.join(unused)} was fixed: a decoder's are --window and --context-length.")
    return plan


def _plan_part(context: Context, request: Request, folder: Path, section: Section, choice: TargetChoice) -> ShapePlan:
    path = folder / str(section.filename).replace("\\", "/")
    source = Source(path, path.parent)
    if choice.target.is_npu:
        prepared = prepare_for(context, request, source, choice)
    else:  # the runtime feeds it every length, so the dimensions are for verifying only
        prepared = context.compute(lambda: prepare(source, Edits(), (), propose=False, fixed_shapes=False))
        prepared = replace(prepared, edits=request.edits, proposed=True)
    filename = f"{portable_name(section.name)}_ctx.onnx"
    unit = CompileUnit(filename, prepared.model, prepared.fitting, choice, request.compiler, section.name)
    is_generated_with = section.name == DECODER  # the GenAI runtime checks that one
    request = request.replace(quantize=None, samples=None)
    return ShapePlan(prepared, unit, request.replace(verify="none") if is_generated_with else request)
