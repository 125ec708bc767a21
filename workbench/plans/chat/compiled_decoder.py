"""Compile a decoder's chunks, and join them into the stages of a chat package."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from workbench.base.events import JobStep, steps_named
from workbench.graph.model.saving import save_model
from workbench.plans.chat.body_check import check_bodies
from workbench.plans.chat.cpu_weights import CpuWeights
from workbench.plans.chat.decoder_plan import Chunk, DecoderPlan, with_quantization
from workbench.plans.chat.joining import join
from workbench.plans.chat.layout import Layout, PipelineStage, Role
from workbench.plans.chat.planned import look_up_placement, with_planned_marked
from workbench.plans.chat.scheduling import side_by_side
from workbench.records.report.quantization import Quantization
from workbench.records.report.report import Placement, Verification
from workbench.stages.compile.compiling import compile_units
from workbench.stages.compile.repairs import with_repairs
from workbench.stages.compile.unit import Artifact, CompileUnit, Group
from workbench.stages.compile.weights import data_file_of
from workbench.stages.context import Context

_LOOK_UP_FILE = "decoder_lookup.onnx"
_CPU_WEIGHTS_FILE = "decoder_cpu.data"


@dataclass(frozen=True)
class CompiledDecoder:
    plan: DecoderPlan
    pairs: Sequence[Sequence[Artifact]]
    """Each chunk's prompt graph and token graph."""
    check: Verification | None = None

    @property
    def artifacts(self) -> list[Artifact]:
        return [artifact for pair in self.pairs for artifact in pair]

    @property
    def quantization(self) -> Quantization | None:
        return self.plan.quantized.record if self.plan.quantized else None

    @property
    def runs(self) -> dict[str, Sequence[Artifact]]:
        """For the latency. A chunk cannot be timed alone on a device, so these can only be simulated."""
        prompt, token = ([replace(pair[side], runner=None) for pair in self.pairs] for side in (0, 1))
        return {"a token": token, f"a prompt window of {self.plan.request.package.window} tokens": prompt}

    @property
    def placement(self) -> Placement:
        windowed = self.plan.windowed
        total = Placement(nodes=dict.fromkeys(windowed.user_ops, "removed"))
        if windowed.look_up:
            total.add(look_up_placement(windowed.look_up))
        for artifact in self.artifacts:
            total.add(with_planned_marked(artifact.placement, artifact.unit.model))
        total.count_operators(windowed.user_ops)
        return total


def decoder_steps(plan: DecoderPlan) -> list[JobStep]:
    names = ["Quantize"] if plan.request.quantization.quantize else []
    if plan.request.verification.verify in ("auto", "full"):
        names.append("Verify layers")
    return steps_named(*names, "Compile")


def compile_decoder(context: Context, plan: DecoderPlan, folder: Path) -> CompiledDecoder:
    context.step("Quantize", "quantize")
    plan = with_quantization(context, plan)
    context.step("Verify layers", "verify")
    checked = check_bodies(context, plan)
    pins, repairs = checked.pins, tuple(checked.repairs)
    rewrites = plan.choice.backend.repairs()
    chunks = [
        replace(chunk, units=[replace(unit, model=with_repairs(unit.model, pins, rewrites)) for unit in chunk.units])
        for chunk in plan.chunks
    ]
    plan = replace(plan, chunks=chunks)
    context.step("Compile", "compile")
    pairs = _compile_chunks(context, plan, folder, is_twin=False)
    return CompiledDecoder(
        plan, [[replace(each, repairs=repairs) for each in pair] for pair in pairs], checked.verification
    )


def compile_twin(context: Context, plan: DecoderPlan, folder: Path) -> CompiledDecoder:
    """The same graphs compiled without sharing, which the emulator can run."""

    def unshared(unit: CompileUnit) -> CompileUnit:
        return replace(unit, group=unit.group and Group(unit.group.name, shares_weights=False))

    chunks = [replace(chunk, units=list(map(unshared, chunk.units))) for chunk in plan.chunks]
    twin = replace(plan, chunks=chunks, is_shared=False)
    return CompiledDecoder(twin, _compile_chunks(context, twin, folder, is_twin=True))


def assemble(context: Context, compiled: CompiledDecoder, folder: Path, layout: Layout) -> None:
    """Join the chunks' files into one for each stage, and enter the stages into the layout."""
    plan, stages = compiled.plan, []
    cpu_weights = CpuWeights(folder / _CPU_WEIGHTS_FILE)
    for artifact in compiled.artifacts:
        cpu_weights.absorb(artifact.path, artifact.path.with_name(data_file_of(artifact.path.name)))
        context.check_cancelled()
    look_up = plan.windowed.look_up
    if look_up:
        save_model(look_up, folder / _LOOK_UP_FILE)
        sides = ([value.name or "" for value in side] for side in (look_up.graph.inputs, look_up.graph.outputs))
        stages.append(PipelineStage("lookup", _LOOK_UP_FILE, *sides))
    layers = [pair for chunk, pair in zip(plan.chunks, compiled.pairs, strict=True) if not chunk.is_head]
    head = compiled.pairs[len(layers) :]
    results = {value.name or "" for value in plan.bodies[0].model.graph.outputs}
    for_head = {value.name or "" for pair in head for each in pair for value in each.unit.model.graph.inputs}
    joined: dict[Role, tuple[list[Path], set[str]]] = {
        "prompt": ([prompt.path for prompt, _ in layers], results | for_head),
        "token": ([token.path for _, token in layers], results | for_head),
        "prompt_head": ([prompt.path for prompt, _ in head], results),
        "token_head": ([token.path for _, token in head], results),
    }
    for role, (files, wanted) in joined.items():
        if files:
            path = folder / f"{role}_ctx.onnx"
            stages.append(PipelineStage(role, path.name, *join(files, path, wanted)))
    layout.use_pipeline(stages, plan.choice, plan.request.package.window, plan.padding.token)
    layout.use_context_length(plan.windowed.context_length)


def _compile_chunks(context: Context, plan: DecoderPlan, folder: Path, *, is_twin: bool) -> list[list[Artifact]]:
    def compile_chunk(chunk: Chunk, branch: Context) -> list[Artifact]:
        pair = list(compile_units(branch, chunk.units, branch.new_folder()))
        plan.earlier_budget.keep(branch, plan.windowed.budget_mib)
        return pair

    prefix = "unshared twin, " if is_twin else ""
    work = [
        (f"{prefix}chunk {number} of {len(plan.chunks)}", chunk.share, partial(compile_chunk, chunk))
        for number, chunk in enumerate(plan.chunks, 1)
    ]
    pairs = side_by_side(context, "verify" if is_twin else "compile", work, plan.lanes)
    for pair in pairs:
        for path in list(pair[0].path.parent.iterdir()):
            path.rename(folder / path.name)
    return [[replace(each, path=folder / each.path.name) for each in pair] for pair in pairs]
