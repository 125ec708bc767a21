"""Plan a decoder as the stages of a chat package: a look-up, then layers and head for a prompt and a token."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import onnx_ir as ir

from workbench.genai.config.config_text import ConfigText
from workbench.graph.model.summary import weight_bytes
from workbench.plans.chat import costs, notes
from workbench.plans.chat.decoder import decoder_file
from workbench.plans.chat.earlier_budget import EarlierBudget
from workbench.plans.chat.layout import Role
from workbench.plans.chat.padding import Padding, choose_padding
from workbench.plans.chat.prepare import WindowedDecoder, prepare_decoder
from workbench.plans.chat.quantizing.products import rounded_bits
from workbench.plans.chat.quantizing.stage import QuantizedDecoder, quantize_decoder
from workbench.plans.chat.quantizing.texts import Author
from workbench.plans.chat.resources import cores, free_memory, require_memory
from workbench.records.request.request import Request
from workbench.stages.compile.unit import CompileUnit, Group
from workbench.stages.context import Context
from workbench.stages.prepare import user_operators
from workbench.targets.choice import TargetChoice

_ROLES: tuple[Role, Role] = ("prompt", "token")


@dataclass(frozen=True)
class Chunk:
    units: Sequence[CompileUnit]
    """Its prompt graph and its token graph."""
    share: float
    """Of the work, for the time left."""
    is_head: bool


@dataclass(frozen=True, kw_only=True)
class DecoderPlan:
    request: Request
    choice: TargetChoice
    folder: Path
    """The source's."""
    windowed: WindowedDecoder
    config: ConfigText
    """The source's."""
    padding: Padding
    earlier_budget: EarlierBudget
    is_shared: bool
    changes: Sequence[str]
    bodies: Sequence[CompileUnit] = ()
    """The prompt graph and the token graph, whole. A decoder that is to be quantized is cut only after that."""
    chunks: Sequence[Chunk] = ()
    lanes: int = 1
    """How many chunks compile side by side."""
    disk_bytes: int = 0
    quantized: QuantizedDecoder | None = None

    @property
    def in_integers(self) -> WindowedDecoder | None:
        return self.quantized.windowed if self.quantized else None


def plan_decoder(
    context: Context, request: Request, folder: Path, config: ConfigText, choice: TargetChoice
) -> DecoderPlan:
    """Refuses what cannot work."""
    options, layout, is_quantizing = request.package, choice.backend.chat_layout, bool(request.quantization.quantize)
    assert layout
    context.progress("edit")
    earlier = EarlierBudget(request, decoder_file(folder, config), choice)
    resumed = msgspec.structs.replace(options, memory_budget=options.memory_budget or earlier.find(context))
    windowed = context.compute(lambda: prepare_decoder(folder, config, resumed, layout, quantizing=is_quantizing))
    padding = context.compute(lambda: choose_padding(folder, config))
    if request.compiler.weights == "reuse":
        context.note("--weights reuse had no effect on the decoder, whose weights are cut into chunks.")
    plan = DecoderPlan(
        request=request,
        choice=choice,
        folder=folder,
        windowed=windowed,
        config=config,
        padding=padding,
        earlier_budget=earlier,
        is_shared=options.share_weights and choice.backend.shares_weights(embedded=request.compiler.embed),
        changes=[
            notes.tell_lengths(context, options, windowed.lengths, windowed.context_length),
            notes.tell_padding(context, options, padding),
        ],
    )
    if not is_quantizing:
        notes.tell_precision(context, rounded_bits(windowed.decoder.model))
        return _with_chunks(context, plan)
    return replace(plan, disk_bytes=costs.quantizing_disk(windowed.weights))


def with_quantization(context: Context, plan: DecoderPlan) -> DecoderPlan:
    """The plan for the quantized decoder, if the request asks for one. Raises GuardMissed."""
    choice, layout = plan.choice, plan.choice.backend.chat_layout
    if not (plan.request.quantization.quantize and layout):
        return plan
    quantized = quantize_decoder(context, plan.request, Author(plan.folder, plan.config, plan.windowed), layout)
    if quantized.record.scheme == "w4a16":
        choice = replace(choice, options={**layout.block_form.options, **choice.options})
    windowed, changes = quantized.windowed or plan.windowed, [*plan.changes, *quantized.changes]
    return _with_chunks(context, replace(plan, choice=choice, windowed=windowed, changes=changes, quantized=quantized))


def _with_chunks(context: Context, plan: DecoderPlan) -> DecoderPlan:
    request, choice, windowed = plan.request, plan.choice, plan.windowed
    options, compiler, layout = request.package, request.compiler, choice.backend.chat_layout
    assert layout
    context.progress("fit")
    rewrites, fit, on_cpu = choice.backend.rewrites(), compiler.fit, compiler.keep_on_cpu
    prompt, fitting = context.compute(
        lambda: windowed.body(options.window, rewrites, choice.number_format, apply_rewrites=fit, on_cpu=on_cpu)
    )
    token, _ = context.compute(
        lambda: windowed.body(1, rewrites if fit else (), choice.number_format, apply_rewrites=fit, on_cpu=on_cpu)
    )
    bodies = [CompileUnit("", body.model, fitting, choice, compiler) for body in (prompt, token)]

    held = costs.HELD_AFTER_QUANTIZING if plan.quantized else 0
    weights, budget = prompt.weights(), windowed.budget_mib * 2**20 - held
    first_of_head = prompt.first_of_head or len(weights)
    ranges = [*costs.pack(layout, weights[:first_of_head], budget), *costs.pack(layout, weights, budget, first_of_head)]
    graphs = context.compute(lambda: list(zip(prompt.cut(ranges), token.cut(ranges), strict=True)))
    chunks = []
    for number, (units, pair) in enumerate(zip(ranges, graphs, strict=True), 1):
        group = Group(f"chunk {number}", plan.is_shared)
        whole = replace(bodies[0], label=f"chunk {number} of {len(ranges)}", group=group)
        own = [_chunk_unit(whole, model, role, number) for role, model in zip(_ROLES, pair, strict=True)]
        chunks.append(
            Chunk(own, 1 + sum(layout.memory(weights[index]) for index in units), units.start >= first_of_head)
        )

    memory = costs.peak_memory(layout, weights, ranges)
    require_memory(memory, least=costs.peak_memory(layout, weights, costs.pack(layout, weights, 0)))
    lanes = min(costs.lanes_for(memory, options.memory_budget and budget + held, free_memory(), cores()), len(chunks))
    copies = 1 if plan.is_shared else 2
    if plan.is_shared and request.verification.verify == "full":
        copies += 2  # the twin's
    handed_over = max(sum(weights[index].stored_bytes for index in each) for each in ranges)
    table = weight_bytes(windowed.look_up) if windowed.look_up else 0
    disk_bytes = copies * sum(map(layout.disk, weights)) + table + lanes * handed_over
    split = notes.tell_chunks(context, options, len(chunks), memory * lanes, disk_bytes, shared=plan.is_shared)
    changes = [*plan.changes, *fitting.changes, split]
    return replace(plan, bodies=bodies, chunks=chunks, lanes=lanes, disk_bytes=disk_bytes, changes=changes)


def _chunk_unit(whole: CompileUnit, model: ir.Model, role: Role, number: int) -> CompileUnit:
    filename, options = f"{role}_{number}_ctx.onnx", whole.options
    if options.weights != "embedded":
        options = msgspec.structs.replace(options, weights="external")
    return replace(
        whole,
        filename=filename,
        model=model,
        fitting=replace(whole.fitting, user_ops=user_operators(model)),
        label=f"{whole.label}, {role} graph",
        options=options,
    )
