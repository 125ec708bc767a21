"""The planner for a GenAI folder: its decoder as a windowed pipeline, and other parts as single models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from workbench.compiler.prepare import prepare
from workbench.compiler.unit import Artifact, CompileUnit
from workbench.context import Context
from workbench.errors import UsageError
from workbench.files import absolute, portable_name, shown
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import DECODER, Section, find_sections
from workbench.genai.config.storage import config_file, read_config
from workbench.handoff.folder import write_texts
from workbench.handoff.opening import loading_for, loading_of
from workbench.model.finding import GENAI_CONFIG
from workbench.model.source import Source
from workbench.pipeline.carried import carried_files, copy_carried
from workbench.pipeline.chat.decoder import decoder_file
from workbench.pipeline.chat.layout import Layout
from workbench.pipeline.chat.lengths import Lengths
from workbench.pipeline.chat.loading import whole_number
from workbench.pipeline.chat.planner import DecoderPlan
from workbench.pipeline.chat.resources import require_disk
from workbench.pipeline.chat.runnable import require_runnable
from workbench.pipeline.chat.stored_trials import store_trials
from workbench.pipeline.chat.usage import ChatFacts, chat_facts, package_texts, usage_lines
from workbench.pipeline.chat.verify import Package, verify_package
from workbench.pipeline.left_parts import left_parts
from workbench.pipeline.plan import PartPlacement, Plan
from workbench.pipeline.single import ModelPlan, prepare_for
from workbench.report.report import Verification
from workbench.request.request import Request
from workbench.targets.choice import TargetChoice
from workbench.transforms.edits import Edits


class FolderPlan(Plan):
    def __init__(self, context: Context, request: Request, choices: Mapping[str, TargetChoice]) -> None:
        """`choices` are by part."""
        self._request, self._choices, self._source = request, choices, absolute(request.source)
        self._config = read_config(config_file(self._source))
        self._layout = Layout(self._config, request.compiler.session_options)
        _require_parts(request, self._source, self._config, choices)
        context.compute(lambda: require_runnable(self._source, self._config))
        self.decoder: DecoderPlan | None = None
        if DECODER in choices and choices[DECODER].target.is_npu:
            self.decoder = DecoderPlan(context, request, self._source, self._config, choices[DECODER])
            self.settled = {"memory_budget": self.decoder.budget_mib}
        self._carried = context.compute(lambda: carried_files(context, self._source, choices))
        self.left_parts = context.compute(lambda: left_parts(self._source, self._config, choices))
        require_disk(context.scratch, self._carried.values(), self.decoder.disk_bytes if self.decoder else 0)
        self._parts = {
            name: _plan_part(context, request, self._source, find_sections(self._config)[name], choice)
            for name, choice in choices.items()
            if not (name == DECODER and self.decoder)
        }
        plans: list[DecoderPlan | ModelPlan] = [*filter(None, [self.decoder]), *self._parts.values()]
        self.units = [unit for plan in plans for unit in plan.units]
        self.changes = [change for plan in plans for change in plan.changes]
        self.dims = {name: size for plan in self._parts.values() for name, size in plan.dims.items()}
        if self.decoder and request.estimate:
            context.note(
                "The latency is the NPU's share alone. Attention, the look-up and sampling run on the CPU, and so do "
                "two transfers for each layer. `workbench ask` on a device gives the real speed."
            )
        if self.dims:
            context.note("A part on the NPU takes inputs of its fixed dimensions only. The runtime must feed it those.")
        if unused := [name for name in request.edits.dims if name not in self.dims]:
            context.note(f"No dimension {', '.join(unused)} was fixed: a decoder's are --window and --context-length.")

    def compile(self, context: Context, folder: Path) -> list[Artifact]:
        chunks = self.decoder.compile(context, folder) if self.decoder else []
        return [*chunks, *(artifact for plan in self._parts.values() for artifact in plan.compile(context, folder))]

    def runs(self, artifacts: Sequence[Artifact]) -> dict[str, Sequence[Artifact]]:
        chunks, parts = self._split(artifacts)
        return (self.decoder.runs(chunks) if self.decoder else {}) | {name: [each] for name, each in parts.items()}

    def placements(self, artifacts: Sequence[Artifact]) -> list[PartPlacement]:
        chunks, parts = self._split(artifacts)
        found = {DECODER: self.decoder.placement(chunks)} if self.decoder else {}
        found |= {name: artifact.placement for name, artifact in parts.items()}
        prefixes = {name: f"{name}: " for name in found if name != DECODER and len(found) > 1}
        return [
            PartPlacement(placement, self._choices[name].target, prefixes.get(name, ""), name)
            for name, placement in found.items()
        ]

    def assemble(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> Path:
        layout, (chunks, parts) = self._layout, self._split(artifacts)
        layout.carry_over(self._choices)
        if self.decoder:
            self.decoder.assemble(context, chunks, folder, layout)
        elif length := self._request.package.context_length:
            layout.use_context_length(Lengths(whole_number(self._config, "context_length"), 0).allowed(length))
        for name, artifact in parts.items():
            layout.use_file(name, artifact.path.name, artifact.unit.choice)
        context.note(*layout.notes)
        (folder / GENAI_CONFIG).write_bytes(layout.config.text.encode())
        copy_carried(context, self._carried, folder)
        return folder

    def usage(self, output: Path) -> str:
        loading = loading_for(max(self._choices.values(), key=lambda each: each.target.is_npu), {}, {})
        return usage_lines(shown(output), loading, self._facts())

    def hand_off(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> None:
        options, facts = self._request.verification, self._facts()
        has_samples = bool(self.decoder) and options.verify in ("auto", "full")
        has_samples = has_samples and store_trials(context, self._source, self._config, self._layout.config, folder)
        loading = msgspec.structs.replace(
            loading_of(artifacts), shared_binary=bool(self.decoder and self.decoder.shared)
        )
        chips = next(filter(None, (each.chip for each in artifacts)), artifacts[0].unit.choice.target.label)
        name, parts = self._request.name or "model", self.all_parts(self.placements(artifacts))
        write_texts(folder, package_texts(name, chips, loading, facts, parts, check=has_samples))

    def verify(self, context: Context, artifacts: Sequence[Artifact], folder: Path) -> Verification:
        parts = self._split(artifacts)[1]
        runners = {artifact.runner.kind if artifact.runner else None for artifact in artifacts}
        package = Package(folder, self._layout.config, self._source, self._config, self.decoder, parts, runners)
        return verify_package(context, package, self._request.verification, self._request.package.window)

    def _facts(self) -> ChatFacts | None:
        """None where the folder is fed more than text."""
        return chat_facts(self._source, self._layout.config) if DECODER in self._choices else None

    def _split(self, artifacts: Sequence[Artifact]) -> tuple[Sequence[Artifact], dict[str, Artifact]]:
        """The decoder's, and each other part's."""
        count = len(self.decoder.units) if self.decoder else 0
        return artifacts[:count], dict(zip(self._parts, artifacts[count:], strict=True))


def _require_parts(request: Request, folder: Path, config: ConfigText, choices: Mapping[str, TargetChoice]) -> None:
    if request.edits.in_effect().steps:
        raise UsageError(
            "Steps cannot be added to a GenAI folder: the runtime feeds and reads its models itself.",
            "Remove the steps, or add --exclude-kv-cache to get a plain ONNX model that has them.",
        )
    if not request.package.parts:
        decoder_file(folder, config)
    known = [name for name, section in find_sections(config).items() if section.filename]
    if unknown := [name for name in choices if name not in known]:
        raise UsageError(f"The folder has no part {unknown[0]!r}.", f"Its parts are: {', '.join(known) or 'none'}.")


def _plan_part(context: Context, request: Request, folder: Path, section: Section, choice: TargetChoice) -> ModelPlan:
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
    return ModelPlan(context, prepared, unit, request.replace(verify="none") if is_generated_with else request)
