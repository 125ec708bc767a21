"""The plan for a GenAI folder whose provider takes the whole decoder, and compiles it on the device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from workbench.base.events import JobStep, steps_named
from workbench.base.files import absolute, format_bytes
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import DECODER
from workbench.genai.config.storage import config_file, read_config
from workbench.graph.model.finding import GENAI_CONFIG
from workbench.graph.model.saving import save_model
from workbench.graph.model.summary import weight_bytes
from workbench.plans.built import Built, with_latency
from workbench.plans.chat.body_check import BodyCheck
from workbench.plans.chat.carried import carried_files, copy_carried
from workbench.plans.chat.decoder import open_decoder
from workbench.plans.chat.left_parts import left_parts
from workbench.plans.chat.lengths import Lengths
from workbench.plans.chat.overview import context_for
from workbench.plans.chat.resources import require_disk
from workbench.plans.chat.stateful.compiling import compile_fixed
from workbench.plans.chat.stateful.config import StatefulConfig
from workbench.plans.chat.stateful.graph import StatefulDecoder, make_stateful
from workbench.plans.chat.stateful.simulating import simulate_prompt
from workbench.plans.chat.stateful.verify import Answers, record_answers, verify_stateful
from workbench.plans.chat.stored_trials import write_trials
from workbench.plans.chat.usage import chat_facts, package_texts, usage_lines
from workbench.plans.chat.windowing import lengths_of
from workbench.plans.placed import PartPlacement, judge_placement
from workbench.plans.steps import latency_step, verify_step
from workbench.records.report.report import Part, Variant
from workbench.records.request.request import Request
from workbench.stages.compile.repairs import with_repairs
from workbench.stages.context import Context
from workbench.stages.handoff.folder import write_texts
from workbench.stages.handoff.opening import loading_of
from workbench.stages.verify.memory import memory_free
from workbench.targets.backend import ProgramParts
from workbench.targets.chat_layout import StatefulLayout
from workbench.targets.choice import TargetChoice

_DECODER_FILE = "decoder_fitted.onnx"


@dataclass(frozen=True, kw_only=True)
class StatefulPlan:
    request: Request
    choice: TargetChoice
    layout: StatefulLayout
    source: Path
    original: ConfigText
    config: ConfigText
    decoder: StatefulDecoder
    context_length: int
    left: Sequence[Part]
    carried: Mapping[str, Path]
    changes: Sequence[str]

    @property
    def dims(self) -> dict[str, int]:
        return {}

    @property
    def settled(self) -> dict[str, object]:
        return {}

    @property
    def steps(self) -> list[JobStep]:
        ahead = ["Simulate"] if self.request.verification.verify in ("auto", "full") else []
        return [*steps_named(*ahead, "Compile"), *verify_step(self.request), *latency_step(self.request)]

    def build(self, context: Context, folder: Path) -> Built:
        request, choice, options = self.request, self.choice, self.request.verification
        answers: Answers | str = ""
        if options.verify in ("auto", "full"):
            context.step("Simulate", "verify")
            answers = record_answers(context, self.source, self.original, self.config, options)
        checked = BodyCheck(None, request.compiler.pinned_repairs)
        if isinstance(answers, Answers) and choice.number_format:
            checked = simulate_prompt(context, request, choice, self.decoder, answers.longest_prompt)
        context.step("Compile", "compile")
        model = context.compute(lambda: with_repairs(self.decoder.model, checked.pins, choice.backend.repairs()))
        artifact = compile_fixed(context, request, choice, replace(self.decoder, model=model), self.context_length)
        artifact = replace(artifact, repairs=tuple(checked.repairs), runner=None)
        placed = judge_placement(
            request, context.log, [PartPlacement(artifact.placement, choice, "", DECODER)], self.left
        )
        built = Built(artifacts=[artifact], changes=self.changes, placed=placed)
        if built.objection:
            return built

        context.progress("compile", "writing the decoder")
        save_model(model, folder / _DECODER_FILE)
        (folder / GENAI_CONFIG).write_bytes(self.config.text.encode())
        copy_carried(context, self.carried, folder)
        facts = chat_facts(self.source, self.config)
        loading = structs.replace(loading_of([artifact]), vendor=ProgramParts(self.layout.readme))
        built = replace(built, variants=[Variant({}, "")], usage_template=usage_lines(loading, facts))
        if options.verify != "none":
            context.step("Verify", "verify")
            found = verify_stateful(context, choice, folder, self.config, options, answers, checked.verification)
            built = replace(built, verification=found)
        if request.estimate and self._can_estimate(context):
            built = with_latency(context, request, built, {"a token": [artifact]})
        if built.is_sound and request.shipping.handoff:
            if isinstance(answers, Answers):
                write_trials(answers.trials, answers.logits, folder)
            name, has_trials = request.name or "model", isinstance(answers, Answers)
            write_texts(folder, package_texts(name, self._device, loading, facts, placed.parts, check=has_trials))
        return built

    def _can_estimate(self, context: Context) -> bool:
        label, needed = self.choice.target.label, self.layout.compile_factor * weight_bytes(self.decoder.model)
        if self.choice.device_kind != self.choice.backend.kind:
            context.note("There is no estimate for that device. `workbench ask` gives its real speed.")
            return False
        if needed > memory_free():
            context.note(f"There is no latency for the {label}: that needs about {format_bytes(needed)} of memory.")
            return False
        context.note(f"The estimate for the {label} compiles all layers as one graph, which can take minutes.")
        return True

    @property
    def _device(self) -> str:
        """Every generation of the vendor's NPUs takes the same folder."""
        backend, kind = self.choice.backend, self.choice.device_kind
        return backend.targets()[0].label if kind == backend.kind else backend.device_name(kind)


def plan_stateful(context: Context, request: Request, choices: Mapping[str, TargetChoice]) -> StatefulPlan:
    choice, source = choices[DECODER], absolute(request.source)
    layout, original = choice.backend.stateful_layout, read_config(config_file(source))
    assert layout
    context.progress("fit")
    decoder, lengths, length = context.compute(lambda: prepare_stateful(source, original, request, choice))
    config = StatefulConfig(original, request.compiler.session_options)
    config.use_stateful(_DECODER_FILE, choice, length, len(decoder.attention))
    carried = context.compute(lambda: carried_files(context, source, choices))
    require_disk(context.scratch, carried.values(), weight_bytes(decoder.model))
    context.note(*config.notes, *_notes(request, choice.target.label, lengths, length))
    held = f"Left the KV cache to the provider, with a context of {length:,} tokens. It compiles on the device"
    return StatefulPlan(
        request=request,
        choice=choice,
        layout=layout,
        source=source,
        original=original,
        config=config.config,
        decoder=decoder,
        context_length=length,
        left=context.compute(lambda: left_parts(source, original, choices)),
        carried=carried,
        changes=[held, *decoder.fitting.changes],
    )


def prepare_stateful(
    folder: Path, config: ConfigText, request: Request, choice: TargetChoice
) -> tuple[StatefulDecoder, Lengths, int]:
    """With the context length that it was made for. The preview draws this too."""
    layout, decoder = choice.backend.stateful_layout, open_decoder(folder, config)
    assert layout
    lengths = lengths_of(decoder)
    length = context_for(choice.target, lengths, request.package)
    rewrites = layout.rewrites() if request.compiler.fit else ()
    return make_stateful(decoder, layout.cache_names(choice.device_kind), length, rewrites), lengths, length


def _notes(request: Request, label: str, lengths: Lengths, length: int) -> list[str]:
    notes = []
    if request.package.context_length is None and length < lengths.longest:
        notes.append(
            f"On the {label} the context is {length:,} tokens, of the {lengths.longest:,} that the model allows. "
            "Its cache has a fixed size, and a shorter one is faster. Set it with --context-length."
        )
    if lengths.short_rotary and length > lengths.short_rotary:
        notes.append(f"The folder for the {label} uses the long rotary tables throughout, unlike the original.")
    if request.quantization.quantize:
        notes.append(f"The folder for the {label} keeps the source's weights: --quantize does not apply to it.")
    return notes
